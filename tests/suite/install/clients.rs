//! The config file path and entry format of each client.

use serde_json::{Value, json};

use super::{PROGRAM, TempHome};
use crate::cli::CommandOutput;

const DESKTOP_CONFIG_PATH: &str = "Claude/claude_desktop_config.json";
const URL: &str = "https://shop.example.com/mcp";

#[tokio::test]
async fn config_path_depends_on_client_and_platform() {
    for (platform, config) in [
        ("linux", ".config"),
        ("macos", "Library/Application Support"),
        ("windows", "AppData/Roaming"),
    ] {
        for (client, file) in [
            ("claude-desktop", &*format!("{config}/{DESKTOP_CONFIG_PATH}")),
            ("vscode", &format!("{config}/Code/User/mcp.json")),
            ("claude-code", ".claude.json"),
            ("cursor", ".cursor/mcp.json"),
            ("codebuddy", ".codebuddy/.mcp.json"),
            ("cline", ".cline/data/settings/cline_mcp_settings.json"),
            ("codex", ".codex/config.toml"),
            ("gemini", ".gemini/settings.json"),
            ("opencode", ".config/opencode/opencode.json"),
            ("opencode --project", "project/opencode.json"),
            ("claude-code --project", "project/.mcp.json"),
            ("codebuddy --project", "project/.mcp.json"),
            ("cursor --project", "project/.cursor/mcp.json"),
            ("vscode --project", "project/.vscode/mcp.json"),
            ("codex --project", "project/.codex/config.toml"),
            ("gemini --project", "project/.gemini/settings.json"),
        ] {
            let home = TempHome::new();
            home.install(&format!("{client} --platform {platform}")).await.assert_success();
            assert!(home.read_file(file).contains("fixture-server"), "{client} on {platform}");
        }
    }
}

