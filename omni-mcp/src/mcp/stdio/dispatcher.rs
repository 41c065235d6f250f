//! Dispatches each input line to the fast path or to rmcp, and tracks the requests in flight.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::FutureExt;
use rmcp::{
    ErrorData, ServiceExt,
    model::{ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, RequestId},
};
use tokio::{sync::mpsc, task::AbortHandle};
use tokio_util::sync::CancellationToken;

use super::{
    in_flight::{InFlightRequest, PendingBatch},
    lines::Line,
    transport::{ChannelTransport, OutgoingMessage},
};
use crate::{
    auth::AuthInfo,
    mcp::{
        batch::{self, MAX_BATCH_MESSAGES},
        fast_path::{FastPathRequest, LegacyClient},
        handler, message,
        request::{Identity, Operation, may_request_input},
    },
    server::Server,
    spawn::spawn_task,
    sync::lock,
};

pub(super) struct Dispatcher {
    server: Server,
    credentials: AuthInfo,
    in_flight: HashMap<RequestId, InFlightRequest>,
    to_rmcp: mpsc::Sender<ClientJsonRpcMessage>,
    rmcp: Arc<handler::Connection>,
    outgoing: mpsc::Sender<OutgoingMessage>,
    /// An `initialize` or `logging/setLevel` in flight. The requests after it depend on its effect.
    barrier: Option<RequestId>,
    /// The batches of the requests that the current line has cancelled, which may now be complete.
    cancelled_batches: Vec<PendingBatch>,
    /// The notifications of the current line's completed requests, which precede its response.
    ready_notifications: Vec<Vec<u8>>,
    /// Whether `notifications/initialized` has arrived since the last `initialize`.
    is_initialized: bool,
}

impl Dispatcher {
    /// Spawns the rmcp service. Messages that are not ready at once are sent to `outgoing`.
    pub fn new(
        server: Server,
        credentials: AuthInfo,
        outgoing: mpsc::Sender<OutgoingMessage>,
    ) -> Self {
        let handler = server.mcp_handler().token(credentials.token().unwrap_or_default());
        let rmcp = handler.connection();
        let (to_rmcp, incoming) = mpsc::channel(outgoing.max_capacity());
        let transport = ChannelTransport { incoming, outgoing: outgoing.clone() };
        let closing = rmcp.closing.clone();
        spawn_task(async move {
            match handler.serve(transport).await {
                Ok(service) => _ = service.waiting().await,
                Err(error) if !closing.is_cancelled() => {
                    tracing::error!(%error, "the handshake failed");
                }
                Err(_) => {}
            }
        });
        Self {
            server,
            credentials,
            in_flight: HashMap::default(),
            to_rmcp,
            rmcp,
            outgoing,
            barrier: None,
            cancelled_batches: Vec::new(),
            ready_notifications: Vec::new(),
            is_initialized: false,
        }
    }

    pub fn in_flight_count(&self) -> usize {
        self.in_flight.len()
    }

    /// The channel to rmcp, which closes if the handshake fails.
    pub fn rmcp_sender(&self) -> &mpsc::Sender<ClientJsonRpcMessage> {
        &self.to_rmcp
    }

    /// Whether the channel to rmcp can take all messages of one line.
    pub fn has_rmcp_capacity(&self) -> bool {
        self.to_rmcp.capacity() >= MAX_BATCH_MESSAGES
    }

    /// Whether the next line must wait for a response.
    pub fn is_paused(&self) -> bool {
        self.barrier.as_ref().is_some_and(|id| self.in_flight.contains_key(id))
    }

    /// Removes `id` from the requests in flight, and returns the line to write. There is none if
    /// the request was cancelled, or if its batch is incomplete.
    pub fn complete_request(&mut self, id: &RequestId, response: Vec<u8>) -> Option<Vec<u8>> {
        self.barrier.take_if(|barrier| barrier == id);
        let Some(batch) = self.in_flight.remove(id)?.batch else { return Some(response) };
        batch.push_response(&response);
        batch.release()
    }

    /// Stops tracking the requests that were forwarded to rmcp, for when its service has ended.
    pub fn discard_rmcp_requests(&mut self) {
        self.in_flight.retain(|_, request| request.task.is_some());
    }

    /// Tells rmcp's handlers that no more input will arrive.
    pub fn signal_shutdown(&self) {
        self.rmcp.closing.cancel();
    }

    /// Passes each line that is ready at once to `write`. Requires `has_rmcp_capacity`.
    pub fn dispatch_line(&mut self, line: &Line, write: impl FnMut(Vec<u8>)) {
        let response = match line {
            Line::Complete(text) => match message::strip_bom(text).trim_ascii() {
                [] => None,
                text if batch::is_batch(text) => self.dispatch_batch(text),
                text => self.dispatch_message(text, None),
            },
            Line::TooLong(prefix) => {
                let error = self.server.pipeline.limits().build_request_too_large_error();
                let error = ErrorData::invalid_request(error.message().to_owned(), None);
                Some(message::build_error_response(prefix, error))
            }
        };
        let released = self.cancelled_batches.drain(..).filter_map(PendingBatch::release);
        self.ready_notifications.drain(..).chain(response).chain(released).for_each(write);
    }

    fn dispatch_batch(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let revision =
            lock(&self.rmcp.client.handshake).as_ref().map(|handshake| handshake.revision);
        let messages = match batch::split_batch(text, revision) {
            Ok(messages) => messages,
            Err(response) => return Some(response),
        };
        let batch = PendingBatch::default();
        for message in messages {
            if let Some(response) = self.dispatch_message(message, Some(&batch)) {
                batch.push_response(&response);
            }
        }
        batch.release()
    }

