//! What the server knows of a legacy client, and the input requests that it sends to one.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::try_join_all;
use rmcp::{
    Peer, RoleServer, ServiceError,
    model::{
        ClientCapabilities, ClientResult, CustomRequest, GetExtensions, RequestId,
        ServerNotification, ServerRequest,
    },
    service::{OriginatingRequestId, PeerRequestOptions},
};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Revision;
use crate::{
    auth::Caller,
    error::{Error, Result},
    pipeline::{CallOutcome, CallRequest, InputRequired, Pipeline},
    procedure::{Capabilities, InputRequest, InputRequests, InputResponses, Level},
    schema::downgrade_form,
    spawn::spawn_task,
    store::generate_random_id,
};

/// What a legacy client has set in earlier requests.
#[derive(Default)]
pub(crate) struct ClientState {
    /// `None` before `initialize`, and without a connection or session.
    pub handshake: Mutex<Option<Arc<Handshake>>>,
    pub log_level: Mutex<Option<Level>>,
    /// The caller of the latest request, if the client receives change notifications. Its token
    /// may have been renewed.
    pub subscriber: Mutex<Option<Caller>>,
}

/// The result of `initialize`, and the channel for requests to that client.
pub(crate) struct Handshake {
    pub revision: Revision,
    pub capabilities: Capabilities,
    pub peer: Peer<RoleServer>,
    /// Cancelled when no more responses can arrive.
    pub closing: CancellationToken,
}

pub(crate) fn convert_capabilities(declared: &ClientCapabilities) -> Capabilities {
    let elicitation = declared.elicitation.as_ref();
    Capabilities {
        // Before there were modes, an empty object meant forms.
        form: elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()),
        url: elicitation.is_some_and(|modes| modes.url.is_some()),
        sampling: declared.sampling.is_some(),
        roots: declared.roots.is_some(),
        tasks: declared.supports_tasks(),
        apps: declared
            .extensions
            .as_ref()
            .is_some_and(|all| all.contains_key("io.modelcontextprotocol/ui")),
    }
}

pub(super) fn build_notification(
    method: &str,
    params: Option<Value>,
) -> Option<ServerNotification> {
    let mut message = json!({ "method": method });
    if let Some(params) = params {
        message["params"] = params;
    }
    serde_json::from_value(message).ok()
}

impl Handshake {
    /// Runs all rounds of a call. The client answers input requests while its request `id` stays open.
    pub async fn run_call(
        &self,
        pipeline: &Arc<Pipeline>,
        id: &RequestId,
        request: Box<CallRequest>,
    ) -> Result<CallOutcome> {
        let handle_input = async |InputRequired { requests, is_confirmation, .. }| {
            let responses = self.request_input(id, requests, pipeline.limits().confirmation_ttl);
            let responses = self.closing.run_until_cancelled(responses).await;
            match responses.unwrap_or_else(|| Err(Error::unavailable("The connection is closing.")))
            {
                Err(error) if is_confirmation => Err(Error::new(
                    "confirmation_unavailable",
                    format!("Nothing ran, as the user did not confirm. {}", error.message()),
                )),
                responses => responses,
            }
        };
        pipeline.call_with_input_handler(request, handle_input).await
    }

    /// Sends `requests` as server-to-client requests.
    async fn request_input(
        &self,
        id: &RequestId,
        requests: InputRequests,
        response_timeout: Duration,
    ) -> Result<InputResponses> {
        let send_one = async |(key, input_request): (String, InputRequest)| {
            let (method, mut params) = input_request.into_method_and_params();
            // Legacy revisions require `elicitationId`, and 2026-07-28 has removed it.
            if params["mode"] == "url" {
                params["elicitationId"] = generate_random_id().into();
            }
            if self.revision < Revision::V2025_11_25
                && let Some(schema) = params.get_mut("requestedSchema")
            {
                downgrade_form(schema);
            }
            let mut request =
                ServerRequest::CustomRequest(CustomRequest::new(method, Some(params)));
            request.extensions_mut().insert(OriginatingRequestId(id.clone()));
            match send_request(&self.peer, request).await {
                Ok(response) => Ok((key, json!(response))),
                Err(error) => Err(Error::unavailable(format!(
                    "The client failed to answer {method}: {error}"
                ))),
            }
        };
        let responses = try_join_all(requests.into_iter().map(send_one));
        let responses = tokio::time::timeout(response_timeout, responses).await.map_err(|_| {
            Error::new("timeout", "The client did not answer in time (--confirmation-ttl).")
        })?;
        Ok(responses?.into_iter().collect())
    }
}

/// Dropping the future cancels the request, so that no form stays open after its call has ended.
async fn send_request(
    peer: &Peer<RoleServer>,
    request: ServerRequest,
) -> Result<ClientResult, ServiceError> {
    let sent = peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
    let cancellation =
        build_notification("notifications/cancelled", Some(json!({ "requestId": sent.id })));
    let (response_sender, outcome) = oneshot::channel();
    let peer = peer.clone();
    spawn_task(async move {
        if let (Err(_), Some(cancellation)) = (outcome.await, cancellation) {
            _ = peer.send_notification(cancellation).await;
        }
    });
    let response = sent.await_response().await;
    _ = response_sender.send(());
    response
}
