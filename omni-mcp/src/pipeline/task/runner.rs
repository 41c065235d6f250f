//! Runs one task, and keeps its record up to date.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::Retryable;
use foldhash::HashSet;
use tracing::Instrument;

use super::{
    record::{self, TaskRecord, TaskStatus},
    registry::Registration,
    thread::Invocation,
};
use crate::{
    error::{Error, Result},
    pipeline::{
        CallOutcome, TaskStarted, audit,
        call::ValidatedCall,
        clock::get_unix_ms,
        idempotency::{PendingCall, StoredOutcome, WRITE_RETRIES},
        inject,
        invoke::{InvocationResult, MISSING_CAPABILITY},
        limits,
        storage::RecordKey,
        timeout,
    },
    procedure::{Ctx, InputRequests, InputResponses, Output, RequestedInput},
    spawn::spawn_task,
};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(in crate::pipeline) enum TaskStart {
    Started(TaskStarted),
    NotStarted(InvocationResult),
}

struct Runner {
    call: Arc<ValidatedCall>,
    ctx: Ctx,
    key: RecordKey,
    registration: Registration,
    pending: PendingCall,
    /// The key of every input request that the client has seen.
    used_keys: HashSet<String>,
}

/// Input that the fn requests before its first `await` is collected before a task exists, as the
/// extension recommends. Later requests go through the task.
pub(in crate::pipeline) async fn start_task(
    call: &Arc<ValidatedCall>,
    pending: &PendingCall,
) -> Result<TaskStart> {
    let runner = Runner::create_task(call, pending).await?;
    let early_exit = match runner.start_invocation().await {
        Ok(mut invocation) => {
            let may_exit_early = call.request.procedure.requests_input();
            let early_exit = if may_exit_early { invocation.take_early_exit().await } else { None };
            let Some(early_exit) = early_exit else {
                let id = runner.registration.id.clone();
                spawn_task(runner.run_to_completion(invocation).in_current_span());
                return Ok(TaskStart::Started(TaskStarted { id }));
            };
            early_exit
        }
        Err(error) => InvocationResult::NotStarted(error),
    };
    // Nobody has the task's id, so a record that is not deleted only takes space until it expires.
    _ = runner.delete_record().await;
    Ok(TaskStart::NotStarted(early_exit))
}

impl Runner {
    async fn create_task(call: &Arc<ValidatedCall>, pending: &PendingCall) -> Result<Self> {
        let (pipeline, caller) = (&call.pipeline, &call.request.caller);
        let registration = pipeline.tasks.register_task(caller.to_owner_key(), &pipeline.limits)?;
        let (key, record) = (
            pipeline.build_task_key(caller, &registration.id),
            TaskRecord::new(call.request.procedure.name()),
        );
        key.create_record(&record, record.compute_lifetime(pipeline.limits.outcome_ttl)).await?;
        Ok(Self {
            call: call.clone(),
            ctx: call.ctx.fork_for_task(),
            key,
            registration,
            pending: pending.clone(),
            used_keys: HashSet::default(),
        })
    }

    async fn delete_record(self) -> Result<()> {
        if let Some(stored) = self.key.load_record::<TaskRecord>().await? {
            self.key.swap_record(Some(&stored.text), None, Duration::ZERO).await?;
        }
        Ok(())
    }

    /// The providers run first, so that their failure precedes the task, as it precedes a call.
    async fn start_invocation(&self) -> Result<Invocation> {
        let injection = inject::inject_dependencies(&self.call, &self.ctx, Some(&self.pending));
        let injected =
            timeout::run_with_timeout(&self.ctx, self.call.timeout(), injection).await??;
        Invocation::spawn_thread(self.call.clone(), self.ctx.clone(), injected)
    }

    async fn run_to_completion(mut self, invocation: Invocation) {
        let result = self.run_rounds(invocation).await.map(CallOutcome::Completed);
        let result = result.map_err(|error| self.call.mask_error(error));
        audit::log_background_result(&result);
        let status = match &result {
            Err(error) if self.ctx.is_cancelled() && error.code() != "timeout" => {
                // The message may say how much of a write was done.
                self.ctx.progress(0, None, error.message());
                TaskStatus::Cancelled
            }
            // The extension reserves `failed` for errors that are not the tool's own.
            Err(error) if matches!(error.code(), "internal" | MISSING_CAPABILITY) => {
                TaskStatus::Failed(error.body().clone())
            }
            _ => TaskStatus::Finished(StoredOutcome::new(&result)),
        };
        let write_status = || self.update_record(|task| task.set_status(status.clone()));
        if let Err(error) = write_status.retry(WRITE_RETRIES).await {
            tracing::error!(error = error.message(), "gave up on recording the outcome of a task");
        }
    }