    fn dispatch_message(&mut self, text: &[u8], batch: Option<&PendingBatch>) -> Option<Vec<u8>> {
        let client = LegacyClient { state: Some(&self.rmcp.client), default_revision: None };
        let parsed = FastPathRequest::try_parse(&self.server, text, client);
        match parsed.filter(|parsed| !self.in_flight.contains_key(&parsed.request.id)) {
            Some(parsed) => self.execute_fast_path(parsed, batch),
            None => self.forward_to_rmcp(text, batch).err(),
        }
    }

    fn execute_fast_path(
        &mut self,
        FastPathRequest { mut request, procedure }: FastPathRequest,
        batch: Option<&PendingBatch>,
    ) -> Option<Vec<u8>> {
        // Running inline saves a task and a channel send.
        let can_run_inline = match &procedure {
            Some(procedure) => procedure.metrics.is_known_as_fast(),
            None => matches!(request.operation, Operation::List(_)),
        };
        // Only a call with a record treats a cancellation differently from a disconnect.
        let may_have_record = request.options.idempotency_key.is_some()
            || procedure.as_deref().is_some_and(may_request_input);
        let (id, cancellation) = (request.id.clone(), may_have_record.then(CancellationToken::new));
        request.options.cancellation.clone_from(&cancellation);
        let identity = Identity::Credentials(self.credentials.clone());
        let mut exchange = request.into_exchange(&self.server, identity, None);
        // If the exchange is pending, the spawned task polls it again and registers a real waker.
        if can_run_inline
            && let Some(plain_response) = exchange.wait_for_plain_response().now_or_never()
            && let Some((notifications, response)) = plain_response
                .map(|response| (Vec::new(), response))
                .or_else(|| exchange.take_completed_messages())
        {
            self.ready_notifications.extend(notifications);
            return Some(response.json);
        }
        let (outgoing, request_id) = (self.outgoing.clone(), Some(id.clone()));
        let task = spawn_task(async move {
            let response = exchange.forward_notifications(|line| {
                outgoing.send(OutgoingMessage { request_id: None, line })
            });
            let line = response.await.json;
            _ = outgoing.send(OutgoingMessage { request_id, line }).await;
        });
        let task = Some(task.abort_handle());
        self.in_flight.insert(id, InFlightRequest { task, cancellation, batch: batch.cloned() });
        None
    }

    fn forward_to_rmcp(
        &mut self,
        text: &[u8],
        batch: Option<&PendingBatch>,
    ) -> Result<(), Vec<u8>> {
        let build_error = |reason: String| {
            message::build_error_response(text, ErrorData::invalid_request(reason, None))
        };
        let (parsed, arguments) = message::normalize_message(&self.server, text)?;
        let mut parsed: ClientJsonRpcMessage = serde_json::from_value(parsed)
            .map_err(|error| build_error(format!("Invalid request: {error}")))?;
        if let Some(arguments) = arguments {
            parsed.insert_extension(arguments);
        }
        match &parsed {
            JsonRpcMessage::Request(request) => {
                if self.in_flight.contains_key(&request.id) {
                    return Err(build_error(
                        "Invalid request: another request with this id is in flight".to_owned(),
                    ));
                }
                let in_flight =
                    InFlightRequest { task: None, cancellation: None, batch: batch.cloned() };
                self.in_flight.insert(request.id.clone(), in_flight);
                match request.request {
                    ClientRequest::InitializeRequest(_) => {
                        self.barrier = Some(request.id.clone());
                        self.is_initialized = false;
                    }
                    ClientRequest::SetLevelRequest(_) => self.barrier = Some(request.id.clone()),
                    _ => {}
                }
            }
            JsonRpcMessage::Notification(notification) => {
                if !self.handle_notification(&notification.notification) {
                    return Ok(());
                }
            }
            // No request has been sent yet, and rmcp closes the connection on an unexpected
            // response.
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)
                if lock(&self.rmcp.client.handshake).is_none() =>
            {
                return Ok(());
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
        }
        // The caller has checked the channel's capacity, so this fails only after rmcp has ended.
        _ = self.to_rmcp.try_send(parsed);
        Ok(())
    }

    /// Handles `notification`, and returns whether to forward it to rmcp. Others are dropped,
    /// because rmcp spawns a task for each notification, and without a response those tasks cannot
    /// be limited.
    fn handle_notification(&mut self, notification: &ClientNotification) -> bool {
        match notification {
            ClientNotification::CancelledNotification(cancelled) => {
                let id = cancelled.params.request_id.as_ref();
                let Some(request) = id.and_then(|id| self.in_flight.remove(id)) else {
                    return false;
                };
                self.cancelled_batches.extend(request.batch);
                request.cancellation.inspect(CancellationToken::cancel);
                request.task.inspect(AbortHandle::abort).is_none()
            }
            ClientNotification::InitializedNotification(_) => {
                !std::mem::replace(&mut self.is_initialized, true)
            }
            _ => false,
        }
    }
}

/// Cancels the requests that are still in flight.
impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.signal_shutdown();
        self.in_flight
            .retain(|_, request| request.task.take().inspect(AbortHandle::abort).is_none());
        if tokio::runtime::Handle::try_current().is_ok() {
            let (rmcp_requests, to_rmcp) =
                (std::mem::take(&mut self.in_flight), self.to_rmcp.clone());
            spawn_task(async move {
                for id in rmcp_requests.into_keys() {
                    _ = to_rmcp.send(message::build_cancellation(&id)).await;
                }
            });
        }
    }
}
