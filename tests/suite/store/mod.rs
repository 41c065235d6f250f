//! The store implementations, and the guarantees of servers that use them.

mod at_most_once;
mod crashes;
mod default_store;
mod faults;
mod file;
mod format;
mod memory;
mod postgres;
mod redis;
mod redis_durability;
pub(crate) mod redis_server;
mod replica;
mod tasks;
mod transactions;

use std::{fmt::Debug, time::Duration};

use omni_mcp::store::{Key, Record, Store, StoreError};

const HOUR: Duration = Duration::from_hours(1);
const SHORT_TTL: Duration = Duration::from_millis(50);

fn build_key<'a>(owner: &'a str, name: &'a str) -> Key<'a> {
    Key { server: "shop", owner, name }
}

async fn create_record(store: &impl Store, key: Key<'_>, value: &str) -> Result<bool, StoreError> {
    store.swap(key, None, Some(Record { value, lifetime: HOUR })).await
}

/// Creates records for `owner` until the store returns an error.
async fn fill_store(store: &impl Store, owner: &str, value: &str) -> Result<(), StoreError> {
    for index in 0..10_000 {
        create_record(store, build_key(owner, &index.to_string()), value).await?;
    }
    Ok(())
}

#[track_caller]
fn assert_full<T: Debug>(result: Result<T, StoreError>, limit: &str) {
    match result {
        Err(StoreError::Full(text)) => assert!(text.contains(limit), "{text}"),
        other => panic!("expected StoreError::Full naming {limit}, got {other:?}"),
    }
}

/// Asserts a `StoreError::Unreachable`, and returns its cause in `Display` and `Debug` format.
#[track_caller]
fn get_unreachable_cause<T: Debug>(result: Result<T, StoreError>) -> String {
    match result {
        Err(StoreError::Unreachable(cause)) => format!("{cause} {cause:?}"),
        other => panic!("expected an unreachable store, got {other:?}"),
    }
}

/// Requires a store with a per-caller quota of 3 records and 100 bytes.
async fn check_quotas(store: impl Store) {
    for name in ["a", "b", "c"] {
        assert!(create_record(&store, build_key("ada", name), "1").await.unwrap());
    }
    assert_full(
        create_record(&store, build_key("ada", "d"), "1").await,
        "`max_records` allows a caller 3",
    );
    assert!(
        !create_record(&store, build_key("ada", "a"), "2").await.unwrap(),
        "a retry must fail the comparison, not the quota"
    );
    assert!(create_record(&store, build_key("bob", "a"), "1").await.unwrap());
    assert!(
        create_record(&store, Key { server: "bank", ..build_key("ada", "d") }, "1").await.unwrap()
    );

    let large = "x".repeat(1000);
    let outcome = Some(Record { value: &large, lifetime: HOUR });
    assert!(store.swap(build_key("ada", "a"), Some("1"), outcome).await.unwrap());
    assert!(store.swap(build_key("ada", "b"), Some("1"), None).await.unwrap());
    assert_full(
        create_record(&store, build_key("ada", "d"), "1").await,
        "`max_bytes` allows a caller 100",
    );
    assert!(store.swap(build_key("ada", "a"), Some(&large), None).await.unwrap());
    assert_full(create_record(&store, build_key("ada", "d"), &large[..100]).await, "max_bytes");
    assert!(create_record(&store, build_key("ada", "d"), &large[..99]).await.unwrap());

    for round in 0..3 {
        for name in ["a", "b", &format!("only in round {round}")] {
            let record = Some(Record { value: &large[..33], lifetime: SHORT_TTL });
            assert!(store.swap(build_key("eve", name), None, record).await.unwrap());
        }
        tokio::time::sleep(2 * SHORT_TTL).await;
    }
    let unexpiring = Some(Record { value: "1", lifetime: Duration::MAX });
    assert!(store.swap(build_key("eve", "endless"), None, unexpiring).await.unwrap());
    assert_eq!(store.get(build_key("ada", "c")).await.unwrap().as_deref(), Some("1"));
}

/// Requires a store with a per-caller quota of 8000 bytes.
async fn check_growth(store: impl Store) {
    let grow = async |name, from: &str, bytes| {
        let value = "x".repeat(bytes);
        let outcome = Some(Record { value: &value, lifetime: HOUR });
        store.swap(build_key("ada", name), Some(from), outcome).await
    };
    for name in ["a", "b", "c"] {
        create_record(&store, build_key("ada", name), "").await.unwrap();
    }
    assert!(grow("a", "", 6000).await.unwrap());
    assert_full(grow("b", "", 1025).await, "`max_bytes` allows a caller 8000");
    assert!(create_record(&store, build_key("ada", "d"), "claims go on").await.unwrap());
    assert!(grow("b", "", 1024).await.unwrap());
    assert!(grow("c", "", 1024).await.unwrap());
    assert!(grow("a", &"x".repeat(6000), 6000).await.unwrap());
}

/// Requires a store with quotas of 256,000 bytes in all and 64,000 bytes per caller.
async fn check_large_callers_leave_capacity(store: impl Store) {
    let value = "x".repeat(1000);
    for owner in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        assert_full(fill_store(&store, owner, &value).await, "max_bytes");
    }
    for index in 0..40 {
        assert!(create_record(&store, build_key(&index.to_string(), "a"), &value).await.unwrap());
    }
}
