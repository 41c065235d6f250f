//! Builds the patch for the server's entry, and keeps secrets out of project files.
//!
//! A project file is committed to version control, and secrets cannot be detected reliably. It
//! therefore gets only the names of environment variables, never their values, and no URL with user
//! information, a query or a fragment.

use std::path::Path;

use clap::{ArgMatches, parser::ValueSource};
use http::Uri;
use serde_json::{Value, json};

use super::{
    client::Client,
    existing::{STDIO_KEYS, URL_KEYS, iter_command_line},
    options::Install,
    patch::has_additions,
};
use crate::{
    cli::{app::build_global_flags, text, usage::build_usage_error},
    error::{Error, Result},
};

/// The variables that opening the approval page in a browser needs. Codex starts a server without
/// them unless they are listed.
const BROWSER_VARIABLES: [&str; 6] = [
    "BROWSER",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
];

/// An environment variable for the server. Without `value`, it comes from the client's environment.
struct EnvVariable {
    name: String,
    value: Option<String>,
}

/// A global flag from the command line, with the name of its environment variable.
struct ServerFlag {
    flag: String,
    variable: String,
    value: Option<String>,
}

/// Builds the patch for the entry. Keys that the user added to the entry are preserved.
pub(super) fn build_patch(install: &Install, matches: &ArgMatches) -> Result<Value> {
    let variables = install.env.iter().map(|option| EnvVariable::from_env_option(option, install));
    let (variables, settings) =
        (variables.collect::<Result<Vec<_>>>()?, collect_settings(matches)?);
    let (mut entry, removed_keys) = match &install.url {
        Some(url) => (build_http_entry(install, url, &variables, &settings)?, &STDIO_KEYS[..]),
        None => (build_stdio_entry(install, variables, settings)?, &URL_KEYS[..]),
    };
    let would_expand = |text| install.client.would_expand_variables(text);
    if iter_command_line(&entry).chain(entry["url"].as_str()).any(would_expand) {
        return Err(build_usage_error(format!(
            "{} would take part of the program's path, a setting or the URL for a variable",
            install.client
        )));
    }
    for key in removed_keys {
        entry[key] = Value::Null;
    }
    Ok(entry)
}

/// Whether `patch` sets an environment variable or a credential.
pub(super) fn sets_env_or_credentials(patch: &Value) -> bool {
    ["env", "environment", "headers", "http_headers"].iter().any(|key| has_additions(&patch[key]))
}

fn build_stdio_entry(
    install: &Install,
    mut variables: Vec<EnvVariable>,
    settings: Vec<ServerFlag>,
) -> Result<Value> {
    let client = install.client;
    let mut args = vec![if install.dev { "dev" } else { "serve" }.to_owned()];
    // A desktop client's own `PATH` often lacks Cargo and the linker.
    if install.dev
        && !install.project
        && !variables.iter().any(|variable| variable.name == "PATH")
        && let Ok(path) = std::env::var("PATH")
    {
        variables.push(EnvVariable::from_literal("PATH".to_owned(), path, client)?);
    }
    for ServerFlag { flag, variable, value } in settings {
        if flag == "--http" {
            return Err(build_usage_error(
                "a client starts this program on stdio; for HTTP, pass --url",
            ));
        } else if !value.as_deref().is_some_and(may_hold_credentials) {
            args.extend([flag].into_iter().chain(value));
        } else if install.project {
            return Err(build_usage_error(format!(
                "the URL of {flag} may hold a password, and project files are usually committed. \
                 Pass `--env {variable}` instead, and set that variable where {client} runs"
            )));
        } else {
            // Other local users can read a process's arguments.
            variables.push(EnvVariable::from_literal(variable, value.unwrap_or_default(), client)?);
        }
    }
    let command = path_to_string(&std::env::current_exe()?)?;
    let (mut entry, env_key) = if client == Client::Opencode {
        args.insert(0, command);
        (json!({ "type": client.stdio_type(), "command": args }), "environment")
    } else {
        (json!({ "type": client.stdio_type(), "command": command, "args": args }), "env")
    };
    let mut forwarded = Vec::new();
    for EnvVariable { name, value } in variables {
        entry[env_key][&name] = match value {
            Some(value) => value.into(),
            None if client == Client::Codex => {
                forwarded.push(name.clone());
                Value::Null
            }
            None => client.format_env_reference(&name).into(),
        };
    }
    // A committed file does not decide that a server gets the user's desktop session.
    if client == Client::Codex && !install.project {
        forwarded.extend(BROWSER_VARIABLES.map(str::to_owned));
    }
    if !forwarded.is_empty() {
        entry["env_vars"] = forwarded.into();
    }
    Ok(entry)
}

