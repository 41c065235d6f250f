//! Runs a task's fn on its own thread, so that a fn that blocks cannot stop the heartbeats.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{runtime::Handle, sync::oneshot};
use tracing::{Instrument, instrument::WithSubscriber};

use crate::{
    error::Result,
    panic::catch_panic,
    pipeline::{
        CallOutcome, build_cancelled_error,
        call::ValidatedCall,
        commit,
        idempotency::Claims,
        inject::Injected,
        invoke::{self, InvocationResult},
    },
    procedure::Ctx,
};

/// How long a fn may compute before its first `await` and still request input ahead of its task.
const FIRST_POLL_TIMEOUT: Duration = Duration::from_millis(250);

/// One run of a task's fn. `Returned` means that its transactions are committed.
pub(super) struct Invocation {
    started: oneshot::Receiver<()>,
    /// Whether the first poll ended the fn.
    first_poll: oneshot::Receiver<bool>,
    result: oneshot::Receiver<InvocationResult>,
    early_result: Option<InvocationResult>,
}

impl Invocation {
    pub fn spawn_thread(call: Arc<ValidatedCall>, ctx: Ctx, injected: Injected) -> Result<Self> {
        let (started_sender, started) = oneshot::channel();
        let (first_poll_sender, first_poll) = oneshot::channel();
        let (result_sender, result) = oneshot::channel();
        let run = async move {
            drop(started_sender);
            let mut run =
                pin!(async { _ = result_sender.send(run_fn(&call, &ctx, injected).await) });
            let is_finished = (&mut run).now_or_never().is_some();
            _ = first_poll_sender.send(is_finished);
            if !is_finished {
                run.await;
            }
            ctx.drop_provided_values();
        };
        let (runtime, run) = (Handle::current(), run.in_current_span().with_current_subscriber());
        std::thread::Builder::new()
            .name("omni-mcp-task".to_owned())
            .spawn(move || runtime.block_on(run))?;
        Ok(Self { started, first_poll, result, early_result: None })
    }

    /// Returns the result if the fn ended before its first `await` without having had an effect.
    pub async fn take_early_exit(&mut self) -> Option<InvocationResult> {
        _ = (&mut self.started).await;
        let first_poll = tokio::time::timeout(FIRST_POLL_TIMEOUT, &mut self.first_poll).await;
        if first_poll.ok()?.ok()? {
            self.early_result = self.result.try_recv().ok();
        }
        self.early_result.take_if(|result| {
            !matches!(result, InvocationResult::Returned(_) | InvocationResult::Failed(_))
        })
    }

    pub async fn wait_for_result(self) -> InvocationResult {
        match self.early_result {
            Some(result) => result,
            None => {
                self.result.await.unwrap_or_else(|error| InvocationResult::Failed(error.into()))
            }
        }
    }
}

async fn run_fn(call: &ValidatedCall, ctx: &Ctx, mut injected: Injected) -> InvocationResult {
    let invocation = tokio::select! {
        biased;
        invocation = invoke::invoke_fn(call, ctx, &mut injected) => invocation,
        () = ctx.cancelled(), if call.request.procedure.is_read() => {
            InvocationResult::NotStarted(build_cancelled_error())
        }
    };
    let InvocationResult::Returned(output) = invocation else { return invocation };
    // The request's claims have recorded the task's id, so this commit has none to write.
    let mut claims = Claims::default();
    let commit = commit::commit_call(call, injected.transactions, &mut claims, output);
    let result = catch_panic(commit).await.and_then(CallOutcome::into_output);
    result.map_or_else(InvocationResult::Failed, InvocationResult::Returned)
}
