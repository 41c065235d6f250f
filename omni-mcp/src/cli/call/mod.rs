//! `app call`: one call through the pipeline, from a shell.

mod arguments;
mod files;
mod progress;
mod prompt;

use std::{
    fs::File,
    io::{IsTerminal, stderr},
    pin::pin,
    process::ExitCode,
    sync::Arc,
};

use clap::Args;
use serde_json::Value;

use self::{
    arguments::{Options, Parser},
    files::OutputFile,
    progress::Progress,
    prompt::Terminal,
};
use super::{
    app::App,
    text,
    usage::{USAGE_STATUS, build_usage_error},
};
use crate::{
    auth::{AuthInfo, Surface},
    catalog::TOKEN_ARGUMENT,
    error::{Error, Result},
    mcp::stdio::streams,
    pipeline::{
        CallOutcome, CallRequest, ConfirmationRequired, InputRequired, MISSING_CAPABILITY,
        Pipeline, format_expiry,
    },
    procedure::{Capabilities, Kind, Output, OutputValue, Procedure, RegistryEntry},
    server::Server,
};

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED_STATUS: u8 = 130;

#[derive(Args)]
#[command(
    after_help = "`call NAME --help` shows a procedure's arguments. They follow its name, and \
                        the server's\nsettings go before it."
)]
pub(super) struct Call {
    #[command(flatten)]
    options: Options,
    /// The procedure, then its arguments as flags
    #[arg(required = true, trailing_var_arg = true, value_names = ["NAME", "ARGUMENTS"], num_args = 1..)]
    args: Vec<String>,
}

impl Call {
    pub async fn run(self, app: App<'_>) -> Result<ExitCode> {
        let (program, (name, args)) = (app.name, self.args.split_first().expect("it is required"));
        // Before `setup`, which may print or start a child too.
        let (stdin, _) = (streams::get_original_stdin()?, streams::get_original_stdout()?);
        if args.iter().any(|arg| arg == "--help" || arg == "-h")
            && let Some(procedure) = find_linked_procedure(name)
            && let Err(help) = Parser::new(program, &procedure).parse_args(args)
            && !help.use_stderr()
        {
            return print_clap_message(&help);
        }

        let server = app.build_server().await?;
        let caller = match server.pipeline.authenticate(AuthInfo::from_env(Surface::Cli)).await {
            Ok(caller) => caller,
            Err(error) => return Ok(print_error(&error, None)),
        };
        let found = server.pipeline.create_view(&caller, None).find_procedure(&Kind::Tool, name);
        let procedure = found.map_err(|unknown| build_usage_error(unknown.message()))?;
        let parser = Parser::new(program, &procedure);
        let (options, mut flags) = match parser.parse_args(args) {
            Ok(parsed) => parsed,
            Err(message) => return print_clap_message(&message),
        };
        let json = match (self.options.json, options.json) {
            (Some(_), Some(_)) => return Err(build_usage_error("--json is given twice")),
            (before, after) => before.or(after),
        };
        if let Some(token) = options.confirmation_token.or(self.options.confirmation_token) {
            flags.insert(TOKEN_ARGUMENT.to_owned(), arguments::to_raw_json(&token));
        }
        let limit = server.pipeline.limits().max_request_bytes;
        parser.read_file_arguments(&mut flags, limit)?;
        let output_path = options.output.or(self.options.output);
        let output_file = output_path.as_deref().map(OutputFile::new).transpose()?;
        let arguments =
            arguments::merge_fields(arguments::read_json_option(json, &stdin, limit)?, flags)?;
        server.open_store().await?;
        let mut request = CallRequest::new(procedure, caller, arguments);
        request.is_preconfirmed = self.options.yes || options.yes;
        run_call_to_completion(&server, request, stdin, output_file, &parser).await
    }
}

/// A procedure that is known without `setup`.
fn find_linked_procedure(name: &str) -> Option<Procedure> {
    inventory::iter::<RegistryEntry>()
        .map(|entry| (entry.0)())
        .find(|procedure| procedure.has_name(name) && procedure.is_exposed(Surface::Cli))
}

fn print_clap_message(message: &clap::Error) -> Result<ExitCode> {
    if message.use_stderr() {
        text::print_stderr_inline(&message.to_string());
        return Ok(USAGE_STATUS.into());
    }
    text::print_stdout(&message.to_string())?;
    Ok(ExitCode::SUCCESS)
}

