//! The file store as a server's default, and `--store`.

use std::fs;

use omni_mcp_tests::build_command;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use super::replica::{Replica, get_error_code, get_startup_error, kill_and_count_side_effects};

fn build_server_command(state_directory: &TempDir) -> Command {
    let mut command = crate::build_fixture_command();
    command.env("XDG_STATE_HOME", state_directory.path());
    command
}

#[tokio::test]
async fn confirmations_and_outcomes_outlive_restart() {
    let (state, export) = (TempDir::new().unwrap(), json!({ "bytes": 2 }));
    let before = Replica::start_command(&mut build_server_command(&state)).await;
    assert_eq!(before.call_procedure("replica.export", &export).await.status, 200);
    assert_eq!(before.call_procedure("bank.quote", &json!({})).await.status, 200);
    assert_eq!(fs::read_dir(&state).unwrap().count(), 0, "no call has needed a record");

    let used = before.request_confirmation("bank.pay").await;
    let unused = before.request_confirmation("bank.pay").await;
    let receipt = before.call_procedure("bank.pay", &used).await.json();
    before.call_with_key("k", "replica.export", &export).await;
    assert_eq!(kill_and_count_side_effects([before]).await, 3);
    assert!(state.path().join("omni-mcp-tests/store.redb").is_file());

    let after = Replica::start_command(&mut build_server_command(&state)).await;
    assert_eq!(after.call_procedure("bank.pay", &used).await.json(), receipt);
    assert_eq!(after.call_with_key("k", "replica.export", &export).await.json()["result"], "xx");
    assert_eq!(after.call_procedure("bank.pay", &unused).await.json(), json!({ "number": 1 }));
    assert_eq!(kill_and_count_side_effects([after]).await, 1);
}

#[tokio::test]
async fn memory_flag_replaces_default_store_and_store_from_setup() {
    let state = TempDir::new().unwrap();
    let mut command = build_server_command(&state);
    command.env("FIXTURE_STORE_BYTES", "1").args(["--store", "memory"]);
    Replica::start_command(&mut command).await.request_confirmation("bank.pay").await;
    assert_eq!(fs::read_dir(&state).unwrap().count(), 0);
}

#[tokio::test]
async fn unwritable_directory_stops_only_server_that_needs_records() {
    let state = TempDir::new().unwrap();
    // Permissions would not stop root.
    fs::write(state.path().join("omni-mcp-tests"), "").unwrap();
    let error = get_startup_error(&mut build_server_command(&state)).await;
    assert!(error.contains("--store"), "{error}");

    let server =
        Replica::start_command(build_server_command(&state).args(["--namespace", "durability"]))
            .await;
    let arguments = json!({ "key": "k" });
    assert_eq!(server.call_procedure("durability.write", &arguments).await.status, 200);
    let response = server.call_with_key("k", "durability.write", &arguments).await;
    assert_eq!(get_error_code(&response), "unavailable");
    server.0.process.wait_for_log_line("store.redb").await;
    assert_eq!(kill_and_count_side_effects([server]).await, 1);
}

#[cfg(unix)]
#[tokio::test]
async fn full_disk_is_unavailable_and_loses_no_record() {
    // A file size limit makes writes fail as a full disk does.
    let mut command = build_command("sh");
    command.args(["-c", r#"trap "" XFSZ; ulimit -f 2048; exec "$0" "$@""#]);
    let server = Replica::start_command(command.arg(env!("CARGO_BIN_EXE_fixture-server"))).await;
    let export = json!({ "bytes": 700 });
    let mut success_count = 0;
    let rejection = loop {
        let key = success_count.to_string();
        let response = server.call_with_key(&key, "replica.export", &export).await;
        if response.status != 200 {
            break response;
        }
        success_count += 1;
    };
    assert_eq!(get_error_code(&rejection), "unavailable");
    assert!(rejection.body.contains("no free space"), "{rejection:?}");
    assert_eq!(server.call_with_key("0", "replica.export", &export).await.status, 200);
    assert_eq!(server.call_procedure("bank.ledger", &json!({})).await.status, 200);
    assert_eq!(kill_and_count_side_effects([server]).await, success_count);
}

#[tokio::test]
async fn invalid_store_flag_names_valid_forms_and_hides_value() {
    for url in ["mysql://ada:hunter2@127.0.0.1", "hunter2", "file:"] {
        let mut command = crate::build_fixture_command();
        let output = command.args(["--store", url, "list"]).output().await.unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains("file:PATH") && !stderr.contains("hunter2"), "{stderr}");
    }
}

#[tokio::test]
async fn unexpanded_home_directory_in_store_flag_is_rejected() {
    let mut command = build_server_command(&TempDir::new().unwrap());
    let error = get_startup_error(command.args(["--store", "file:~/store.redb"])).await;
    assert!(error.contains("$HOME"), "{error}");
}
