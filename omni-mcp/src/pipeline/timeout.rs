//! What a timeout or a dropped request does to a call: a read stops, and a write runs to completion.

use std::{
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::{
    CallOutcome, audit,
    call::ValidatedCall,
    outcome::{build_cancelled_error, build_in_progress_error, build_outcome_unknown_error},
};
use crate::{
    error::{Error, Result},
    panic::catch_panic,
    procedure::Ctx,
    spawn::spawn_task,
};

/// Even a read must complete if it holds a claim or creates a task record; only its fn is dropped.
pub(super) fn must_complete(call: &ValidatedCall) -> bool {
    !call.request.procedure.is_read() || call.needs_claim() || call.request.runs_as_task()
}

/// Waits for the stages until the call's timeout. A future as the parameter would be stored twice.
pub(super) async fn supervise_call<Fut: Future<Output = Result<CallOutcome>> + Send + 'static>(
    call: &ValidatedCall,
    start_stages: impl FnOnce() -> Fut,
) -> Result<CallOutcome> {
    let (timeout, procedure) = (call.timeout(), &call.request.procedure);
    let guard = CancelOnDrop(call);
    let result = if must_complete(call) {
        run_with_timeout(&call.ctx, timeout, SpawnOnDrop::new(start_stages())).await
    } else {
        run_with_timeout(&call.ctx, timeout, pin!(start_stages())).await
    };
    std::mem::forget(guard);
    result.unwrap_or_else(|error| {
        if procedure.is_read() {
            return Err(error);
        }
        audit::log_overdue_write(procedure.name(), timeout);
        if procedure.meta().atomic && call.needs_claim() {
            return Err(build_in_progress_error());
        }
        let timeout = humantime::format_duration(timeout);
        Err(build_outcome_unknown_error(&format!(
            "The call is still running after its timeout of {timeout}"
        )))
    })
}

/// Signals the fn when its request is dropped.
struct CancelOnDrop<'a>(&'a ValidatedCall);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        // A client that has a key or a confirmation retries after a disconnect, and must then get
        // the outcome of the whole write, not of a part.
        let Self(call) = self;
        let is_explicit =
            call.request.cancellation.as_ref().is_some_and(CancellationToken::is_cancelled);
        if is_explicit || call.request.procedure.is_read() || !call.needs_claim() {
            call.ctx.cancel();
        }
    }
}

/// A read that holds a claim is not dropped with its request, so its `future` is stopped here.
pub(super) async fn stop_cancelled_read<T>(
    call: &ValidatedCall,
    future: impl Future<Output = T>,
) -> Result<T> {
    if !(call.request.procedure.is_read() && call.needs_claim()) {
        return Ok(future.await);
    }
    tokio::select! {
        biased;
        output = future => Ok(output),
        () = Box::pin(call.ctx.cancelled()) => Err(build_cancelled_error()),
    }
}

/// At `timeout`, drops `future` and cancels `ctx`.
pub(super) async fn run_with_timeout<T>(
    ctx: &Ctx,
    timeout: Duration,
    future: impl Future<Output = T>,
) -> Result<T> {
    tokio::time::timeout(timeout, future).await.map_err(|_| {
        ctx.cancel();
        build_timeout_error(timeout)
    })
}

pub(super) fn build_timeout_error(timeout: Duration) -> Error {
    let timeout = humantime::format_duration(timeout);
    Error::new("timeout", format!("The call was stopped at its timeout of {timeout}."))
}

/// A future that always runs to completion. It is polled inline, and moves to a tokio task only if
/// it is dropped unfinished, so that most writes need no spawn.
pub(super) struct SpawnOnDrop {
    future: Option<BoxFuture<'static, Result<CallOutcome>>>,
    /// The call's span, which need not be the current one at the time of the drop.
    span: Span,
}

impl SpawnOnDrop {
    pub fn new(future: impl Future<Output = Result<CallOutcome>> + Send + 'static) -> Self {
        Self { future: Some(Box::pin(future)), span: Span::current() }
    }
}

impl Future for SpawnOnDrop {
    type Output = Result<CallOutcome>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let future = self.future.as_mut().expect("a finished future is not polled");
        let result = ready!(future.poll_unpin(cx));
        self.future = None;
        Poll::Ready(result)
    }
}

impl Drop for SpawnOnDrop {
    fn drop(&mut self) {
        if let Some(future) = self.future.take()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            let finish = catch_panic(future).map(|result| audit::log_background_result(&result));
            spawn_task(finish.instrument(self.span.clone()));
        }
    }
}