/// Runs the call, and does not return before a write has ended or, after Ctrl-C, had its grace period.
async fn run_call_to_completion(
    server: &Server,
    mut request: Box<CallRequest>,
    stdin: File,
    output_file: Option<OutputFile>,
    parser: &Parser,
) -> Result<ExitCode> {
    let is_read = request.procedure.is_read();
    let terminal = (stdin.is_terminal() && stderr().is_terminal()).then(|| Terminal::new(stdin));
    let progress = Progress::default();
    let (notification_sink, notifications) = progress::create_notification_sink();
    request.notification_sink = notification_sink;
    let mut stop = pin!(server.install_signal_handlers()?);
    let call = call_with_prompts(&server.pipeline, request, terminal.as_ref(), &progress);
    let outcome = tokio::select! {
        biased;
        outcome = progress.display_during(notifications, call) => Some(outcome),
        () = &mut stop => None,
    };
    progress.clear();
    let is_overdue = matches!(&outcome, Some(Err(error)) if error.code() == "outcome_unknown");
    let status = match outcome {
        Some(Ok(output)) => match output_file {
            Some(file) => file.write_output(output),
            None => print_output(output),
        }
        .map(|()| ExitCode::SUCCESS),
        Some(Err(error)) => Ok(print_error(&error, Some(parser))),
        None if is_read || terminal.is_some_and(|terminal| terminal.is_asking()) => {
            text::print_stderr("\nInterrupted.");
            Ok(INTERRUPTED_STATUS.into())
        }
        None => {
            text::print_stderr(
                "\nInterrupted. A write that has begun runs to its end, so check what it did.",
            );
            Ok(INTERRUPTED_STATUS.into())
        }
    };
    if is_overdue {
        text::print_stderr("Waiting for it to end. Ctrl-C gives it the grace period.");
        tokio::select! { () = server.pipeline.wait_until_idle() => {}, () = stop => {} }
    }
    if !is_read {
        server.shutdown().await?;
    }
    status
}

async fn call_with_prompts(
    pipeline: &Arc<Pipeline>,
    mut request: Box<CallRequest>,
    terminal: Option<&Terminal>,
    progress: &Progress,
) -> Result<Output> {
    let is_interactive = terminal.is_some();
    request.capabilities =
        Capabilities { form: is_interactive, url: is_interactive, ..Capabilities::default() };
    let handle_input = async |input: InputRequired| {
        // Lets the notifications that precede the input request be printed first.
        tokio::task::yield_now().await;
        progress.clear();
        terminal.ok_or("there is no terminal")?.collect_responses(input.requests).await
    };
    let outcome = pipeline.call_with_input_handler(request, handle_input).await?;
    let CallOutcome::ConfirmationRequired(confirmation) = &outcome else {
        return outcome.into_output();
    };
    let message = if confirmation.needs_approval_page() {
        format_review_message(confirmation)
    } else {
        "Nothing ran. Pass --yes to confirm the call, or make it in a terminal.".to_owned()
    };
    Err(Error::new("confirmation_required", message))
}

fn format_review_message(confirmation: &ConfirmationRequired) -> String {
    let ConfirmationRequired { token, url, expires_in, .. } = confirmation;
    let location = match url {
        Some(url) => format!("at {url}"),
        None => "on the approval page, or with the `approvals` command".to_owned(),
    };
    format!(
        "Nothing has run yet. Within {}, another user must approve this call {location}\n\
         To wait for the decision and get the outcome, repeat the call with \
         --confirmation-token {token}",
        format_expiry(*expires_in),
    )
}

fn print_output(output: Output) -> Result<()> {
    let json = match output.0 {
        OutputValue::Done => return Ok(()),
        OutputValue::Text(result) => return Ok(text::print_stdout(&result)?),
        OutputValue::File(file) => return Ok(files::print_file(&file)?),
        _ => output.into_json(),
    };
    // Pretty-printed only if `Value` rounds no number.
    if streams::get_original_stdout()?.is_terminal()
        && let Ok(value) = serde_json::from_str::<Value>(&json)
        && serde_json::to_string(&value)? == json
    {
        return Ok(text::print_stdout(&format!("{value:#}"))?);
    }
    Ok(text::print_stdout(&json)?)
}

/// Rewrites the pipeline's messages, which address a model, for a person at a shell.
fn print_error(error: &Error, parser: Option<&Parser>) -> ExitCode {
    let (code, details) = (error.code(), error.details_json());
    let format_original = || match details {
        Some(details) if code != "internal" => format!("{}\ndetails: {details}", error.message()),
        _ => error.message().to_owned(),
    };
    let needs_terminal =
        details.is_some_and(|it| it["requiredCapabilities"]["elicitation"].is_object());
    let message = match code {
        "invalid_input" => {
            parser.zip(details).and_then(|(it, details)| it.format_validation_errors(details))
        }
        "unauthenticated" => {
            Some(format!("{}\nThe token is read from OMNI_TOKEN.", format_original()))
        }
        // The pipeline's message is for a model, except for a reviewer's reason.
        "confirmation_declined" => Some(match error.message().split_once(" Their reason: ") {
            Some((_, reason)) => format!("Nothing ran. The reviewer's reason: {reason}"),
            None => "Nothing ran.".into(),
        }),
        MISSING_CAPABILITY if needs_terminal => {
            Some("This call asks questions, so make it in a terminal.".into())
        }
        _ => None,
    };
    text::print_stderr(&format!("error: {code}: {}", message.unwrap_or_else(format_original)));
    if code == "invalid_input" { USAGE_STATUS.into() } else { ExitCode::FAILURE }
}
