//! The record that connects one round of a call to the next.

use super::{
    CallRequest, InputRequired, Pipeline, approval, arguments,
    call::ValidatedCall,
    idempotency::{CallRecord, CallState, PendingCall},
    storage::{RecordKey, Stored, is_record_id},
    validate,
};
use crate::{
    catalog::TOKEN_ARGUMENT, error::Result, procedure::RequestedInput, store::generate_random_id,
};

/// The code of the error that MCP sends as -32602.
pub(crate) const INVALID_REQUEST_STATE: &str = "invalid_request_state";

/// Each kind has its own keys, so that the `requestState` of a form is never accepted as a token.
#[derive(Clone, Copy)]
pub(super) enum ContinuationKind {
    Token,
    RequestState,
}

impl ContinuationKind {
    fn build_key(self, pipeline: &Pipeline, request: &CallRequest, id: &str) -> RecordKey {
        let prefix = match self {
            Self::Token => "token",
            Self::RequestState => "state",
        };
        let name = [prefix, &request.procedure.id, id].join("/");
        pipeline.storage.build_key(request.caller.to_owner_key(), name)
    }
}

/// Removes the token from the arguments, and loads the record that it or the `requestState` names,
/// if that record is for the same caller, procedure and arguments.
pub(super) async fn load_record(
    pipeline: &Pipeline,
    request: &mut CallRequest,
) -> Result<Option<Box<Stored<CallRecord>>>> {
    if request.procedure.may_need_confirmation()
        && let Some(token) = arguments::take_string(&mut request.arguments, TOKEN_ARGUMENT)
    {
        request.validation = None;
        // Models fill an optional string with "" when they mean to leave it out.
        request.confirmation_token =
            request.confirmation_token.take().or(token.filter(|it| !it.is_empty()));
    }
    if request.parent.is_some()
        || (request.request_state.is_none() && request.confirmation_token.is_none())
    {
        return Ok(None);
    }
    // Boxed, like the other rare paths, to keep the future of a plain call small.
    let stored = Box::pin(find_record(pipeline, request)).await?;
    Ok(stored.filter(|stored| has_same_arguments(request, &stored.record)).map(Box::new))
}

async fn find_record(
    pipeline: &Pipeline,
    request: &CallRequest,
) -> Result<Option<Stored<CallRecord>>> {
    match (&request.request_state, &request.confirmation_token) {
        (Some(id), _) if is_record_id(id) => {
            ContinuationKind::RequestState.build_key(pipeline, request, id).load_record().await
        }
        (None, Some(id)) if approval::is_request_id(id) => {
            approval::load_for_requester(pipeline, request, id).await
        }
        (None, Some(id)) if is_record_id(id) => {
            let key = ContinuationKind::Token.build_key(pipeline, request, id);
            let stored = key.load_record::<CallRecord>().await?;
            // A token from another surface still replays here, but confirms nothing.
            let can_relay = request.can_relay_token(&pipeline.options);
            Ok(stored.filter(|stored| can_relay || stored.record.state.as_pending().is_none()))
        }
        _ => Ok(None),
    }
}

/// The digest is that of the repaired arguments, so that `"5"` matches `5`.
fn has_same_arguments(request: &CallRequest, record: &CallRecord) -> bool {
    let repaired = validate::repair_and_decode(request).map(|(_, repaired)| repaired);
    repaired.is_ok_and(|repaired| arguments::compute_digest(&repaired) == record.digest)
}

/// Ends this round with input requests, and stores `pending` for the next one.
pub(super) async fn request_input(
    call: &ValidatedCall,
    mut pending: PendingCall,
    input: RequestedInput,
) -> Result<InputRequired> {
    let RequestedInput { requests, digests } = input;
    pending.input_responses.retain(|key, _| !requests.contains_key(key));
    pending.requested_keys = requests.keys().cloned().collect();
    pending.request_digests.extend(digests);
    let request_state = create_record(call, ContinuationKind::RequestState, pending).await?;
    Ok(InputRequired { requests, request_state, is_confirmation: false })
}

/// Returns the id with which the client continues the call.
pub(super) async fn create_record(
    call: &ValidatedCall,
    kind: ContinuationKind,
    mut pending: PendingCall,
) -> Result<String> {
    let (id, ttl) = (generate_random_id(), call.pipeline.limits.confirmation_ttl);
    pending.start_round(ttl)?;
    let record = CallRecord::new(call.digest(), CallState::Pending(pending));
    kind.build_key(&call.pipeline, &call.request, &id).create_record(&record, ttl).await?;
    Ok(id)
}
