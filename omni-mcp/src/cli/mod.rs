//! The command-line program that `main!` generates.

mod app;
mod approvals;
mod call;
mod check;
mod dev;
mod extension;
mod flags;
mod install;
mod list;
mod logging;
mod program;
mod snapshot;
mod text;
mod usage;

use std::{ffi::OsString, process::ExitCode, time::Duration};

use clap::{ArgMatches, FromArgMatches, Subcommand};

#[cfg(feature = "http")]
pub(crate) use self::check::collect_entry_warnings;
pub use self::program::Program;
use self::{
    app::{App, Setup, build_global_flags},
    dev::BuildTarget,
    flags::Flags,
    logging::Logging,
    program::RunCommand,
    usage::{USAGE_CODE, USAGE_STATUS},
};
use crate::{
    error::{Error, Result},
    mcp::stdio::streams,
};

/// The global flags that every subcommand's help shows. The others appear only in `serve --help`.
const COMMON_SETTINGS: [&str; 2] = ["namespace", "read_only"];

const AFTER_HELP: &str = "With no command, it serves MCP on stdio. `serve --help` has the settings for \
                          HTTP,\nauthentication, limits and logging, which every command takes.";

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on stdio, or MCP and REST over HTTP
    Serve,
    /// Serve, and rebuild and replace the server whenever its sources change
    Dev(dev::Dev),
    /// List the exposed procedures
    List(list::List),
    /// Run a procedure
    Call(call::Call),
    /// List, approve and reject the calls that await approval
    Approvals(approvals::Approvals),
    /// Add this server to an MCP client's configuration
    Install(install::Install),
    /// Check the catalog for client compatibility problems and breaking changes
    Check(check::Check),
    #[cfg(feature = "http")]
    /// Print the OpenAPI document of the REST API
    Openapi,
    #[command(skip)]
    Application(RunCommand),
}

fn run_main(
    name: &'static str,
    version: &'static str,
    description: &'static str,
    target: BuildTarget,
    program: Program,
) -> ExitCode {
    let _flush_guard = logging::FlushGuard;
    let result = run_program(name, version, description, target, program);
    result.unwrap_or_else(|error| {
        logging::enqueue_stderr_line(&format!("{name}: {}", format_cause(&error)));
        if error.code() == USAGE_CODE { USAGE_STATUS.into() } else { ExitCode::FAILURE }
    })
}

fn format_cause(error: &Error) -> String {
    if error.is_internal() { error.to_string() } else { error.message().to_owned() }
}

fn run_program(
    name: &'static str,
    version: &'static str,
    description: &'static str,
    target: BuildTarget,
    Program { extension, bind_setup, bind_command }: Program,
) -> Result<ExitCode> {
    let about = (!description.is_empty()).then_some(description);
    let parser = build_command().name(name).version(version).about(about).long_about(None);
    let parser = extension.extend_program(parser)?;
    let args = move_subcommand_first(&parser, std::env::args_os().collect());
    let matches = parser.get_matches_from(args);
    let flags = exit_on_error(Flags::from_arg_matches(&matches));
    let logging = exit_on_error(Logging::from_arg_matches(&matches));
    extension.check_flag_positions(&matches)?;

    let command = match (matches.subcommand_name(), bind_command) {
        (None, _) => Command::Serve,
        (Some(name), Some(bind_command)) if extension.commands.find_subcommand(name).is_some() => {
            Command::Application(exit_on_error(bind_command(&matches)))
        }
        _ => exit_on_error(Command::from_arg_matches(&matches)),
    };
    // Deferred, because `install` has none of the application's flags.
    let setup: Setup = Box::new(|builder| exit_on_error(bind_setup(&matches))(builder));
    let app = App { name, version, target, setup, flags, logging };
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(run_command(command, app, &matches));
    // Lets dropped calls record their outcome. Blocked threads have already had `shutdown_grace`.
    runtime.shutdown_timeout(Duration::from_millis(100));
    result
}

fn exit_on_error<T>(result: Result<T, clap::Error>) -> T {
    result.unwrap_or_else(|error| error.exit())
}

fn build_command() -> clap::Command {
    let program = Command::augment_subcommands(build_global_flags()).after_help(AFTER_HELP);
    let settings: Vec<_> = program.get_arguments().cloned().collect();
    program.mut_subcommand("serve", |serve| serve.args(settings)).mut_args(|setting| {
        let is_common = COMMON_SETTINGS.contains(&setting.get_id().as_str());
        setting.hide(!is_common)
    })
}

/// Moves the subcommand before the global flags. With flags on both sides of the subcommand, clap
/// validates each side separately and keeps only one side's values of a repeated flag.
fn move_subcommand_first(program: &clap::Command, mut args: Vec<OsString>) -> Vec<OsString> {
    let mut index = 1;
    while let Some(flag) = args.get(index).map(|arg| arg.to_string_lossy()) {
        let name = flag.split('=').next().unwrap_or_default();
        let has_name = |setting: &&clap::Arg| {
            setting.get_long().is_some_and(|long| name == format!("--{long}"))
                || setting.get_short().is_some_and(|short| name == format!("-{short}"))
        };
        let Some(setting) = program.get_arguments().find(has_name) else { break };
        index += if setting.get_action().takes_values() && name == flag { 2 } else { 1 };
    }
    if args.get(index).is_some_and(|arg| program.find_subcommand(arg).is_some()) {
        args[1..=index].rotate_right(1);
    }
    args
}

async fn run_command(command: Command, app: App<'_>, matches: &ArgMatches) -> Result<ExitCode> {
    match command {
        Command::Serve => run_server(app).await?,
        Command::Dev(dev) => dev.run(app).await?,
        Command::List(list) => list.run(&app.build_catalog_server().await?)?,
        Command::Call(call) => return Box::pin(call.run(app)).await,
        Command::Approvals(approvals) => return approvals.run(app).await,
        Command::Install(install) => install.run(app.name, matches)?,
        Command::Check(check) => return check.run(app).await,
        Command::Application(run) => {
            let server = app.build_server().await?;
            let status = run(server.clone()).await;
            return server.shutdown().await.and(status);
        }
        #[cfg(feature = "http")]
        Command::Openapi => {
            text::print_stdout(&format!("{:#}", app.build_catalog_server().await?.openapi()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_server(app: App<'_>) -> Result<()> {
    app.logging.serve_metrics().await?;
    #[cfg(feature = "http")]
    if let Some(address) = app.flags.http.address.clone() {
        return app.build_server().await?.serve_http(address).await;
    }
    // Redirect stdio before `setup` runs, because it may print or spawn a child process.
    drop((streams::get_original_stdin()?, streams::get_original_stdout()?));
    app.build_server().await?.serve_stdio().await
}
