//! The application's middleware chain.

use std::{fmt, sync::Arc};

use futures_util::future::BoxFuture;

use super::{Call, CallOutcome, call::ValidatedCall};
use crate::error::Result;

type OutcomeFuture = BoxFuture<'static, Result<CallOutcome>>;

pub(crate) type Middleware = Box<dyn Fn(Call, Next) -> OutcomeFuture + Send + Sync>;

/// The rest of the pipeline: later middleware, confirmation and the fn.
pub struct Next {
    index: usize,
    inner_stages: fn(Arc<ValidatedCall>) -> OutcomeFuture,
}

impl Next {
    /// The whole chain, whose last middleware calls `inner_stages`.
    pub(super) fn new(inner_stages: fn(Arc<ValidatedCall>) -> OutcomeFuture) -> Self {
        Self { index: 0, inner_stages }
    }

    /// Continues the call. A call that needs a confirmation or input passes through middleware
    /// once per round, and the [`CallOutcome`] says whether the fn ran in this one.
    pub async fn run(self, call: Call) -> Result<CallOutcome> {
        let pipeline = call.0.pipeline.clone();
        match pipeline.hooks.middleware.get(self.index) {
            Some(middleware) => middleware(call, Self { index: self.index + 1, ..self }).await,
            None => (self.inner_stages)(call.0).await,
        }
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").field("index", &self.index).finish_non_exhaustive()
    }
}
