//! `app approvals`: lists and decides approval requests in a terminal.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use clap::Args;
use regex::Captures;

use super::{
    app::App,
    text::{format_count, print_stderr, print_stderr_inline},
};
use crate::{
    auth::{AuthInfo, Surface, User},
    error::Result,
    invisible::INVISIBLE_CHARACTER,
    mcp::stdio::streams,
    pipeline::{ApprovalKind, ApprovalRequest, Decision},
    procedure::Danger,
    schema::Document,
    server::Server,
};

#[derive(Args)]
pub(super) struct Approvals {}

impl Approvals {
    pub async fn run(self, app: App<'_>) -> Result<ExitCode> {
        // Before `setup`, which may print or start a child too.
        let (stdin, _) = (streams::get_original_stdin()?, streams::get_original_stdout()?);
        if !stdin.is_terminal() || !io::stderr().is_terminal() {
            return Err(
                "`approvals` needs a terminal on stdin and stderr, because a person must decide"
                    .into(),
            );
        }
        let server = app.build_server().await?;
        server.open_store().await?;
        let user = server.pipeline.authenticate(AuthInfo::from_env(Surface::Cli)).await?.user;
        let status = decide_requests(&server, &user, BufReader::new(stdin)).await;
        // This process runs the call of a review that it approved.
        server.pipeline.wait_until_idle().await;
        status
    }
}

async fn decide_requests(
    server: &Server,
    user: &User,
    mut stdin: BufReader<File>,
) -> Result<ExitCode> {
    let requests = server.list_approvals(user).await?;
    print_stderr(&format!("{} to decide.", format_count(requests.len(), "request")));
    let mut status = ExitCode::SUCCESS;
    for request in requests {
        print_stderr(&format_request(&request));
        // This blocks only the main thread, which is not one of the runtime's workers.
        let decision = match prompt_for_decision(&mut stdin) {
            Ok(Some(decision)) => decision,
            Ok(None) => continue,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            Err(error) => return Err(error.into()),
        };
        let outcome = if decision == Decision::Approve { "Approved." } else { "Rejected." };
        match server.decide_approval(user, &request.id, decision).await {
            Ok(_) => print_stderr(outcome),
            Err(error) => {
                print_stderr(&format!("The decision was not recorded. {}", error.message()));
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

/// Returns `None` if the user skips the request.
fn prompt_for_decision(stdin: &mut BufReader<File>) -> io::Result<Option<Decision>> {
    let mut prompt_for_line = |prompt| {
        print_stderr_inline(prompt);
        let mut line = String::new();
        match stdin.read_line(&mut line)? {
            0 => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
            _ => Ok(line.trim().to_owned()),
        }
    };
    loop {
        match prompt_for_line("Approve? [y]es, [n]o, or Enter to skip: ")?.to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(Decision::Approve)),
            "n" | "no" => {
                let reason = prompt_for_line("Reason (optional): ")?;
                return Ok(Some(Decision::Reject {
                    reason: (!reason.is_empty()).then_some(reason),
                }));
            }
            "" => return Ok(None),
            _ => {}
        }
    }
}

fn format_request(request: &ApprovalRequest) -> String {
    let danger = match request.danger {
        Some(Danger::Read) => "read-only",
        Some(Danger::Write) | None => "changes data",
        Some(Danger::Destructive) => "DESTRUCTIVE, may be impossible to undo",
    };
    let mut lines = vec![String::new(), format!("{} ({danger})", request.procedure)];
    lines.extend(request.title.iter().map(|title| format!("  {title}")));
    if let Some(preview) = &request.preview {
        lines.push(format!("  {}", preview.summary()));
        for field in preview.fields() {
            let previous = field.previous.as_ref().map(|value| format!("{value} -> "));
            lines.push(format!(
                "    {}: {}{}",
                field.label,
                previous.unwrap_or_default(),
                field.value
            ));
        }
    }
    lines.push("  Arguments:".to_owned());
    match Document::parse(&request.arguments) {
        Ok(document) => lines.extend(
            (document.root().members())
                .map(|(key, value)| format!("    {}: {}", key.text(), value.text())),
        ),
        Err(_) => lines.push(format!("    {}", request.arguments)),
    }
    let noun = if request.kind == ApprovalKind::Confirmation { "Approval" } else { "Review" };
    let requester = request.requester.as_deref().unwrap_or("the local user");
    let remaining = request.expires_at.duration_since(SystemTime::now()).unwrap_or_default();
    let remaining = humantime::format_duration(Duration::from_secs(remaining.as_secs()));
    lines.push(format!("  {noun} requested by {requester}; expires in {remaining}"));
    // Line breaks are escaped too, so that a value cannot imitate or hide another line.
    let escape = |captures: &Captures| captures[0].escape_unicode().to_string();
    lines
        .iter()
        .map(|line| INVISIBLE_CHARACTER.replace_all(line, escape))
        .collect::<Vec<_>>()
        .join("\n")
}
