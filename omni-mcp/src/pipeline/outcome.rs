//! The output of the pipeline.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    catalog::TOKEN_ARGUMENT,
    error::{Error, Result},
    procedure::{InputRequests, Output},
};

/// How one request for a call ended, unless it failed. Middleware gets it from [`Next::run`](crate::Next::run).
///
/// ```
/// use omni_mcp::{CallOutcome, prelude::*};
///
/// async fn log_effects(call: Call, next: Next) -> Result<CallOutcome> {
///     let outcome = next.run(call).await?;
///     if let CallOutcome::Completed(output) = &outcome {
///         eprintln!("the fn ran and returned {}", output.to_json());
///     }
///     Ok(outcome)
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CallOutcome {
    /// The fn ran in this request, and returned this.
    Completed(Output),
    /// The fn did not run. This is the recorded output of an earlier request with the same
    /// idempotency key or confirmation. For a recorded error, see [`Error::is_replayed`].
    Replayed(Output),
    /// The client must answer a form or another input request, and repeat the call.
    InputRequired(InputRequired),
    /// The client must repeat the call with a confirmation token.
    ConfirmationRequired(ConfirmationRequired),
    /// The fn runs in the background, and the client polls for its result.
    TaskStarted(TaskStarted),
}

/// The content of [`CallOutcome::InputRequired`].
#[derive(Clone, Debug)]
pub struct InputRequired {
    pub(crate) requests: InputRequests,
    pub(crate) request_state: String,
    /// Whether `requests` is the confirmation form, and not an input request of the fn.
    pub(crate) is_confirmation: bool,
}

/// The content of [`CallOutcome::ConfirmationRequired`].
#[derive(Clone, Debug)]
pub struct ConfirmationRequired {
    pub(crate) token: String,
    pub(super) kind: TokenKind,
    pub(crate) url: Option<String>,
    pub(super) message: String,
    pub(crate) expires_in: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TokenKind {
    /// Presenting the token is the confirmation.
    Relayed,
    /// The token only names a request on the approval page.
    Page { is_local: bool, is_repeated: bool },
}

/// The content of [`CallOutcome::TaskStarted`].
#[derive(Clone, Debug)]
pub struct TaskStarted {
    pub(crate) id: String,
}

impl CallOutcome {
    /// The output, for a surface that supports neither input requests nor tasks.
    pub(crate) fn into_output(self) -> Result<Output> {
        match self {
            Self::Completed(output) | Self::Replayed(output) => Ok(output),
            Self::ConfirmationRequired(confirmation) => Err(confirmation.to_error()),
            Self::InputRequired(_) | Self::TaskStarted(_) => Err(Error::conflict(
                "An MCP client started this call, and only an MCP client can continue it.",
            )),
        }
    }
}

impl ConfirmationRequired {
    /// The wire format, which is the same on every surface.
    pub(super) fn to_error(&self) -> Error {
        Error::new("confirmation_required", &self.message).details(self.to_details())
    }

    pub(super) fn to_details(&self) -> Value {
        let mut details =
            json!({ TOKEN_ARGUMENT: self.token, "expires_in": self.expires_in.as_secs() });
        if let Some(url) = &self.url {
            details["approval_url"] = url.as_str().into();
        }
        details
    }

    /// Whether a person decides on the approval page, so that the token alone confirms nothing.
    pub fn needs_approval_page(&self) -> bool {
        self.kind != TokenKind::Relayed
    }
}

impl TaskStarted {
    /// The id by which the client polls the task.
    pub fn id(&self) -> &str {
        &self.id
    }
}

pub(crate) fn build_cancelled_error() -> Error {
    Error::new("cancelled", "The call was cancelled.")
}

pub(super) fn build_in_progress_error() -> Error {
    Error::new("in_progress", "This call is already running. Repeat it shortly to get its outcome.")
}

pub(super) fn build_outcome_unknown_error(cause: &str) -> Error {
    let message =
        format!("{cause}, so it may or may not have taken effect. Check before you repeat it.");
    Error::new("outcome_unknown", message)
}
