//! The order of the stages. No stage calls an earlier one.
//!
//! ```text
//! authenticate → look up → authorize → rate limit → validate → middleware → confirm → claim → providers → the fn → commit
//!              ← record the outcome ← middleware returns ←
//! ```
//!
//! The surface runs the first two, since their failures are protocol errors on some transports.

use std::{ops::ControlFlow, pin::pin, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{
    Call, CallOutcome, CallRequest, Next, Pipeline,
    audit::Audit,
    authorize,
    call::ValidatedCall,
    commit, confirmation, continuation,
    idempotency::{self, Claims, PendingCall},
    inject,
    invoke::{self, InvocationResult},
    rate_limit,
    task::{self, TaskStart},
    timeout::{self, SpawnOnDrop},
    validate,
};
use crate::{error::Result, panic::catch_panic, procedure::Ctx, sync::lock};

/// Runs one request through the stages, and audits it. The error is masked.
pub(super) async fn run_round(
    pipeline: &Arc<Pipeline>,
    mut request: Box<CallRequest>,
) -> Result<CallOutcome> {
    let sink = std::mem::take(&mut request.notification_sink);
    let depth = request.parent.as_ref().map_or(0, |parent| parent.depth() + 1);
    let ctx = Ctx::new(pipeline.state.clone(), request.caller.clone(), sink, depth);
    let audit = Audit::start(pipeline, &request, &ctx);
    // Pinned here, since each wrapper that took the future by value would copy it.
    let stages = pin!(run_outer_stages(pipeline, request, &ctx));
    let result = catch_panic(stages).instrument(audit.span()).await;
    let result = result.map_err(|error| pipeline.mask_error(error, Some(&ctx)));
    audit.finish(&result);
    result
}

async fn run_outer_stages(
    pipeline: &Arc<Pipeline>,
    mut request: Box<CallRequest>,
    ctx: &Ctx,
) -> Result<CallOutcome> {
    authorize::check_access(&request.procedure, &request.caller.user)?;
    let continuation = continuation::load_record(pipeline, &mut request).await?;
    // A call counts once, however many rounds it takes. A replay counts again.
    if continuation.as_ref().is_none_or(|stored| stored.record.state.as_pending().is_none()) {
        rate_limit::check_call(pipeline, &request.procedure, &request.caller).await?;
    }
    let prepared = validate::decode_arguments(&mut request)?;
    let permit = match request.parent.as_ref().and_then(Ctx::get_permit) {
        Some(parent_permit) => parent_permit,
        None => pipeline.limiter.acquire_call_permit(&request.caller)?,
    };
    let call =
        ValidatedCall::new(pipeline.clone(), request, ctx.clone(), continuation, permit, prepared);
    timeout::supervise_call(&call, || run_middleware_and_record(call.clone())).await
}

async fn run_middleware_and_record(call: Arc<ValidatedCall>) -> Result<CallOutcome> {
    let mut claims = Claims::default();
    let result = if call.pipeline.hooks.middleware.is_empty() {
        catch_panic(pin!(run_inner_stages(&call, &mut claims))).await
    } else {
        let chain = Next::new(start_inner_stages).run(Call(call.clone()));
        let result = catch_panic(pin!(chain)).await;
        claims = lock(&call.claims).take().unwrap_or_default();
        result
    };
    claims.record_outcome(&call, result.map_err(|error| call.mask_error(error))).await
}

/// Middleware may drop the returned future. A call that must complete then continues in the
/// background, and records its own outcome, as nobody receives its claims.
fn start_inner_stages(call: Arc<ValidatedCall>) -> BoxFuture<'static, Result<CallOutcome>> {
    let must_complete = timeout::must_complete(&call);
    let stages = async move {
        let mut claims = Claims::default();
        let result = catch_panic(pin!(run_inner_stages(&call, &mut claims))).await;
        let result = result.map_err(|error| call.mask_error(error));
        if let Some(returned_claims) = &mut *lock(&call.claims) {
            *returned_claims = claims;
            return result;
        }
        claims.record_outcome(&call, result).await
    };
    if must_complete { SpawnOnDrop::new(stages).boxed() } else { stages.boxed() }
}

async fn run_inner_stages(call: &Arc<ValidatedCall>, claims: &mut Claims) -> Result<CallOutcome> {
    task::check_capability(&call.request)?;
    let pending = match confirmation::check_confirmation(call).await? {
        ControlFlow::Continue(pending) => pending,
        ControlFlow::Break(outcome) => return Ok(outcome),
    };
    // An atomic call takes its claims inside its transaction, so that a crash releases them.
    let is_atomic = call.request.procedure.meta().atomic;
    if !is_atomic && let Some(recorded) = idempotency::claim_call(call, claims, None).await? {
        return recorded.replay();
    }
    if call.request.runs_as_task() {
        return Box::pin(start_task(call, claims, *pending.unwrap_or_default())).await;
    }
    let mut injected = {
        let injection = pin!(inject::inject_dependencies(call, &call.ctx, pending.as_deref()));
        timeout::stop_cancelled_read(call, injection).await??
    };
    if is_atomic {
        let providers = &call.pipeline.hooks.transaction_providers;
        let transaction = injected.transactions.get_store_transaction(providers);
        if let Some(recorded) = idempotency::claim_call(call, claims, transaction).await? {
            return recorded.replay();
        }
    }
    let invocation = {
        let invocation = pin!(invoke::invoke_fn(call, &call.ctx, &mut injected));
        timeout::stop_cancelled_read(call, invocation).await?
    };
    if let InvocationResult::Returned(output) = invocation {
        claims.spend_all();
        return commit::commit_call(call, injected.transactions, claims, output).await;
    }
    // The rollback comes first, since the store may need the transaction's connection.
    drop(injected);
    Box::pin(end_round(call, claims, *pending.unwrap_or_default(), invocation)).await
}

async fn start_task(
    call: &Arc<ValidatedCall>,
    claims: &mut Claims,
    pending: PendingCall,
) -> Result<CallOutcome> {
    match task::start_task(call, &pending).await? {
        TaskStart::Started(task) => {
            claims.spend_all();
            Ok(CallOutcome::TaskStarted(task))
        }
        TaskStart::NotStarted(invocation) => end_round(call, claims, pending, invocation).await,
    }
}

/// Ends a round whose fn has nothing to commit.
async fn end_round(
    call: &ValidatedCall,
    claims: &mut Claims,
    mut pending: PendingCall,
    invocation: InvocationResult,
) -> Result<CallOutcome> {
    let outcome = match invocation {
        InvocationResult::InputRequired(input) => {
            CallOutcome::InputRequired(continuation::request_input(call, pending, input).await?)
        }
        InvocationResult::ApprovalRequired(requirement, used_digests) => {
            pending.approved_digests = used_digests;
            confirmation::request_approval(call, pending, requirement).await?
        }
        InvocationResult::Failed(error) if !error.is_retryable() => {
            claims.spend_all();
            return Err(error);
        }
        InvocationResult::Failed(error) | InvocationResult::NotStarted(error) => return Err(error),
        InvocationResult::Returned(_) => unreachable!("the commit stage takes an output"),
    };
    claims.spend_continuation();
    Ok(outcome)
}
