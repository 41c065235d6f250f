use futures_util::future::join_all;
use omni_mcp::{
    Rate,
    store::{Record, Store, contract},
};
use omni_mcp_tests::postgres::{PASSWORD, Postgres};
use omni_mcp_tests::wait_until;
use sqlx::Executor;
use tokio::time::sleep;

use super::{
    SHORT_TTL, build_key, check_growth, check_quotas, create_record, get_unreachable_cause,
    replica::{Replica, get_startup_error},
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn satisfies_store_contract_at_any_default_isolation_level() {
    let postgres = Postgres::start(&["default_transaction_isolation=serializable"]);
    contract::check(postgres.create_store()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn enforces_per_caller_quotas() {
    let postgres = Postgres::start(&[]);
    check_quotas(postgres.create_store().max_records(3).max_bytes(100)).await;
    postgres.create_pool().execute("DROP SCHEMA omni_mcp CASCADE").await.unwrap();
    check_growth(postgres.create_store().max_bytes(8000)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn concurrent_startups_create_schema_once_and_reject_later_version() {
    let postgres = Postgres::start(&[]);
    let pool = postgres.create_pool();
    for _ in 0..5 {
        pool.execute("DROP SCHEMA IF EXISTS omni_mcp CASCADE").await.unwrap();
        let stores = [(); 6].map(|()| postgres.create_store());
        for result in join_all(stores.iter().map(Store::check_configuration)).await {
            result.unwrap();
        }
    }
    pool.execute("UPDATE omni_mcp.format_version SET version = 2").await.unwrap();
    let error = postgres.create_store().check_configuration().await.unwrap_err().to_string();
    assert!(error.contains("format version 2, expected 1"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn expired_entries_are_deleted() {
    let postgres = Postgres::start(&[]);
    let (store, pool) = (postgres.create_store(), postgres.create_pool());
    for owner in ["ada", "bob"] {
        let record = Some(Record { value: "1", lifetime: SHORT_TTL });
        store.swap(build_key(owner, "a"), None, record).await.unwrap();
        store.admit(build_key(owner, "a"), Rate::new(1, SHORT_TTL)).await.unwrap();
    }
    sleep(2 * SHORT_TTL).await;
    // A store's first operation starts a cleanup.
    postgres.create_store().get(build_key("eve", "a")).await.unwrap();
    wait_until("empty tables", async || {
        let query = "SELECT FROM omni_mcp.records UNION SELECT FROM omni_mcp.counters \
                     UNION SELECT FROM omni_mcp.usage";
        pool.fetch_all(query).await.unwrap().is_empty().then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn record_outlives_crash_despite_asynchronous_commits() {
    let mut postgres = Postgres::start(&["synchronous_commit=off", "wal_writer_delay=10s"]);
    let (store, key) = (postgres.create_store(), build_key("ada", "a"));
    assert!(create_record(&store, key, "1").await.unwrap());
    postgres.crash_server();
    assert!(get_unreachable_cause(store.get(key).await).contains("PostgreSQL at 127.0.0.1"));
    postgres.restart_server();
    assert_eq!(store.get(key).await.unwrap().as_deref(), Some("1"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn disabled_fsync_stops_startup_and_passwords_are_not_logged() {
    let postgres = Postgres::start(&["fsync=off"]);
    let url = postgres.url();
    let get_error = async |url: &str| {
        get_startup_error(crate::build_fixture_command().args(["--log", "trace", "--store", url]))
            .await
    };
    let error = get_error(&url).await;
    assert!(error.contains("`fsync = on`") && !error.contains(PASSWORD), "{error}");
    let error = get_error("postgres://shop:hunter2/x@127.0.0.1").await;
    assert!(error.contains("user:password@host") && !error.contains("hunter2"), "{error}");

    let server = Replica::start(&["--store", &url, "--store-durability", "none"]).await;
    server.request_confirmation("bank.pay").await;

    let server =
        Replica::start(&["--log", "trace", "--store", &url.replace(PASSWORD, "hunter2")]).await;
    server.0.process.wait_for_log_line("password authentication failed").await;
    assert!(!server.0.process.log().contains("hunter2"));
}