#[tokio::test]
async fn environment_variables_override_config_path() {
    for (line, variable, file) in [
        ("vscode --platform linux", "XDG_CONFIG_HOME", "moved/Code/User/mcp.json"),
        ("vscode --platform windows", "APPDATA", "moved/Code/User/mcp.json"),
        ("opencode", "XDG_CONFIG_HOME", "moved/opencode/opencode.json"),
        ("claude-code", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
        ("cline", "CLINE_MCP_SETTINGS_PATH", "moved"),
        ("cline", "CLINE_DIR", "moved/data/settings/cline_mcp_settings.json"),
        ("codex", "CODEX_HOME", "moved/config.toml"),
        ("gemini", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
    ] {
        let home = TempHome::new();
        CommandOutput::capture(
            home.build_install_command(line).env(variable, home.resolve_path("moved")),
            b"",
        )
        .await
        .assert_success();
        assert!(home.read_file(file).contains("fixture-server"), "{variable}");
    }
}

#[tokio::test]
async fn existing_alternate_config_file_is_preferred() {
    let home = TempHome::new();
    let packaged = format!("Local/Packages/Claude_abc/LocalCache/Roaming/{DESKTOP_CONFIG_PATH}");
    home.write_file(&packaged, "{}");
    let mut command = home.build_install_command("claude-desktop --platform windows");
    CommandOutput::capture(command.env("LOCALAPPDATA", home.resolve_path("Local")), b"")
        .await
        .assert_success();
    assert_eq!(home.read_entry(&packaged)["args"], json!(["serve"]));

    home.write_file(".codebuddy.json", "{}");
    home.install("codebuddy").await.assert_success();
    assert_eq!(home.read_entry(".codebuddy.json")["type"], "stdio");
    assert!(!home.resolve_path(".codebuddy").exists());
}

#[tokio::test]
async fn entry_format_depends_on_client() {
    let home = TempHome::new();
    for (client, key, stdio, http) in [
        ("claude-code", "mcpServers", Some("stdio"), Some("http")),
        ("cursor", "mcpServers", None, None),
        ("codebuddy", "mcpServers", Some("stdio"), Some("http")),
        ("cline", "mcpServers", None, Some("streamableHttp")),
        ("vscode", "servers", Some("stdio"), Some("http")),
        ("gemini", "mcpServers", None, Some("http")),
    ] {
        let file = |kind: Option<&str>, mut entry: Value| {
            entry.as_object_mut().unwrap().extend(kind.map(|kind| ("type".into(), kind.into())));
            json!({ key: { "shop": entry } })
        };
        let stdio_config = file(stdio, json!({ "command": PROGRAM, "args": ["serve"] }));
        assert_eq!(home.install(&format!("{client} --print")).await.json(), stdio_config);
        let http_config = home.install(&format!("{client} --print --url {URL}")).await.json();
        assert_eq!(http_config, file(http, json!({ "url": URL })));
    }
    let codex = home.install(&format!("codex --print --url {URL}")).await.assert_success();
    assert_eq!(codex, format!("[mcp_servers.shop]\nurl = \"{URL}\"\n"));
    assert!(home.is_unmodified());
}

#[tokio::test]
async fn entry_includes_server_flags_and_starts_server() {
    let home = TempHome::new();
    let line = "cursor --namespace bank,basic --read-only --timeout 5s --env FIXTURE_AUTH=a=b";
    let output =
        CommandOutput::capture(home.build_install_command(line).env("OMNI_LOG", "debug"), b"")
            .await;
    assert!(output.stderr.contains("OMNI_LOG is set here"), "{output:?}");
    let entry = home.read_entry(".cursor/mcp.json");
    let args = "serve --namespace bank --namespace basic --read-only --timeout 5s";
    assert_eq!(entry["args"], args.split(' ').collect::<Value>());
    assert_eq!(entry["env"], json!({ "FIXTURE_AUTH": "a=b" }));

    let mut server = omni_mcp_tests::build_command(entry["command"].as_str().unwrap());
    let initialize_request = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "a", "version": "1" },
    } });
    let response = CommandOutput::capture(
        server.args(args.split(' ')),
        format!("{initialize_request}\n").as_bytes(),
    )
    .await
    .json();
    assert_eq!(response["result"]["protocolVersion"], "2025-06-18");

    let printed = home.install("cursor --print --tokens-file tokens").await.json();
    let file = printed["mcpServers"]["shop"]["args"][2].as_str().unwrap();
    assert!(std::path::Path::new(file).is_absolute());

    let printed = home.install("cursor --print --store file:store.redb").await.json();
    let store = printed["mcpServers"]["shop"]["args"][2].as_str().unwrap();
    assert!(std::path::Path::new(store.strip_prefix("file:").unwrap()).is_absolute());
}

#[tokio::test]
async fn invalid_flag_combinations_are_rejected() {
    let home = TempHome::new();
    for (line, expected_error) in [
        ("claude-desktop --url https://a.example/mcp", "erase"),
        ("cline --project", "no project file"),
        ("cursor --url a.example/mcp", "a whole URL"),
        ("cursor --url https://a.example/mcp --read-only", "no effect with --url"),
        ("cursor --url https://a.example/mcp --env REGION=eu", "only names the bearer token"),
        ("cursor --http 8080", "pass --url"),
        ("cursor --env =1", "NAME=VALUE"),
        ("cursor --env UNSET", "UNSET is not set"),
        ("gemini --env WORD=pa$word", "for a variable"),
        ("opencode --env WORD={file:word}", "for a variable"),
        ("emacs", "possible values"),
    ] {
        home.install(line).await.assert_failure(2, expected_error);
    }
    assert!(home.is_unmodified());
}

#[tokio::test]
async fn dev_entry_starts_dev_with_path_of_user() {
    let home = TempHome::new();
    for line in ["cursor --dev --read-only", "cursor --dev --project"] {
        let mut command = home.build_install_command(line);
        CommandOutput::capture(command.env("PATH", "/opt/rust/bin"), b"").await.assert_success();
    }
    let entry = home.read_entry(".cursor/mcp.json");
    assert_eq!(entry["args"], json!(["dev", "--read-only"]));
    assert_eq!(entry["env"], json!({ "PATH": "/opt/rust/bin" }));
    let entry = home.read_entry("project/.cursor/mcp.json");
    assert_eq!((&entry["args"], &entry["env"]), (&json!(["dev"]), &Value::Null));
}
