//! The confirm stage: a call continues only with a stored record of a person's approval.

mod form;
mod text;

use std::{ops::ControlFlow, time::Duration};

use serde_json::json;

pub(crate) use self::form::CONFIRMATION_KEY;
use super::{
    CallOutcome, ConfirmationRequired, InputRequired, PageLocation, approval,
    call::ValidatedCall,
    clock::get_time_until,
    continuation::{self, ContinuationKind, INVALID_REQUEST_STATE},
    idempotency::{self, CallRecord, CallState, PendingCall},
    outcome::TokenKind,
    storage::Stored,
};
use crate::{
    auth::Surface,
    catalog::TOKEN_ARGUMENT,
    error::{Error, Result},
    procedure::{ApprovalLevel, ApprovalRequirement, ConfirmationMethod, RequestedInput},
};

/// A person needs longer than this to read a form, so a faster refusal came from the client itself.
const MIN_HUMAN_RESPONSE_TIME: Duration = Duration::from_secs(1);

/// `Continue(None)` is a call that has collected nothing.
type Checked = ControlFlow<CallOutcome, Option<Box<PendingCall>>>;

/// Continues with what the call has collected so far, or ends the round.
pub(super) async fn check_confirmation(call: &ValidatedCall) -> Result<Checked> {
    let request = &call.request;
    if let Some(stored) = &call.continuation {
        return Box::pin(resume_call(call, stored)).await;
    }
    if request.request_state.is_some() {
        return Err(Error::new(
            INVALID_REQUEST_STATE,
            "The requestState is unknown, has expired or belongs to another call. Start the call again.",
        ));
    }
    match request.procedure.get_confirm_requirement() {
        Some(requirement) => Box::pin(start_call(call, requirement)).await.map(ControlFlow::Break),
        None if request.input_responses.is_empty() => Ok(ControlFlow::Continue(None)),
        // Unrequested responses are accepted, since they prove no more than an argument does.
        None => Ok(ControlFlow::Continue(Some(Box::new(PendingCall {
            input_responses: request.input_responses.clone(),
            ..PendingCall::default()
        })))),
    }
}

async fn start_call(call: &ValidatedCall, requirement: ApprovalRequirement) -> Result<CallOutcome> {
    // Requesting a confirmation for a key that has run would claim that nothing has run.
    match idempotency::load_state_by_key(call).await? {
        Some(state) => state.into_outcome()?.replay(),
        None => request_approval(call, PendingCall::default(), requirement).await,
    }
}

async fn resume_call(call: &ValidatedCall, stored: &Stored<CallRecord>) -> Result<Checked> {
    let request = &call.request;
    let mut pending = match stored.record.state.clone() {
        CallState::Pending(pending) | CallState::Approved(pending) => pending,
        state => return state.into_outcome()?.replay().map(ControlFlow::Break),
    };
    let unconfirmed =
        || request.procedure.get_confirm_requirement().filter(|_| pending.confirmation.is_none());
    let requirement = pending.requirement.clone().or_else(unconfirmed);
    match (requirement, &stored.record.approval, &request.request_state) {
        // The token of a page request only names it. The decision changes the record's state.
        (Some(requirement), Some(details), _) => {
            let confirmation = build_page_confirmation(call, details, &requirement, true)?;
            return Ok(ControlFlow::Break(CallOutcome::ConfirmationRequired(confirmation)));
        }
        (Some(_), None, None) => pending.grant_approval(ConfirmationMethod::Token),
        (Some(requirement), None, Some(request_state)) => {
            match form::parse_response(&request.input_responses) {
                Some(true) => pending.grant_approval(ConfirmationMethod::Elicitation),
                Some(false) => {
                    let error = build_declined_error(call, pending, requirement);
                    return idempotency::reject_pending_call(call, stored, error)
                        .await
                        .map(ControlFlow::Break);
                }
                None => {
                    return Ok(ControlFlow::Break(CallOutcome::InputRequired(InputRequired {
                        requests: form::build_form(&describe_call(call, &requirement)),
                        request_state: request_state.clone(),
                        is_confirmation: true,
                    })));
                }
            }
        }
        (None, ..) => {
            let responses = request.input_responses.iter();
            let requested = responses.filter(|(key, _)| pending.requested_keys.contains(key));
            pending.input_responses.extend(requested.map(|(key, it)| (key.clone(), it.clone())));
        }
    }
    if let Some(method) = pending.confirmation {
        call.ctx.set_confirmation(method, pending.approver.clone());
    }
    Ok(ControlFlow::Continue(Some(Box::new(pending))))
}

/// Ends the round with a form, a token or a request on the approval page.
pub(super) async fn request_approval(
    call: &ValidatedCall,
    mut pending: PendingCall,
    requirement: ApprovalRequirement,
) -> Result<CallOutcome> {
    let (request, name) = (&call.request, call.request.procedure.name());
    if request.parent.is_some() {
        return Err(Error::new(
            "confirmation_unavailable",
            format!(
                "{name} did not run: it needs approval, which a nested call cannot get. Call it directly."
            ),
        ));
    }
    pending.requested_keys.clear();
    // The `confirm` option needs no entry, which keeps its records in the format of version 1.
    pending.requirement = requirement.preview.is_some().then(|| requirement.clone());
    let is_cli = request.caller.info.surface() == Surface::Cli;
    let can_relay = requirement.level == ApprovalLevel::Confirmation
        && request.can_relay_token(&call.pipeline.options);
    let prefers_token = if is_cli { request.is_preconfirmed } else { can_relay };
    let confirmation = if matches!(requirement.level, ApprovalLevel::Review { .. }) {
        request_on_page(call, pending, &requirement).await?
    } else if request.capabilities.form && !prefers_token {
        let message =
            format_token_warning(call).unwrap_or_default() + &describe_call(call, &requirement);
        let input =
            RequestedInput { requests: form::build_form(&message), ..RequestedInput::default() };
        let input = continuation::request_input(call, pending, input).await?;
        return Ok(CallOutcome::InputRequired(InputRequired { is_confirmation: true, ..input }));
    } else if can_relay {
        issue_token(call, pending, &requirement).await?
    } else if is_cli {
        let message =
            format!("Nothing ran. A person must confirm {name} in a terminal, without --yes.");
        return Err(Error::new("confirmation_unavailable", message));
    } else {
        request_on_page(call, pending, &requirement).await?
    };
    Ok(CallOutcome::ConfirmationRequired(confirmation))
}

