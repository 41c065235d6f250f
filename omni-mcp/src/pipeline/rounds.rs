//! The entry points of a call, which may take several rounds through the stages.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    CallOutcome, CallRequest, InputRequired, Pipeline, approval, limits, outcome::TokenKind, stages,
};
use crate::{
    error::Result,
    procedure::{Ctx, InputResponses},
};

/// How often a waiting call reads its record, which another process may decide.
const DECISION_POLL_INTERVAL: Duration = Duration::from_millis(250);
const POLLS_PER_PROGRESS_REPORT: u32 = 8;

impl Pipeline {
    /// Runs a call until it ends or needs its client. Any error is masked. Dropping the future
    /// cancels the call.
    pub async fn call_procedure(
        self: &Arc<Self>,
        request: Box<CallRequest>,
    ) -> Result<CallOutcome> {
        if request.procedure.may_need_confirmation() {
            return Box::pin(self.call_with_approval_page(request)).await;
        }
        stages::run_round(self, request).await
    }

    /// As [`call_procedure`](Self::call_procedure), for a surface that can reach its client during
    /// a request. A preconfirmed request also relays its confirmation token.
    pub async fn call_with_input_handler<Fut>(
        self: &Arc<Self>,
        mut request: Box<CallRequest>,
        mut handle_input: impl FnMut(InputRequired) -> Fut,
    ) -> Result<CallOutcome>
    where
        Fut: Future<Output = Result<InputResponses>>,
    {
        // Bounded, since a client may never send a valid response.
        for _ in 0..=limits::MAX_ROUNDS {
            match self.call_procedure(request.clone()).await? {
                CallOutcome::InputRequired(input) => {
                    let _permit = self.acquire_wait_permit(&request.caller)?;
                    request.request_state = Some(input.request_state.clone());
                    request.input_responses = handle_input(input).await?;
                }
                CallOutcome::ConfirmationRequired(confirmation)
                    if request.is_preconfirmed && confirmation.kind == TokenKind::Relayed =>
                {
                    request.continue_with_token(confirmation.token);
                }
                outcome => return Ok(outcome),
            }
        }
        Err(limits::build_too_many_rounds_error())
    }

    /// Waits for a decision between two rounds, so that no middleware, claim or call permit is
    /// held meanwhile, and the wait does not count towards the call's timeout.
    async fn call_with_approval_page(
        self: &Arc<Self>,
        mut request: Box<CallRequest>,
    ) -> Result<CallOutcome> {
        let started = Instant::now();
        loop {
            let mut confirmation = match stages::run_round(self, request.clone()).await? {
                CallOutcome::ConfirmationRequired(confirmation) => confirmation,
                outcome => return Ok(outcome),
            };
            let TokenKind::Page { is_local, is_repeated } = confirmation.kind else {
                return Ok(CallOutcome::ConfirmationRequired(confirmation));
            };
            let is_open = is_local && self.open_local_page(&request, &confirmation.token).await;
            if is_local {
                confirmation.message += &approval::describe_local_page(self, is_open);
            }
            if !(is_open || is_repeated)
                || !self.wait_for_decision(&request, &confirmation.token, started).await
            {
                return Ok(CallOutcome::ConfirmationRequired(confirmation));
            }
            request.continue_with_token(confirmation.token);
        }
    }

    async fn open_local_page(self: &Arc<Self>, request: &CallRequest, id: &str) -> bool {
        let Some(page) = self.approval_page.as_ref().filter(|_| request.can_open_browser) else {
            return false;
        };
        page.open_locally(self.clone(), request.caller.user.clone(), id.to_owned()).await
    }

    /// Returns whether the request `id` stopped being undecided before the wait was over.
    async fn wait_for_decision(&self, request: &CallRequest, id: &str, started: Instant) -> bool {
        let Ok(_permit) = self.acquire_wait_permit(&request.caller) else { return false };
        let sink = request.notification_sink.clone();
        let ctx = Ctx::new(self.state.clone(), request.caller.clone(), sink, 0);
        let poll = async {
            for poll_count in 0_u32.. {
                let decided = self.decisions.notified();
                if !approval::is_awaiting_outcome(self, &request.caller.user, id).await {
                    break;
                }
                if poll_count % POLLS_PER_PROGRESS_REPORT == 0 {
                    // Progress must increase, so these values stay below the fn's own.
                    let done = started.elapsed().as_secs_f64() * 1e-6;
                    ctx.progress(done, None, "Waiting for approval");
                }
                _ = tokio::time::timeout(DECISION_POLL_INTERVAL, decided).await;
            }
        };
        let remaining = self.limits.confirmation_wait.saturating_sub(started.elapsed());
        let wait = self.shutdown_token().run_until_cancelled(tokio::time::timeout(remaining, poll));
        !remaining.is_zero() && matches!(wait.await, Some(Ok(())))
    }
}
