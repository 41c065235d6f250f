//! A call between validation and the response.

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use serde_json::Value;

use super::{
    CallRequest, Pipeline, arguments,
    idempotency::{CallRecord, Claims},
    storage::Stored,
};
use crate::{
    auth::User,
    error::{Error, Result},
    procedure::{CallPermit, Ctx, Prepared, Procedure},
    sync::lock,
};

/// A call that passed authorization, the rate limit and validation, as middleware sees it.
pub struct Call(pub(super) Arc<ValidatedCall>);

pub(super) struct ValidatedCall {
    pub pipeline: Arc<Pipeline>,
    pub request: Box<CallRequest>,
    pub ctx: Ctx,
    /// The record of the earlier round that the request's token or `requestState` names.
    pub continuation: Option<Box<Stored<CallRecord>>>,
    pub permit: CallPermit,
    /// Passes the claims from the inner stages out through the middleware. `None` once the
    /// middleware has returned.
    pub claims: Mutex<Option<Claims>>,
    prepared: Mutex<Option<Prepared>>,
    digest: OnceLock<String>,
}

impl Call {
    /// The procedure that is called.
    pub fn procedure(&self) -> &Procedure {
        &self.0.request.procedure
    }

    /// The caller, unless they are anonymous.
    pub fn user(&self) -> Option<&User> {
        self.0.ctx.user()
    }

    /// The context that the fn gets as `&Ctx`.
    pub fn ctx(&self) -> &Ctx {
        &self.0.ctx
    }

    /// A copy of the validated arguments, parsed on each use.
    pub fn arguments(&self) -> Value {
        // Validation has parsed them, so this cannot fail.
        serde_json::from_str(&self.0.request.arguments).unwrap_or_default()
    }
}

impl ValidatedCall {
    pub fn new(
        pipeline: Arc<Pipeline>,
        request: Box<CallRequest>,
        ctx: Ctx,
        continuation: Option<Box<Stored<CallRecord>>>,
        permit: CallPermit,
        prepared: Prepared,
    ) -> Arc<Self> {
        ctx.set_permit(&permit);
        let (prepared, digest) = (Mutex::new(Some(prepared)), OnceLock::new());
        let claims = Mutex::new(Some(Claims::default()));
        Arc::new(Self { pipeline, request, ctx, continuation, permit, claims, prepared, digest })
    }

    /// The fn with its arguments bound. A task that restarts its fn decodes the arguments again.
    pub fn take_prepared(&self) -> Result<Prepared> {
        let first = lock(&self.prepared).take();
        first.map_or_else(
            || Ok(self.request.procedure.decode_arguments(&self.request.arguments)?),
            Ok,
        )
    }

    /// The digest of the arguments, which binds a record to them.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| arguments::compute_digest(&self.request.arguments))
    }

    pub fn timeout(&self) -> Duration {
        self.request.procedure.meta().timeout.unwrap_or(self.pipeline.limits.timeout)
    }

    /// Whether the request names a record that the claim stage must claim.
    pub fn needs_claim(&self) -> bool {
        self.continuation.is_some() || self.request.get_idempotency_key().is_some()
    }

    pub fn mask_error(&self, error: Error) -> Error {
        self.pipeline.mask_error(error, Some(&self.ctx))
    }
}

impl Drop for ValidatedCall {
    fn drop(&mut self) {
        self.ctx.drop_provided_values();
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("procedure", &self.procedure().name()).finish_non_exhaustive()
    }
}
