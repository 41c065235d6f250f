//! Requests that a person decides on the approval page, as the requester's call sees them.

mod audience;
mod details;
pub(super) mod index;
mod page;
mod types;

use std::time::Duration;

use tracing::Instrument;

pub(crate) use self::page::{ApprovalPage, PageLocation};
pub use self::types::{ApprovalKind, ApprovalRequest, ApprovalStatus, Decision};
pub(super) use self::{
    audience::{Audience, format_user_key},
    details::{ApprovalDetails, StoredDecision},
};
use self::{details::StoredCaller, index::IndexEntry};
use super::{
    CallRequest, Pipeline, audit,
    call::ValidatedCall,
    clock::get_unix_ms,
    idempotency::{CallRecord, CallState, PendingCall},
    storage::Stored,
};
use crate::{
    auth::User,
    error::{Error, Result},
    panic::catch_panic,
    procedure::{ApprovalLevel, ApprovalRequirement},
    spawn::spawn_task,
};

/// How long a waiting requester leaves an approved review to the process that decided it.
const REVIEW_START_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn is_request_id(id: &str) -> bool {
    Audience::from_id(id).is_some()
}

pub(super) fn locate_page(
    call: &ValidatedCall,
    kind: &ApprovalKind,
    id: &str,
) -> Result<PageLocation> {
    let (caller, is_review) = (&call.request.caller, *kind != ApprovalKind::Confirmation);
    if is_review && caller.user.is_anonymous() {
        let name = call.request.procedure.name();
        return Err(Error::new(
            "confirmation_unavailable",
            format!(
                "Nothing ran. A second person must review {name}, which needs a signed-in caller."
            ),
        ));
    }
    let location = match &call.pipeline.approval_page {
        Some(page) => match page.locate(caller, kind, id) {
            // An application with a listener may have its own UI, which needs no sign-in of ours.
            Err(_) if is_review && !call.pipeline.hooks.approval_listeners.is_empty() => {
                PageLocation::Remote(None)
            }
            location => location?,
        },
        None => PageLocation::Local,
    };
    // The user of this machine is the requester, who may not review.
    Ok(if is_review { PageLocation::Remote(location.into_url()) } else { location })
}

pub(super) async fn create_request(
    call: &ValidatedCall,
    mut pending: PendingCall,
    requirement: &ApprovalRequirement,
) -> Result<ApprovalDetails> {
    let (pipeline, request) = (&call.pipeline, &call.request);
    let (audience, ttl, reviewer_scopes) = match &requirement.level {
        ApprovalLevel::Review { scopes } => {
            pending.arguments = Some(request.arguments.clone());
            pending.idempotency_key = request.get_idempotency_key().map(Into::into);
            (Audience::Reviewers, pipeline.limits.review_ttl, Some(scopes.clone()))
        }
        _ => (Audience::Requester, pipeline.limits.confirmation_ttl, None),
    };
    pending.start_round(ttl)?;
    let meta = request.procedure.meta();
    let mut details = ApprovalDetails {
        id: audience.generate_id(),
        procedure: meta.name.clone(),
        title: meta.title.clone(),
        danger: meta.danger,
        requester: StoredCaller::new(&request.caller),
        reviewer_scopes,
        masked_arguments: request.procedure.input().mask_secrets(&request.arguments).into_owned(),
        preview: requirement.preview.clone(),
        url: None,
        expires_ms: pending.expires_ms,
        decision: None,
    };
    details.url = locate_page(call, &details.to_kind(), &details.id)?.into_url();

    let (storage, user) = (&pipeline.storage, &request.caller.user);
    let entry = IndexEntry {
        id: details.id.clone(),
        requester_key: details.requester.owner_key.clone(),
        expires_ms: details.expires_ms,
    };
    index::add_entry(&audience.build_index_key(storage, user), entry).await?;
    let mut record = CallRecord::new(call.digest(), CallState::Pending(pending));
    record.approval = Some(Box::new(details.clone()));
    audience.build_record_key(storage, user, &details.id).create_record(&record, ttl).await?;
    audit::log_approval_request(
        &call.ctx,
        &details.id,
        &details.procedure,
        audience == Audience::Reviewers,
    );
    if audience == Audience::Reviewers {
        notify_listeners(call, &details);
    }
    Ok(details)
}

/// A listener's failure is only logged: the request exists, and reviewers can still list it.
fn notify_listeners(call: &ValidatedCall, details: &ApprovalDetails) {
    for index in 0..call.pipeline.hooks.approval_listeners.len() {
        // The permit makes a shutdown wait for the listener.
        let (pipeline, permit) = (call.pipeline.clone(), call.permit.clone());
        let request = details.clone().into_request();
        let notify = async move {
            let (id, listener) = (request.id.clone(), &pipeline.hooks.approval_listeners[index]);
            let notification = catch_panic(async { listener(request).await });
            let result = tokio::time::timeout(pipeline.limits.timeout, notification).await;
            if let Err(error) = result.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                tracing::error!(
                    approval = id,
                    error = error.to_string(),
                    "an approval listener failed"
                );
            }
            drop(permit);
        };
        spawn_task(notify.in_current_span());
    }
}

/// The record of `id`, if `user` is in its audience. It may belong to another requester.
pub(super) async fn load_record(
    pipeline: &Pipeline,
    user: &User,
    id: &str,
) -> Result<Option<Stored<CallRecord>>> {
    let Some(audience) = Audience::from_id(id) else { return Ok(None) };
    audience.build_record_key(&pipeline.storage, user, id).load_record().await
}

pub(super) async fn load_for_requester(
    pipeline: &Pipeline,
    request: &CallRequest,
    id: &str,
) -> Result<Option<Stored<CallRecord>>> {
    let is_own = |details: &ApprovalDetails| {
        details.procedure == request.procedure.name()
            && details.requester.owner_key == request.caller.to_owner_key()
    };
    let stored = load_record(pipeline, &request.caller.user, id).await?;
    Ok(stored.filter(|stored| stored.record.approval.as_deref().is_some_and(is_own)))
}

/// Whether repeating the call now would only get `confirmation_required` or `in_progress`.
pub(super) async fn is_awaiting_outcome(pipeline: &Pipeline, user: &User, id: &str) -> bool {
    let record = match load_record(pipeline, user, id).await {
        Ok(Some(stored)) => stored.record,
        // An expired request ends in the same response as a wait that is over. Another round
        // would open a new request, for a person who has evidently left.
        Ok(None) | Err(_) => return true,
    };
    match (record.state, record.approval.and_then(|details| details.decision)) {
        (CallState::Approved(_), Some(decision)) => {
            let elapsed = Duration::from_millis(get_unix_ms().saturating_sub(decision.decided_ms));
            Audience::from_id(id) == Some(Audience::Reviewers) && elapsed < REVIEW_START_TIMEOUT
        }
        (state, _) => !matches!(state, CallState::Done(_)),
    }
}

pub(super) fn describe_local_page(pipeline: &Pipeline, is_open: bool) -> String {
    let status = if is_open {
        "The approval page was opened in the user's browser. If they do not see it,"
    } else {
        "No browser could be opened, so"
    };
    format!(" {status} tell the user to run `{} approvals` in a terminal.", pipeline.name())
}

pub(super) fn build_declined_error(person: &str, reason: Option<&str>) -> Error {
    let mut message =
        format!("{person} did not agree, so nothing ran. Do not try again unless the user asks.");
    if let Some(reason) = reason {
        message = format!("{message} Their reason: {}", serde_json::Value::from(reason));
    }
    Error::new("confirmation_declined", message)
}
