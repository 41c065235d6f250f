//! The claim stage: a call runs at most once per confirmation and per idempotency key.

mod record;
mod state_machine;

use std::future::ready;

use futures_util::future::Either;

pub(crate) use self::record::StoredOutcome;
use self::state_machine::{Acquisition, Claim, ClaimUpdate};
pub(super) use self::{
    record::{CallRecord, CallState, PendingCall},
    state_machine::{WRITE_RETRIES, write_approval, write_rejection},
};
use super::{
    CallOutcome,
    call::ValidatedCall,
    storage::{RecordKey, Stored},
};
use crate::{
    digest::hash_text,
    error::{Error, Result},
    spawn::spawn_task,
    store::StoreTransaction,
};

pub(crate) const MAX_KEY_BYTES: usize = 255;

/// The claims that one request holds. A spent claim records the outcome; any other is released.
#[derive(Default)]
pub(super) struct Claims(Vec<HeldClaim>);

struct HeldClaim {
    claim: Claim,
    is_continuation: bool,
    is_spent: bool,
}

/// Claims the request's continuation and idempotency key, in `transaction` if there is one. Returns
/// the recorded outcome instead, if an earlier request has used either.
pub(super) async fn claim_call(
    call: &ValidatedCall,
    claims: &mut Claims,
    transaction: Option<&mut dyn StoreTransaction>,
) -> Result<Option<StoredOutcome>> {
    if !call.needs_claim() {
        return Ok(None);
    }
    // Boxed, like the other rare paths, to keep the future of a plain call small.
    Box::pin(claim_records(call, claims, transaction)).await
}

async fn claim_records(
    call: &ValidatedCall,
    claims: &mut Claims,
    mut transaction: Option<&mut dyn StoreTransaction>,
) -> Result<Option<StoredOutcome>> {
    let continuation =
        call.continuation.as_deref().map(|stored| (stored.key.clone(), Some(stored)));
    let key = find_record_key(call, transaction.as_deref_mut()).await?.map(|key| (key, None));
    for (key, previous) in continuation.into_iter().chain(key) {
        let claim =
            Claim::new(key, call.digest(), previous.cloned(), call.pipeline.limits.outcome_ttl);
        match acquire_claim(call, claim, transaction.as_deref_mut()).await? {
            Ok(claim) => {
                claims.0.push(HeldClaim {
                    claim,
                    is_continuation: previous.is_some(),
                    is_spent: false,
                });
            }
            Err(outcome) => {
                claims.spend_continuation();
                return Ok(Some(outcome));
            }
        }
    }
    Ok(None)
}

