//! The providers stage: creates the values that one run of a fn borrows.

use std::{any::TypeId, pin::pin};

use super::{call::ValidatedCall, idempotency::PendingCall, transaction::Transactions};
use crate::{
    auth::User,
    error::Result,
    panic::catch_panic,
    procedure::{Approval, Ask, Ctx, TypeMap},
};

/// The values that exist for this run only. Shared state needs no copy.
#[derive(Default)]
pub(super) struct Injected {
    pub values: TypeMap,
    pub ask: Option<Ask>,
    pub approval: Option<Approval>,
    pub transactions: Transactions,
}

/// `ctx` is the call's own, or that of its task.
pub(super) async fn inject_dependencies(
    call: &ValidatedCall,
    ctx: &Ctx,
    pending: Option<&PendingCall>,
) -> Result<Injected> {
    catch_panic(pin!(create_values(call, ctx, pending))).await
}

async fn create_values(
    call: &ValidatedCall,
    ctx: &Ctx,
    pending: Option<&PendingCall>,
) -> Result<Injected> {
    let (procedure, mut injected) = (&call.request.procedure, Injected::default());
    for dependency in procedure.dependencies() {
        if dependency.id == TypeId::of::<Ctx>() {
            injected.values.insert(ctx.clone());
        } else if dependency.id == TypeId::of::<User>() {
            injected.values.insert(ctx.caller().user.clone());
        } else if dependency.id == TypeId::of::<Ask>() {
            let (responses, digests) = pending
                .map_or_default(|it| (it.input_responses.clone(), it.request_digests.clone()));
            let ask = Ask::new(call.request.capabilities, responses, digests);
            injected.values.insert(injected.ask.insert(ask).clone());
        } else if dependency.id == TypeId::of::<Approval>() {
            let approval = Approval::new(pending.map_or_default(|it| it.approved_digests.clone()));
            injected.values.insert(injected.approval.insert(approval).clone());
        } else {
            ctx.run_provider(dependency, &mut injected.values).await?;
        }
    }
    // Last, so that no other provider waits for a connection that this call already holds.
    if let dependencies @ [_, ..] = procedure.mutable_dependencies() {
        let providers = &call.pipeline.hooks.transaction_providers;
        injected.transactions =
            Box::pin(Transactions::begin_all(providers, dependencies, ctx)).await?;
    }
    Ok(injected)
}