    async fn run_rounds(&mut self, mut invocation: Invocation) -> Result<Output> {
        for round in 0..=limits::MAX_ROUNDS {
            match self.supervise_invocation(invocation).await {
                InvocationResult::Returned(output) => return Ok(output),
                InvocationResult::NotStarted(error) | InvocationResult::Failed(error) => {
                    return Err(error);
                }
                InvocationResult::ApprovalRequired(..) => {
                    unreachable!("start-up rejects a task that takes `&Approval`")
                }
                InvocationResult::InputRequired(_) if round == limits::MAX_ROUNDS => break,
                InvocationResult::InputRequired(input) => {
                    self.request_input(input).await?;
                    invocation = self.start_invocation().await?;
                }
            }
        }
        Err(limits::build_too_many_rounds_error())
    }

    /// A cancellation, the timeout or a shutdown stops a read, and only signals a write. The task of
    /// a write stays `working` until the fn ends, since a terminal status could never be corrected.
    async fn supervise_invocation(&self, invocation: Invocation) -> InvocationResult {
        let Self { ctx, call, .. } = self;
        let procedure = &call.request.procedure;
        let timeout = procedure.meta().timeout.unwrap_or(call.pipeline.limits.task_timeout);
        let watch_timeout = async {
            tokio::time::sleep(timeout).await;
            ctx.cancel();
            if !procedure.is_read() {
                audit::log_overdue_write(procedure.name(), timeout);
                ctx.progress(0, None, "The task is still running after its timeout.");
                std::future::pending::<()>().await;
            }
            timeout::build_timeout_error(timeout)
        };
        let watch_cancellation = async {
            let shutdown = call.pipeline.shutdown_token();
            let is_shutdown = shutdown.run_until_cancelled(ctx.cancelled()).await.is_none();
            ctx.cancel();
            if !procedure.is_read() {
                std::future::pending::<()>().await;
            }
            if is_shutdown {
                Error::unavailable("The server shut down.")
            } else {
                build_cancelled_error()
            }
        };
        let send_heartbeats = async {
            loop {
                self.send_heartbeat().await;
            }
        };
        tokio::select! {
            biased;
            result = invocation.wait_for_result() => result,
            error = watch_timeout => InvocationResult::NotStarted(error),
            error = watch_cancellation => InvocationResult::NotStarted(error),
            result = send_heartbeats => result,
        }
    }

    async fn request_input(&mut self, input: RequestedInput) -> Result<()> {
        let RequestedInput { requests, digests } = input;
        self.pending.input_responses.retain(|key, _| !requests.contains_key(key));
        self.pending.request_digests.extend(digests);
        let (mut open, mut key_pairs) = (InputRequests::new(), Vec::new());
        for (fn_key, request) in requests {
            let client_key = self.allocate_client_key(&fn_key);
            open.insert(client_key.clone(), request);
            key_pairs.push((client_key, fn_key));
        }
        self.update_record(|task| {
            task.input_responses.clear();
            task.set_status(TaskStatus::InputRequired(open.clone()));
        })
        .await?;
        let mut responses = self.wait_for_responses().await?;
        let rename_key = |(client_key, fn_key)| Some((fn_key, responses.remove(&client_key)?));
        self.pending.input_responses.extend(key_pairs.into_iter().filter_map(rename_key));
        Ok(())
    }

    /// Clients show each key of a task once, so a repeated input request needs a new key.
    fn allocate_client_key(&mut self, fn_key: &str) -> String {
        let mut key = fn_key.to_owned();
        while !self.used_keys.insert(key.clone()) {
            key.push('+');
        }
        key
    }

    async fn wait_for_responses(&self) -> Result<InputResponses> {
        let started = Instant::now();
        while started.elapsed() < self.call.pipeline.limits.confirmation_ttl
            && !self.call.pipeline.shutdown_token().is_cancelled()
        {
            match self.send_heartbeat().await {
                _ if self.ctx.is_cancelled() => return Err(build_cancelled_error()),
                Some(task) if matches!(task.status, TaskStatus::Working) => {
                    return Ok(task.input_responses);
                }
                _ => {}
            }
        }
        Err(Error::new("timeout", "The task ended before its input requests were answered."))
    }

    /// Waits one interval, renews the lease, and returns the record if the store responds.
    async fn send_heartbeat(&self) -> Option<TaskRecord> {
        _ = tokio::time::timeout(HEARTBEAT_INTERVAL, self.registration.updated.notified()).await;
        let task = self.update_record(TaskRecord::renew_lease).await.ok()?;
        // A terminal record means that this runner was assumed dead, so nobody will read its result.
        if task.cancel_requested || task.is_terminal() {
            self.ctx.cancel();
        }
        Some(task)
    }

    /// Also writes the latest progress message.
    async fn update_record(&self, update: impl Fn(&mut TaskRecord)) -> Result<TaskRecord> {
        record::update_record(
            &self.key,
            self.call.pipeline.limits.outcome_ttl,
            |_| Ok(()),
            |task| {
                let message = self.ctx.get_task_message();
                if task.message != message {
                    task.message = message;
                    task.updated_ms = get_unix_ms();
                }
                update(task);
                true
            },
        )
        .await
    }
}

fn build_cancelled_error() -> Error {
    Error::new("cancelled", "The task was cancelled.")
}
