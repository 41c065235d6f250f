//! `PageRequest` and `Page`.

use omni_mcp::{Page, PageRequest, prelude::*, testing::Client};

#[procedure(name = "paging.list", danger = "read")]
async fn list_rows(
    count: u32,
    width: usize,
    #[serde(flatten)] page: PageRequest<u32>,
) -> Result<Page<(u32, String)>> {
    let ids = page.get_after().map_or(0, |after| after + 1)..count;
    let rows = ids.take(page.get_fetch_limit().try_into()?).map(|id| (id, "x".repeat(width)));
    page.build_page(rows, |row| row.0)
}

#[procedure(name = "paging.other", danger = "read")]
async fn list_nothing(#[serde(flatten)] page: PageRequest<u32>) -> Result<Page<u32>> {
    page.build_page([], |row| *row)
}

#[data(input)]
struct IdRange {
    from: u32,
    to: u32,
}

#[procedure(name = "paging.range", danger = "read")]
async fn list_range(
    #[serde(flatten)] page: PageRequest<u32>,
    #[serde(flatten)] range: Option<IdRange>,
) -> Result<Page<u32>> {
    let IdRange { from, to } = range.unwrap_or(IdRange { from: 0, to: 0 });
    page.build_page(page.get_after().map_or(from, |after| after + 1)..to, |id| *id)
}

fn create_client() -> Client {
    Client::new(
        &Server::builder("test", "1").namespace("paging").max_page_bytes(1000).build().unwrap(),
    )
}

#[tokio::test]
async fn pages_hold_every_row_once_within_the_row_and_byte_limits() {
    let client = create_client();
    for (count, width, limit, page_sizes) in [
        (0, 1, 3, vec![0]),
        (6, 1, 3, vec![3, 3]),
        (7, 1, 3, vec![3, 3, 1]),
        (5, 400, 100, vec![2, 2, 1]),
        (2, 5000, 100, vec![1, 1]),
    ] {
        let (mut cursor, mut ids, mut sizes) = (None, Vec::new(), Vec::new());
        loop {
            let arguments =
                json!({ "count": count, "width": width, "limit": limit, "cursor": cursor });
            let page: Page<(u32, String)> = client.call("paging.list", arguments).await.unwrap();
            assert!(page.items.len() == 1 || json!(page).to_string().len() <= 1000);
            sizes.push(page.items.len());
            ids.extend(page.items.into_iter().map(|row| row.0));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!((ids, sizes), ((0..count).collect(), page_sizes));
    }
}

#[tokio::test]
async fn altered_or_foreign_cursor_and_excessive_limit_are_invalid_input() {
    let client = create_client();
    let arguments = json!({ "count": 99, "width": 1, "limit": 20 });
    let page: Page<(u32, String)> = client.call("paging.list", arguments).await.unwrap();
    let cursor = page.next_cursor.unwrap();
    for (name, arguments) in [
        ("paging.other", json!({ "cursor": cursor })),
        ("paging.list", json!({ "count": 99, "width": 1, "cursor": cursor[..cursor.len() - 1] })),
        ("paging.list", json!({ "count": 99, "width": 1, "cursor": "19" })),
        ("paging.other", json!({ "limit": 1001 })),
    ] {
        let error = client.call::<serde_json::Value>(name, &arguments).await.unwrap_err();
        assert_eq!(error.code(), "invalid_input", "{arguments}");
        assert!(
            error.message().contains(if arguments["limit"].is_null() { "cursor" } else { "limit" }),
            "{error}"
        );
    }
}

#[tokio::test]
async fn cursor_is_accepted_beside_flattened_option() {
    let (client, mut arguments) = (create_client(), json!({ "from": 5, "to": 8, "limit": 2 }));
    let first: Page<u32> = client.call("paging.range", &arguments).await.unwrap();
    arguments["cursor"] = first.next_cursor.into();
    let second: Page<u32> = client.call("paging.range", &arguments).await.unwrap();
    assert_eq!((first.items, second.items), (vec![5, 6], vec![7]));
}
