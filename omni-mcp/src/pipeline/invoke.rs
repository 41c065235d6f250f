//! One run of the fn.

use std::pin::pin;

use serde_json::{Map, Value, json};

use super::{call::ValidatedCall, inject::Injected};
use crate::{
    error::{Error, Result},
    panic::catch_panic,
    procedure::{
        Approval, ApprovalRequirement, Ask, Capabilities, Ctx, Dependencies, InputRequests, Output,
        RequestedInput, Unanswered,
    },
};

/// The code of the error that MCP sends as -32021.
pub(crate) const MISSING_CAPABILITY: &str = "missing_capability";

pub(super) enum InvocationResult {
    /// The fn had no effect, so the call may be retried.
    NotStarted(Error),
    InputRequired(RequestedInput),
    /// With the digests of the earlier approvals that the fn still relies on.
    ApprovalRequired(ApprovalRequirement, Vec<String>),
    /// The fn may have had an effect outside its transactions.
    Failed(Error),
    Returned(Output),
}

pub(super) async fn invoke_fn(
    call: &ValidatedCall,
    ctx: &Ctx,
    injected: &mut Injected,
) -> InvocationResult {
    let run = match call.take_prepared() {
        Ok(run) => run,
        Err(error) => return InvocationResult::NotStarted(error),
    };
    let (values, mutable_values) =
        (std::mem::take(&mut injected.values), injected.transactions.lend_values());
    let dependencies =
        Dependencies::new(ctx.clone(), values, mutable_values.clone(), call.permit.clone());
    let result = catch_panic(pin!(async { run(dependencies).await })).await;
    if let Some(values) = &mutable_values {
        injected.transactions.restore_values(values);
    }
    let requirement = injected.approval.as_ref().and_then(Approval::take_requirement);
    match result {
        Ok(_) if requirement.is_some() => InvocationResult::Failed(
            "the fn returned `Ok` after an approval request returned `Unanswered`; propagate it with `?`"
                .into(),
        ),
        Ok(output) => InvocationResult::Returned(output),
        // A fn may ignore `Unanswered` and have an effect, so only returning that error restarts it.
        Err(error) if !Unanswered::is_cause_of(&error) => InvocationResult::Failed(error),
        Err(error) => match (injected.ask.as_ref().map(Ask::take_pending_requests), requirement) {
            (Some(Err(error)), _) => InvocationResult::NotStarted(error),
            (Some(Ok(input)), _) if !input.requests.is_empty() => {
                match check_capabilities(&input.requests, call.request.capabilities) {
                    Ok(()) => InvocationResult::InputRequired(input),
                    Err(error) => InvocationResult::NotStarted(error),
                }
            }
            (_, Some((requirement, used))) => InvocationResult::ApprovalRequired(requirement, used),
            (_, None) => InvocationResult::Failed(error),
        },
    }
}

fn check_capabilities(requests: &InputRequests, capabilities: Capabilities) -> Result<()> {
    let mut missing = Map::new();
    for (name, modes) in
        requests.values().filter_map(|request| request.find_missing_capability(capabilities))
    {
        if let (Value::Object(all_modes), Value::Object(modes)) =
            (missing.entry(name).or_insert(json!({})), modes)
        {
            all_modes.extend(modes);
        }
    }
    if missing.is_empty() { Ok(()) } else { Err(build_missing_capability_error(missing.into())) }
}

pub(super) fn build_missing_capability_error(required: Value) -> Error {
    let message = format!("This call needs an MCP client with these capabilities: {required}.");
    Error::new(MISSING_CAPABILITY, message)
        .details(Map::from_iter([("requiredCapabilities".to_owned(), required)]))
}