/// Returns the recorded outcome instead of the claim, if there is one.
async fn acquire_claim(
    call: &ValidatedCall,
    mut claim: Claim,
    transaction: Option<&mut (dyn StoreTransaction + '_)>,
) -> Result<Result<Claim, StoredOutcome>> {
    let acquisition = match transaction {
        Some(transaction) => claim.acquire_in_transaction(transaction).await,
        None => claim.acquire(call.timeout()).await,
    };
    match acquisition {
        Ok(Acquisition::Acquired) => Ok(Ok(claim)),
        Ok(Acquisition::Completed(outcome)) => Ok(Err(outcome)),
        Ok(Acquisition::Rejected(error)) => Err(error),
        Err(error) => {
            if let Some(permit) = call.pipeline.limiter.acquire_rollback_permit() {
                spawn_retries(claim.release(), permit);
            }
            Err(error)
        }
    }
}

/// The state of the call that first used this request's idempotency key.
pub(super) async fn load_state_by_key(call: &ValidatedCall) -> Result<Option<CallState>> {
    let Some(key) = find_record_key(call, None).await? else { return Ok(None) };
    let stored = key.load_record::<CallRecord>().await?;
    stored.map(|stored| stored.record.into_state_for(call.digest())).transpose()
}

/// Ends a pending call with `error`, so that a later confirmation of it runs nothing. Only the
/// request that wins the claim evaluates `error`.
pub(super) async fn reject_pending_call(
    call: &ValidatedCall,
    stored: &Stored<CallRecord>,
    error: impl Future<Output = Error>,
) -> Result<CallOutcome> {
    let outcome_ttl = call.pipeline.limits.outcome_ttl;
    let claim = Claim::new(stored.key.clone(), call.digest(), Some(stored.clone()), outcome_ttl);
    match acquire_claim(call, claim, None).await? {
        Ok(claim) => {
            let claims = Claims(vec![HeldClaim { claim, is_continuation: true, is_spent: true }]);
            claims.record_outcome(call, Err(error.await)).await
        }
        Err(outcome) => outcome.replay(),
    }
}

async fn find_record_key(
    call: &ValidatedCall,
    transaction: Option<&mut (dyn StoreTransaction + '_)>,
) -> Result<Option<RecordKey>> {
    let request = &call.request;
    let Some(key) = request.get_idempotency_key() else { return Ok(None) };
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(Error::invalid_input(format!(
            "The idempotency key has {} bytes, expected 1 to {MAX_KEY_BYTES}.",
            key.len()
        )));
    }
    let build_key = |key: &str| {
        let name = format!("key/{}/{}", request.procedure.id, hash_text(key));
        call.pipeline.storage.build_key(request.caller.to_owner_key(), name)
    };
    // Release 0.1 stored the record of a quoted header under the text with its quotes.
    if let Some(header) = request.get_idempotency_header().filter(|header| *header != key) {
        let quoted_key = build_key(&header);
        if quoted_key.has_record(transaction).await? {
            return Ok(Some(quoted_key));
        }
    }
    Ok(Some(build_key(&key)))
}

impl Claims {
    /// For a round that ends in another continuation, which takes over what this one collected.
    pub fn spend_continuation(&mut self) {
        self.0.iter_mut().for_each(|held| held.is_spent = held.is_continuation);
    }

    /// For a call whose fn may have had an effect.
    pub fn spend_all(&mut self) {
        self.0.iter_mut().for_each(|held| held.is_spent = true);
    }

    pub async fn write_in_transaction(
        &mut self,
        transaction: &mut dyn StoreTransaction,
        outcome: &StoredOutcome,
    ) -> Result<()> {
        for held in &mut self.0 {
            held.claim.write_in_transaction(transaction, outcome.clone()).await?;
        }
        Ok(())
    }

    pub fn mark_committed(&mut self) {
        self.0.iter_mut().for_each(|held| held.claim.mark_committed());
    }

    /// Returns the response, which is `result` unless the record turns out to hold another outcome.
    pub fn record_outcome(
        self,
        call: &ValidatedCall,
        result: Result<CallOutcome>,
    ) -> impl Future<Output = Result<CallOutcome>> {
        if self.0.is_empty() {
            Either::Left(ready(result))
        } else {
            Either::Right(Box::pin(self.write_records(call, result)))
        }
    }

    async fn write_records(
        self,
        call: &ValidatedCall,
        mut result: Result<CallOutcome>,
    ) -> Result<CallOutcome> {
        for HeldClaim { claim, is_spent, .. } in self.0.into_iter().rev() {
            let is_retryable = result.as_ref().is_err_and(Error::is_retryable);
            let update = if claim.is_committed() || (is_spent && !is_retryable) {
                claim.finish(StoredOutcome::new(&result))
            } else {
                claim.release()
            };
            match update.write_once().await {
                Ok(None) => {}
                Ok(Some(recorded)) => result = recorded.replay(),
                Err(error) if update.is_claim_unwritten() => result = Err(error.mark_retryable()),
                // The permit makes a shutdown wait for the outcome, or else report it as lost.
                Err(_) => spawn_retries(update, call.permit.clone()),
            }
        }
        result
    }
}

fn spawn_retries(update: ClaimUpdate, permit: impl Send + 'static) {
    spawn_task(async move {
        if let Err(error) = update.write_with_retries().await {
            tracing::error!(error = error.message(), "gave up on updating the record of a call");
        }
        drop(permit);
    });
}
