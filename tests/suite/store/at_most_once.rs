//! A confirmation or idempotency key executes its call at most once.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use omni_mcp_tests::postgres::Postgres;
use omni_mcp_tests::{HttpResponse, wire};
use serde_json::{Value, json};

use super::{
    redis_server::Redis,
    replica::{ADA, Replica, build_payment_arguments, get_error_code, kill_and_count_side_effects},
};

#[tokio::test]
#[ignore = "needs redis-server"]
async fn concurrent_token_use_across_replicas_executes_once() {
    let redis = Redis::start();
    let replicas = Replica::start_pair(&redis, &[]).await;
    let confirmation = replicas[0].request_confirmation("replica.pay").await;
    let submit = |n: usize| replicas[n % 2].call_procedure("replica.pay", &confirmation);

    let mut responses: FuturesUnordered<_> = (0..100).map(submit).collect();
    for _ in 0..99 {
        assert_eq!(get_error_code(&responses.next().await.unwrap()), "in_progress");
    }
    join_all(replicas.iter().map(Replica::release_waiting_calls)).await;
    assert_eq!(responses.next().await.unwrap().json(), json!({ "number": 1 }));
    for response in join_all((0..100).map(submit)).await {
        assert_eq!(response.json(), json!({ "number": 1 }));
    }
    drop(responses);
    assert_eq!(kill_and_count_side_effects(replicas).await, 1);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn concurrent_form_responses_across_replicas_execute_once() {
    let redis = Redis::start();
    let replicas = Replica::start_pair(&redis, &[]).await;
    let mut call = wire::with_capabilities(
        wire::build_call_params("bank_pay", build_payment_arguments()),
        json!({ "elicitation": {} }),
    );
    let mut asked = replicas[0].build_mcp_request(ADA, "tools/call", call.clone()).await;
    call["requestState"] = asked["result"]["requestState"].take();
    call["inputResponses"] =
        json!({ "confirm": { "action": "accept", "content": { "confirm": true } } });

    for response in join_all(
        (0..100).map(|n| replicas[n % 2].build_mcp_request(ADA, "tools/call", call.clone())),
    )
    .await
    {
        let has_run = response["result"]["structuredContent"] == json!({ "number": 1 });
        assert!(has_run || wire::get_tool_error(&response)["code"] == "in_progress", "{response}");
    }
    assert_eq!(kill_and_count_side_effects(replicas).await, 1);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn multiple_confirmations_with_one_key_across_replicas_execute_once() {
    let redis = Redis::start();
    let replicas = Replica::start_pair(&redis, &[]).await;
    let confirmations =
        join_all((0..20).map(|_| replicas[0].request_confirmation("bank.pay"))).await;
    let submit =
        |n: usize| replicas[n % 2].call_with_key("order-1", "bank.pay", &confirmations[n / 5]);
    for response in join_all((0..100).map(submit)).await {
        assert!(
            response.json() == json!({ "number": 1 }) || get_error_code(&response) == "in_progress"
        );
    }
    assert_eq!(kill_and_count_side_effects(replicas).await, 1);
}

async fn check_concurrent_key_use(store_url: &str) {
    let replicas = Replica::start_pair_on(store_url, &[]).await;
    for key in ["a", "b", "c"] {
        let arguments = json!({ "key": key });
        let submit =
            |index: usize| replicas[index % 2].call_with_key(key, "durability.write", &arguments);
        let responses = join_all((0..100).map(submit)).await;
        let replay = submit(0).await;
        assert_eq!(replay.status, 200);
        for response in responses {
            assert!(
                response.body == replay.body || get_error_code(&response) == "in_progress",
                "{response:?}"
            );
        }
    }
    assert_eq!(kill_and_count_side_effects(replicas).await, 3);
}

#[tokio::test]
async fn concurrent_key_use_on_file_executes_once() {
    let directory = tempfile::TempDir::new().unwrap();
    check_concurrent_key_use(&format!("file:{}/store.redb", directory.path().display())).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn concurrent_key_use_on_redis_executes_once() {
    check_concurrent_key_use(&Redis::start().url()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn concurrent_key_use_on_postgres_executes_once() {
    check_concurrent_key_use(&Postgres::start(&[]).url()).await;
}

async fn check_binding(asked: &Replica, receiving_replica: &Replica) {
    let confirmation = asked.request_confirmation("bank.pay").await;
    let with = |name: &str, value: Value| {
        let mut arguments = confirmation.clone();
        arguments[name] = value;
        arguments
    };
    receiving_replica.release_waiting_calls().await;
    for (caller, name, arguments) in [
        (ADA, "bank.pay", with("amount", json!(500))),
        (ADA, "bank.pay", with("to", json!("bob "))),
        (ADA, "bank.pay", with("confirmation_token", json!("0123456789abcdef01234567"))),
        (ADA, "bank.pay", with("confirmation_token", json!(""))),
        (ADA, "bank.pay", with("confirmation_token", json!(true))),
        (ADA, "replica.pay", confirmation.clone()),
        ("eve@acme", "bank.pay", confirmation.clone()),
        ("ada@globex", "bank.pay", confirmation.clone()),
        ("ada", "bank.pay", confirmation.clone()),
        ("", "bank.pay", confirmation.clone()),
    ] {
        let response = HttpResponse::fetch(
            receiving_replica.0.build_rest_request(name, &arguments).bearer_auth(caller),
        )
        .await;
        assert_eq!(
            get_error_code(&response),
            "confirmation_required",
            "{caller} {name} {arguments}"
        );
    }
    assert_eq!(
        receiving_replica.call_procedure("bank.pay", &confirmation).await.json(),
        json!({ "number": 1 })
    );
}

#[tokio::test]
async fn default_confirmation_is_bound_to_call() {
    let server = Replica::start(&[]).await;
    check_binding(&server, &server).await;
    assert_eq!(kill_and_count_side_effects([server]).await, 1);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_confirmation_is_bound_to_call() {
    let redis = Redis::start();
    let replicas = Replica::start_pair(&redis, &[]).await;
    check_binding(&replicas[0], &replicas[1]).await;
    assert_eq!(kill_and_count_side_effects(replicas).await, 1);
}

async fn check_expiry(flags: &[&str]) {
    let server = Replica::start(&[flags, &["--confirmation-ttl", "100ms"]].concat()).await;
    let confirmation = server.request_confirmation("bank.pay").await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!(
        get_error_code(&server.call_procedure("bank.pay", &confirmation).await),
        "confirmation_required"
    );
    assert_eq!(kill_and_count_side_effects([server]).await, 0);
}

#[tokio::test]
async fn default_confirmation_expires() {
    check_expiry(&[]).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_confirmation_expires() {
    let redis = Redis::start();
    check_expiry(&["--store", &redis.url()]).await;
}

#[tokio::test]
async fn memory_confirmation_is_invalid_after_restart() {
    let before = Replica::start(&["--store", "memory"]).await;
    let (used, unused) = (
        before.request_confirmation("bank.pay").await,
        before.request_confirmation("bank.pay").await,
    );
    before.call_procedure("bank.pay", &used).await;
    assert_eq!(kill_and_count_side_effects([before]).await, 1);

    let after = Replica::start(&["--store", "memory"]).await;
    for confirmation in [used, unused] {
        assert_eq!(
            get_error_code(&after.call_procedure("bank.pay", &confirmation).await),
            "confirmation_required"
        );
    }
    assert_eq!(kill_and_count_side_effects([after]).await, 0);
}

#[tokio::test]
async fn results_over_quota_cause_no_reexecution_or_lockout() {
    let server =
        Replica::start_command(crate::build_fixture_command().env("FIXTURE_STORE_BYTES", "32000"))
            .await;
    let export = json!({ "bytes": 3000 });
    for key in 0..12 {
        assert_eq!(
            server.call_with_key(&key.to_string(), "replica.export", &export).await.status,
            200
        );
    }
    assert_eq!(server.call_with_key("0", "replica.export", &export).await.status, 200);
    let replay = server.call_with_key("11", "replica.export", &export).await;
    assert!(
        get_error_code(&replay) == "too_large" && replay.body.contains("has run"),
        "{replay:?}"
    );
    assert_eq!(kill_and_count_side_effects([server]).await, 12);
}

#[tokio::test]
async fn running_write_keeps_key_after_timeout_and_outcome_ttl() {
    let server = Replica::start(&["--timeout", "50ms", "--outcome-ttl", "50ms"]).await;
    let transfer = json!({ "ms": 3_600_000 });
    for _ in 0..2 {
        assert_eq!(
            get_error_code(&server.call_with_key("k", "bank.transfer", &transfer).await),
            "outcome_unknown"
        );
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    assert_eq!(kill_and_count_side_effects([server]).await, 1);
}