async fn issue_token(
    call: &ValidatedCall,
    pending: PendingCall,
    requirement: &ApprovalRequirement,
) -> Result<ConfirmationRequired> {
    let token = continuation::create_record(call, ContinuationKind::Token, pending).await?;
    let expires_in = call.pipeline.limits.confirmation_ttl;
    let message = format!(
        "{}Show the user the following, and ask whether to go ahead.\n\n{}\n\n\
         Only if they agree, repeat the call with the same arguments and \"{TOKEN_ARGUMENT}\": \"{token}\". \
         The token is good for one run of exactly this call, within {}.",
        format_status(call),
        describe_call(call, requirement),
        format_expiry(expires_in),
    );
    Ok(ConfirmationRequired { token, kind: TokenKind::Relayed, url: None, message, expires_in })
}

async fn request_on_page(
    call: &ValidatedCall,
    pending: PendingCall,
    requirement: &ApprovalRequirement,
) -> Result<ConfirmationRequired> {
    let details = approval::create_request(call, pending, requirement).await?;
    build_page_confirmation(call, &details, requirement, false)
}

fn build_page_confirmation(
    call: &ValidatedCall,
    details: &approval::ApprovalDetails,
    requirement: &ApprovalRequirement,
    is_repeated: bool,
) -> Result<ConfirmationRequired> {
    let location = approval::locate_page(call, &details.to_kind(), &details.id)?;
    let kind = TokenKind::Page { is_local: location == PageLocation::Local, is_repeated };
    let (token, url) = (details.id.clone(), location.into_url());
    let remaining = get_time_until(details.expires_ms).unwrap_or_default();
    let expires_in = Duration::from_secs(remaining.as_millis().div_ceil(1000).try_into()?);
    let approver = match &requirement.level {
        ApprovalLevel::Review { scopes } if scopes.is_empty() => "Another user".to_owned(),
        ApprovalLevel::Review { scopes } => {
            format!("Another user with the scopes {}", scopes.join(", "))
        }
        _ => "The user".to_owned(),
    };
    let address = url.as_ref().map_or("on the approval page".to_owned(), |url| format!("at {url}"));
    let message = format!(
        "{}{approver} must approve this call {address} within {}. You cannot approve it.\n\n{}\n\n\
         Tell the user, then repeat the call with the same arguments and \"{TOKEN_ARGUMENT}\": \"{token}\". \
         That call waits for the decision and returns the outcome.",
        format_status(call),
        format_expiry(expires_in),
        describe_call(call, requirement),
    );
    Ok(ConfirmationRequired { token, kind, url, message, expires_in })
}

/// Some clients declare forms and decline them unseen, so the user is offered the page instead.
async fn build_declined_error(
    call: &ValidatedCall,
    pending: PendingCall,
    requirement: ApprovalRequirement,
) -> Error {
    let remaining = get_time_until(pending.expires_ms).unwrap_or_default();
    let response_time = call.pipeline.limits.confirmation_ttl.saturating_sub(remaining);
    if response_time >= MIN_HUMAN_RESPONSE_TIME || !call.request.can_open_browser {
        return approval::build_declined_error("The user", None);
    }
    let message = "Nothing ran. The client declined the confirmation form within a second, \
        so the user has probably not seen it.";
    let Ok(offer) = request_on_page(call, pending, &requirement).await else {
        return Error::new("confirmation_declined", message);
    };
    let address = offer.url.as_ref().map_or_default(|url| format!(" at {url}"));
    let message = format!(
        "{message} If they still want this call, repeat it with the same arguments and \
         \"{TOKEN_ARGUMENT}\": {}, and they decide on the approval page{address}.",
        json!(offer.token),
    );
    Error::new("confirmation_declined", message).details(offer.to_details())
}

fn describe_call(call: &ValidatedCall, requirement: &ApprovalRequirement) -> String {
    let request = &call.request;
    let arguments = request.procedure.input().mask_secrets(&request.arguments);
    text::describe_call(&request.procedure, requirement.preview.as_ref(), &arguments)
}

pub(crate) fn format_expiry(expires_in: Duration) -> String {
    humantime::format_duration(expires_in).to_string().replace("day", " day")
}

fn format_status(call: &ValidatedCall) -> String {
    format_token_warning(call).unwrap_or_else(|| "Nothing has run. ".to_owned())
}

/// Without its record, the server cannot know whether a token was ever used.
fn format_token_warning(call: &ValidatedCall) -> Option<String> {
    (call.continuation.is_none() && call.request.confirmation_token.is_some()).then(|| {
        format!(
            "The {TOKEN_ARGUMENT} is unknown, has expired or belongs to another call. If it was \
             used before, that call may have run, so check first. This is a new request. "
        )
    })
}
