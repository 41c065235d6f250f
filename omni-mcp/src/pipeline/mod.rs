//! The stages that every call passes, on every surface. [`stages`] lists them in order.
//!
//! The fields of [`Pipeline`] are private to this module. Transports authenticate a caller, look a
//! procedure up in a [`CatalogView`], and pass a [`CallRequest`] to [`Pipeline::call_procedure`].

mod approval;
mod arguments;
mod audit;
mod authenticate;
mod authorize;
mod call;
mod clock;
mod commit;
mod complete;
mod concurrency;
mod confirmation;
mod continuation;
mod decisions;
mod hooks;
mod idempotency;
mod inject;
mod invoke;
mod limits;
mod lookup;
mod mask;
mod middleware;
mod nested;
mod outcome;
mod rate_limit;
mod request;
mod rounds;
mod stages;
mod storage;
mod task;
mod timeout;
mod tool_search;
mod transaction;
mod validate;

use std::sync::{Arc, Weak};

use tokio::sync::{Notify, broadcast};
use tokio_util::sync::CancellationToken;

#[cfg(feature = "cli")]
pub(crate) use self::confirmation::format_expiry;
#[cfg(feature = "http")]
pub(crate) use self::idempotency::MAX_KEY_BYTES;
pub use self::{
    approval::{ApprovalKind, ApprovalRequest, ApprovalStatus, Decision},
    call::Call,
    middleware::Next,
    outcome::{CallOutcome, ConfirmationRequired, InputRequired, TaskStarted},
};
pub(crate) use self::{
    approval::{ApprovalPage, PageLocation},
    confirmation::CONFIRMATION_KEY,
    continuation::INVALID_REQUEST_STATE,
    hooks::{Authenticator, CallEvent, Hooks},
    invoke::MISSING_CAPABILITY,
    limits::Limits,
    lookup::CatalogView,
    outcome::build_cancelled_error,
    request::{CallRequest, TraceContext},
    task::{TaskInfo, TaskStatus},
    tool_search::MetaToolCall,
    transaction::TransactionProvider,
};
use self::{
    concurrency::{ConcurrencyLimiter, WaitPermit},
    storage::Storage,
    task::RunningTasks,
};
use crate::{
    auth::Caller,
    catalog::Catalog,
    error::Result,
    procedure::{Change, Provider, ServerState, TypeMap},
    store::Store,
};

pub(crate) struct Pipeline {
    catalog: Catalog,
    storage: Storage,
    state: Arc<ServerState>,
    hooks: Hooks,
    limits: Limits,
    options: Options,
    limiter: ConcurrencyLimiter,
    tasks: RunningTasks,
    /// `None` in a build without web pages, where `app approvals` decides.
    approval_page: Option<Box<dyn ApprovalPage>>,
    /// Notified when this process decides an approval request.
    decisions: Notify,
}

/// The builder's switches that change what a stage does.
#[derive(Default)]
pub(crate) struct Options {
    pub relay_confirmations: bool,
    pub audit_arguments: bool,
    pub observe_arguments: bool,
}

pub(crate) struct PipelineConfig {
    /// The server's name, which separates its records from those of other servers in `store`.
    pub name: String,
    pub catalog: Catalog,
    pub store: Arc<dyn Store>,
    pub state: TypeMap,
    pub providers: Vec<Provider>,
    pub approval_page: Option<Box<dyn ApprovalPage>>,
    pub hooks: Hooks,
    pub limits: Limits,
    pub options: Options,
}

impl Pipeline {
    pub fn new(config: PipelineConfig) -> Arc<Self> {
        let PipelineConfig { name, hooks, limits, .. } = &config;
        let storage = Storage::new(config.store.clone(), name);
        let limiter =
            ConcurrencyLimiter::new(limits.max_concurrent_calls, hooks.authenticator.is_some());
        Arc::new_cyclic(|pipeline: &Weak<Self>| Self {
            catalog: config.catalog,
            storage,
            state: Arc::new(ServerState::new(
                config.state,
                config.providers,
                Some(pipeline.clone()),
            )),
            hooks: config.hooks,
            limits: config.limits,
            options: config.options,
            limiter,
            tasks: RunningTasks::default(),
            approval_page: config.approval_page,
            decisions: Notify::new(),
        })
    }

    pub fn name(&self) -> &str {
        self.storage.server_name()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn has_authenticator(&self) -> bool {
        self.hooks.authenticator.is_some()
    }

    pub fn has_visibility_rules(&self) -> bool {
        !self.hooks.visibility_rules.is_empty()
    }

    pub fn subscribe_to_changes(&self) -> broadcast::Receiver<Change> {
        self.state.subscribe_to_changes()
    }

    pub fn broadcast_change(&self, change: Change) {
        self.state.broadcast_change(change);
    }

    /// Cancelled when shutdown starts.
    pub fn shutdown_token(&self) -> &CancellationToken {
        self.limiter.shutdown_token()
    }

    /// Rejects new calls, and waits for the running ones.
    pub async fn drain_calls(&self) {
        self.shutdown_token().cancel();
        self.wait_until_idle().await;
    }

    /// Waits until no call is running.
    pub async fn wait_until_idle(&self) {
        self.limiter.wait_until_idle().await;
    }

    /// Admits a request that stays open without running a fn, such as a subscription.
    pub fn acquire_wait_permit(&self, caller: &Caller) -> Result<WaitPermit> {
        self.limiter.acquire_wait_permit(caller)
    }
}
