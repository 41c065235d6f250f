//! With `use_postgres`, a call's response, its replay and the database agree.

use std::collections::HashMap;

use futures_util::future::join_all;
use omni_mcp_tests::postgres::Postgres;
use omni_mcp_tests::{HttpResponse, build_command, wait_until};
use serde_json::{Value, json};
use sqlx::PgPool;
use tokio::process::Command;

use super::{
    crashes::{KeyResult, Workload},
    replica::{Replica, get_error_code, get_startup_error},
};

const PROCEDURES: [&str; 2] = ["insert", "insert_atomic"];

fn build_database_command(postgres: &Postgres, pool_size: u32) -> Command {
    let mut command = build_command(env!("CARGO_BIN_EXE_database-server"));
    command.env("DATABASE_URL", postgres.url()).env("POOL_SIZE", pool_size.to_string());
    command
}

async fn count_rows_by_key(pool: &PgPool) -> HashMap<String, i64> {
    let query = sqlx::query_as("SELECT key, count(*) FROM effects GROUP BY key");
    query.fetch_all(pool).await.unwrap().into_iter().collect()
}

fn build_arguments(key: &str, behavior: &str) -> Value {
    json!({ "key": key, "behavior": behavior })
}

async fn wait_for_success(server: &Replica, key: &str, name: &str, arguments: &Value) {
    wait_until("the outcome", async || {
        (server.call_with_key(key, name, arguments).await.status == 200).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn failures_roll_back_and_replay_on_pool_of_one() {
    let postgres = Postgres::start(&[]);
    let server = Replica::start_command(&mut build_database_command(&postgres, 1)).await;
    let pool = postgres.create_pool();
    for name in PROCEDURES {
        for (behavior, expected) in [
            ("succeed", "ok"),
            ("change_search_path", "ok"),
            ("fail", "conflict"),
            ("panic", "internal"),
            ("fail_commit", "internal"),
        ] {
            let key = format!("{name} {behavior}");
            let arguments = build_arguments(&key, behavior);
            let response = server.call_with_key(&key, name, &arguments).await;
            assert_eq!(get_error_code(&response), expected, "{key}");
            let replay = server.call_with_key(&key, name, &arguments).await;
            assert_eq!(replay.json()["result"], response.json()["result"], "{key}");
            assert_eq!(get_error_code(&replay), expected, "{key}");
            let row_count = count_rows_by_key(&pool).await.remove(&key);
            assert_eq!(row_count, (expected == "ok").then_some(1), "{key}");
        }

        let arguments = build_arguments("aborted", "ignore_failed_statement");
        assert_ne!(server.call_procedure(name, &arguments).await.status, 200);
        assert_ne!(server.call_with_key("aborted", name, &arguments).await.status, 200);
        assert!(!count_rows_by_key(&pool).await.contains_key("aborted"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn write_commits_once_after_disconnect_or_timeout() {
    let postgres = Postgres::start(&[]);
    let pool = postgres.create_pool();
    for name in PROCEDURES {
        for times_out in [false, true] {
            // A duplicate of an atomic call needs a transaction to find that it is running.
            let mut command =
                build_database_command(&postgres, if name == "insert" { 1 } else { 2 });
            command.args(["--timeout", if times_out { "1s" } else { "1min" }]);
            let server = Replica::start_command(&mut command).await;
            let key = format!("{name} {times_out}");
            let arguments = build_arguments(&key, "wait");
            let request = server.build_request(name, &arguments).header("idempotency-key", &key);
            let call = tokio::spawn(HttpResponse::fetch(request));
            server.0.process.wait_for_log_line("waiting").await;
            if times_out {
                let expected = if name == "insert" { "outcome_unknown" } else { "in_progress" };
                assert_eq!(get_error_code(&call.await.unwrap()), expected);
            } else {
                call.abort();
                let duplicate = server.call_with_key(&key, name, &arguments).await;
                assert_eq!(get_error_code(&duplicate), "in_progress");
            }
            assert!(!count_rows_by_key(&pool).await.contains_key(&key));
            server.release_waiting_calls().await;
            wait_for_success(&server, &key, name, &arguments).await;
            assert_eq!(count_rows_by_key(&pool).await[&key], 1);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn concurrent_key_use_across_replicas_inserts_one_row() {
    let postgres = Postgres::start(&[]);
    let start = async |pool_size| {
        Replica::start_command(&mut build_database_command(&postgres, pool_size)).await
    };
    let replicas: [_; 2] = tokio::join!(start(1), start(8)).into();
    for name in PROCEDURES {
        let arguments = build_arguments(name, "succeed");
        let submit = |index: usize| replicas[index % 2].call_with_key("k", name, &arguments);
        let responses = join_all((0..100).map(submit)).await;
        let replay = submit(0).await;
        for response in responses {
            assert!(
                response.body == replay.body || get_error_code(&response) == "in_progress",
                "{response:?}"
            );
        }
        assert_eq!(count_rows_by_key(&postgres.create_pool()).await[name], 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn uncommitted_outcome_does_not_block_other_calls_of_caller() {
    let postgres = Postgres::start(&[]);
    let server = Replica::start_command(&mut build_database_command(&postgres, 2)).await;
    let pool = postgres.create_pool();
    let insert = async |key: &str| {
        server.call_with_key(key, "insert_atomic", &build_arguments(key, "succeed")).await.status
    };
    assert_eq!(insert("first").await, 200);

    // The unique check of "blocked" waits for this row at commit, after the outcome is written.
    let mut blocker = pool.begin().await.unwrap();
    sqlx::query("INSERT INTO unique_keys VALUES ('blocked')").execute(&mut *blocker).await.unwrap();
    let other_call = async {
        wait_until("the commit to block", async || {
            let query = sqlx::query("SELECT FROM pg_locks WHERE NOT granted");
            query.fetch_optional(&pool).await.unwrap()
        })
        .await;
        assert_eq!(insert("other").await, 200);
        blocker.rollback().await.unwrap();
    };
    let arguments = build_arguments("blocked", "check_key_at_commit");
    let (response, ()) =
        tokio::join!(server.call_with_key("b", "insert_atomic", &arguments), other_call);
    assert_eq!(response.status, 200);
    let usage =
        sqlx::query_scalar::<_, i64>("SELECT sum(record_count)::bigint FROM omni_mcp.usage");
    assert_eq!(usage.fetch_one(&pool).await.unwrap(), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn store_flag_cannot_separate_atomic_procedure_from_its_records() {
    let postgres = Postgres::start(&[]);
    let error =
        get_startup_error(build_database_command(&postgres, 1).args(["--store", "memory"])).await;
    assert!(error.contains("`atomic` needs"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn sigkills_leave_one_row_per_success_on_postgres() {
    let postgres = Postgres::start(&[]);
    let build_command = || build_database_command(&postgres, 3);
    let procedures = &["insert", "insert_atomic"];
    let (results, _) =
        Workload { build_command: &build_command, procedures }.run_with_kills().await;
    let row_counts = count_rows_by_key(&postgres.create_pool()).await;
    for KeyResult { key, procedure, is_success } in results {
        assert!(is_success || procedure != "insert_atomic", "{key} never succeeded");
        assert_eq!(row_counts.get(&key).copied().unwrap_or(0), i64::from(is_success), "{key}");
    }
}