fn build_http_entry(
    install: &Install,
    url: &str,
    variables: &[EnvVariable],
    settings: &[ServerFlag],
) -> Result<Value> {
    let client = install.client;
    if client == Client::ClaudeDesktop {
        return Err(build_usage_error(
            "Claude Desktop takes no URL in its file, and one can make it erase the other servers. \
             Add the URL as a connector in its settings, or leave out --url",
        ));
    }
    if let Some(ServerFlag { flag, .. }) = settings.first() {
        return Err(build_usage_error(format!(
            "{flag} has no effect with --url; pass it to the running server"
        )));
    }
    check_url(url, install.project)?;
    // Gemini CLI prefers its older `httpUrl`.
    let mut entry = json!({ "type": client.http_type(), "url": url, "httpUrl": null });
    let token = match variables {
        [] => return Ok(entry),
        [token] if token.name.ends_with("TOKEN") => token,
        _ => {
            return Err(build_usage_error(
                "with --url, --env only names the bearer token: one variable whose name ends in TOKEN",
            ));
        }
    };
    let value = token.value.clone().unwrap_or_else(|| client.format_env_reference(&token.name));
    let header = Some(format!("Bearer {value}"));
    if client == Client::Codex {
        entry["bearer_token_env_var"] = json!(token.value.is_none().then_some(&token.name));
        entry["http_headers"]["Authorization"] = json!(header.filter(|_| token.value.is_some()));
    } else {
        entry["headers"]["Authorization"] = json!(header);
    }
    Ok(entry)
}

/// Error messages omit `url`, because it may contain a secret.
fn check_url(url: &str, is_shared: bool) -> Result<()> {
    let parsed =
        url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let Some(authority) = parsed.as_ref().and_then(Uri::authority) else {
        return Err(build_usage_error(
            "--url needs a whole URL, such as https://shop.example.com/mcp",
        ));
    };
    let cause = if authority.as_str().contains('@') {
        "clients do not take a user or password in --url"
    } else if is_shared && may_hold_credentials(url) {
        "--url has more than a host and a path, which may be a secret, and project files are usually committed"
    } else {
        return Ok(());
    };
    Err(build_usage_error(format!("{cause}. To send a bearer token, pass `--env OMNI_TOKEN`")))
}

fn may_hold_credentials(value: &str) -> bool {
    value.contains("://") && value.contains(['@', '?', '#'])
}

impl EnvVariable {
    fn from_env_option(option: &str, install: &Install) -> Result<Self> {
        let client = install.client;
        let (name, value) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_name {
            return Err(build_usage_error(
                "--env takes NAME or NAME=VALUE; a name has letters, digits and `_`",
            ));
        }
        let value = match (value, install.project) {
            (None, true) => return Ok(Self { name: name.to_owned(), value: None }),
            (Some(_), true) => {
                return Err(build_usage_error(format!(
                    "the value of {name} may be a secret, and project files are usually committed. \
                     Pass `--env {name}` with no value, and set that variable where {client} runs"
                )));
            }
            (Some(value), false) => value.to_owned(),
            (None, false) => std::env::var(name).map_err(|_| {
                build_usage_error(format!(
                    "{name} is not set; set it, or pass `--env {name}=VALUE`"
                ))
            })?,
        };
        Self::from_literal(name.to_owned(), value, client)
    }

    fn from_literal(name: String, value: String, client: Client) -> Result<Self> {
        if client.would_expand_variables(&value) {
            return Err(build_usage_error(format!(
                "{client} would take part of the value of {name} for a variable. \
                 Pass `--project --env {name}`, and set that variable where {client} runs"
            )));
        }
        Ok(Self { name, value: Some(value) })
    }
}

/// Collects the global flags on the command line. A flag that only an environment variable sets is
/// reported and not forwarded, because the user may be unaware of the variable.
fn collect_settings(matches: &ArgMatches) -> Result<Vec<ServerFlag>> {
    let mut settings = Vec::new();
    for arg in build_global_flags().get_arguments() {
        let (id, flag) =
            (arg.get_id().as_str(), format!("--{}", arg.get_long().unwrap_or_default()));
        let variable = arg.get_env().unwrap_or_default().to_string_lossy().into_owned();
        let source = matches.value_source(id);
        if source == Some(ValueSource::EnvVariable) {
            text::print_stderr(&format!(
                "note: {variable} is set here, but only a flag or --env is passed on"
            ));
        }
        for value in matches.get_raw(id).into_iter().flatten() {
            let value = match id {
                _ if source != Some(ValueSource::CommandLine) => continue,
                // The client chooses the server's working directory.
                "tokens_file" => Some(path_to_string(&std::path::absolute(value)?)?),
                "store"
                    if let Some(path) = value.to_str().and_then(|it| it.strip_prefix("file:"))
                        && !path.starts_with('~') =>
                {
                    Some(format!("file:{}", path_to_string(&std::path::absolute(path)?)?))
                }
                _ => arg.get_action().takes_values().then(|| value.to_string_lossy().into_owned()),
            };
            settings.push(ServerFlag { flag: flag.clone(), variable: variable.clone(), value });
        }
    }
    Ok(settings)
}

fn path_to_string(path: &Path) -> Result<String> {
    let build_error = || Error::from(format!("the path {} is not Unicode", path.display()));
    path.to_str().map(str::to_owned).ok_or_else(build_error)
}
