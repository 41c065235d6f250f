//! Access to the console. `tests/browser` covers its forms.

use omni_mcp_tests::{HttpResponse, HttpServer};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{build_client, call_tool, fetch_page, list_effects, start_server};

fn build_run_request(server: &HttpServer, procedure: &str, arguments: &Value) -> RequestBuilder {
    let round = json!({ "procedure": procedure, "arguments": arguments.to_string() });
    build_client().post(server.url("/console/run")).json(&round)
}

async fn run_call(server: &HttpServer, token: &str, procedure: &str, arguments: Value) -> Value {
    let request = build_run_request(server, procedure, &arguments).header("origin", server.url(""));
    HttpResponse::fetch(request.bearer_auth(token)).await.json()
}

#[tokio::test]
async fn console_is_off_by_default() {
    let server = start_server(&[]).await;
    for path in ["/console", "/console/activity", "/console/run", "/console/main.js"] {
        assert_eq!(fetch_page(&server.url(path), "ada").await.status, 404, "{path}");
    }
}

#[tokio::test]
async fn index_page_links_to_what_is_served() {
    for arguments in [&[][..], &["--console"]] {
        let server = start_server(arguments).await;
        let page = HttpResponse::fetch(build_client().get(server.url("/"))).await;
        assert!(page.body.contains("/mcp") && page.body.contains("href=\"approvals\""), "{page:?}");
        assert_eq!(page.body.contains("href=\"console\""), !arguments.is_empty());
    }
}

#[tokio::test]
async fn console_applies_authentication_and_scopes() {
    let server = start_server(&["--console"]).await;
    for path in ["/console", "/console/activity"] {
        let page = fetch_page(&server.url(path), "bad").await;
        assert!(page.status == 401 && !page.body.contains("bank.pay"), "{page:?}");
    }
    let (auditor, url) =
        ("ada:bank:read,bank:audit", server.url("/console?procedure=tool/bank.audit"));
    assert!(!fetch_page(&server.url("/console"), "ada").await.body.contains("bank.audit"));
    assert_eq!(fetch_page(&url, "ada").await.status, 404);
    assert!(fetch_page(&url, auditor).await.body.contains("bank:read, bank:audit"));

    for (token, expected) in [("bad", "unauthenticated"), ("ada", "forbidden")] {
        let outcome = run_call(&server, token, "tool/bank.audit", json!({})).await;
        assert_eq!(outcome["error"]["code"], expected);
    }
    let outcome = run_call(&server, auditor, "tool/bank.audit", json!({})).await;
    assert_eq!(outcome["json"], r#"{"result":"audited by ada"}"#);
    let uri = json!({ "uri": "interactive://secrets/plan" });
    let outcome = run_call(&server, "ada", "resource/interactive.note", uri).await;
    assert_eq!(outcome["error"]["code"], "forbidden");
}

#[tokio::test]
async fn procedure_page_shows_listing_and_warnings() {
    let server = start_server(&["--console"]).await;
    let page = fetch_page(&server.url("/console?procedure=tool/page.purge"), "ada").await;
    for expected in ["Destructive", "inputSchema", " tokens)", "no doc comment describes `table`"] {
        assert!(page.body.contains(expected), "{expected}");
    }
}

#[tokio::test]
async fn console_call_from_another_origin_has_no_effect() {
    let server = start_server(&["--console", "--allow-origin", "https://app.example"]).await;
    for origin in ["https://app.example", "http://127.0.0.1:1"] {
        let request = build_run_request(&server, "tool/bank.transfer", &json!({ "ms": 0 }));
        assert_eq!(HttpResponse::fetch(request.header("origin", origin)).await.status, 403);
    }
    assert_eq!(list_effects(&server).await, json!([]));
}

#[tokio::test]
async fn history_shows_own_calls_without_arguments() {
    let server = start_server(&["--console", "--audit-arguments"]).await;
    call_tool(&server, "ada", "page.quote", &json!({ "items": [{ "sku": "KB-204" }] })).await;

    let url = server.url("/console/activity");
    let history = fetch_page(&url, "ada").await.body;
    assert!(history.contains("invalid_input") && !history.contains("KB-204"), "{history}");
    assert!(!fetch_page(&url, "bob").await.body.contains("page.quote"));
}

#[tokio::test]
async fn console_identifies_caller_by_forwarded_address() {
    let flags = ["--console", "--rate-limit", "1/h", "--trusted-proxy", "127.0.0.1"];
    let server = start_server(&flags).await;
    for (address, expected) in
        [("192.0.2.1", "result"), ("192.0.2.2", "result"), ("192.0.2.1", "error")]
    {
        let request = build_run_request(&server, "tool/basic.nothing", &json!({}))
            .header("origin", server.url(""))
            .header("x-forwarded-for", address);
        assert_eq!(HttpResponse::fetch(request).await.json()["type"], expected, "{address}");
    }
}
