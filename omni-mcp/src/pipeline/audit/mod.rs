//! The span, the event and the metrics of a call.

#[cfg(feature = "otel")]
mod trace;

use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, Instant},
};

use tracing::{Span, field::Empty};

use super::{CallEvent, CallOutcome, CallRequest, Pipeline};
use crate::{
    auth::Caller,
    call_metrics::{self, OutcomeLabel},
    catalog::CatalogEntry,
    error::{Error, Result},
    procedure::Ctx,
};

const TARGET: &str = "omni_mcp::audit";

/// Also emits its event when it is dropped, so that a cancelled call is audited.
pub(super) struct Audit<'a> {
    pipeline: &'a Pipeline,
    procedure: Arc<CatalogEntry>,
    ctx: &'a Ctx,
    arguments: Option<String>,
    span: Span,
    started: Instant,
    is_finished: bool,
}

impl<'a> Audit<'a> {
    pub fn start(pipeline: &'a Pipeline, request: &CallRequest, ctx: &'a Ctx) -> Self {
        let procedure = request.procedure.clone();
        let span = tracing::info_span!(
            target: TARGET,
            "call",
            procedure = procedure.name(),
            id = ctx.request_id(),
            otel.name = Empty,
            otel.kind = Empty,
        );
        #[cfg(feature = "otel")]
        trace::start_span(&span, request);
        let arguments = (pipeline.options.audit_arguments || pipeline.options.observe_arguments)
            .then(|| request.procedure.input().mask_secrets(&request.arguments).into_owned());
        Self {
            pipeline,
            procedure,
            ctx,
            arguments,
            span,
            started: Instant::now(),
            is_finished: false,
        }
    }

    pub fn span(&self) -> Span {
        self.span.clone()
    }

    pub fn finish(mut self, result: &Result<CallOutcome>) {
        #[cfg(feature = "otel")]
        if let Err(error) = result {
            trace::record_error(&self.span, error);
        }
        let is_replayed = result
            .as_ref()
            .map_or_else(Error::is_replayed, |outcome| matches!(outcome, CallOutcome::Replayed(_)));
        self.emit_event(get_outcome_label(result), is_replayed);
        self.is_finished = true;
    }

    fn emit_event(&self, outcome: &OutcomeLabel, is_replayed: bool) {
        let (procedure, surface) = (self.procedure.name(), self.ctx.surface());
        let (duration, confirmation) = (self.started.elapsed(), self.ctx.confirmation());
        tracing::info!(
            target: TARGET,
            parent: None,
            id = self.ctx.request_id(),
            caller = self.ctx.caller().to_owner_key(),
            procedure,
            surface = surface.as_str(),
            outcome = &**outcome,
            duration_ms = (duration.as_secs_f64() * 1e6).round() / 1e3,
            consent = confirmation.map(|(method, _)| method.as_str()),
            approved_by = confirmation.and_then(|(_, approver)| approver.as_deref()),
            replayed = is_replayed.then_some(true),
            arguments = self.arguments.as_ref().filter(|_| self.pipeline.options.audit_arguments),
            "call",
        );
        #[cfg(feature = "otel")]
        trace::finish_span(&self.span, surface, outcome);
        self.procedure.metrics.record_call(procedure, surface, outcome, duration);
        if let Some(observe) = &self.pipeline.hooks.call_observer {
            let arguments =
                self.arguments.as_deref().filter(|_| self.pipeline.options.observe_arguments);
            observe(&CallEvent {
                caller: self.ctx.caller(),
                procedure,
                outcome,
                duration,
                arguments,
            });
        }
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            self.emit_event(&Cow::Borrowed("cancelled"), false);
        }
    }
}

/// Audits a request that failed before it became a call: in authentication, or in the lookup of `name`.
pub(super) fn log_rejection(caller: &Caller, name: Option<&str>, error: &Error) {
    let surface = caller.info.surface();
    tracing::info!(
        target: TARGET,
        parent: None,
        caller = caller.to_owner_key(),
        procedure = name,
        surface = surface.as_str(),
        outcome = error.code(),
        "refused",
    );
    call_metrics::record_rejection(surface, &error.body().code);
}

/// Audits the result of a call that continued after its request was answered or dropped.
pub(super) fn log_background_result(result: &Result<CallOutcome>) {
    tracing::info!(target: TARGET, outcome = &**get_outcome_label(result), "call ended in the background");
}

pub(super) fn log_overdue_write(procedure: &str, timeout: Duration) {
    let timeout = humantime::format_duration(timeout);
    tracing::warn!(procedure, %timeout, "a write is still running after its timeout");
    call_metrics::record_overdue_write(procedure);
}

pub(super) fn log_approval_request(ctx: &Ctx, approval: &str, procedure: &str, is_review: bool) {
    tracing::info!(
        target: TARGET,
        parent: None,
        id = ctx.request_id(),
        approval,
        caller = ctx.caller().to_owner_key(),
        procedure,
        kind = if is_review { "review" } else { "confirmation" },
        "approval requested",
    );
}

pub(super) fn log_approval_decision(
    approval: &str,
    procedure: &str,
    caller: &str,
    decided_by: &str,
    is_approved: bool,
) {
    let decision = if is_approved { "approved" } else { "rejected" };
    tracing::info!(target: TARGET, parent: None, approval, caller, procedure, decided_by, decision, "approval decided");
}

fn get_outcome_label(result: &Result<CallOutcome>) -> &OutcomeLabel {
    match result {
        Ok(CallOutcome::InputRequired(_)) => &Cow::Borrowed("input_required"),
        Ok(CallOutcome::ConfirmationRequired(_)) => &Cow::Borrowed("confirmation_required"),
        Ok(CallOutcome::TaskStarted(_)) => &Cow::Borrowed("task"),
        Ok(CallOutcome::Completed(_) | CallOutcome::Replayed(_)) => &Cow::Borrowed("ok"),
        Err(error) => &error.body().code,
    }
}
