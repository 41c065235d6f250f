//! Converts a request from rmcp's types to an `McpRequest`, and its result back.

use std::{pin::pin, sync::Arc};

use rmcp::{
    ErrorData,
    model::{GetExtensions, ServerNotification},
    service::OriginatingRequestId,
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use super::{
    Context, McpHandler, TransportContext, find_transport_context, get_capabilities, get_revision,
};
use crate::{
    error::Result,
    mcp::{
        IDEMPOTENCY_KEY, LOG_LEVEL_KEY,
        errors::{parse_log_level, to_rpc_error},
        exchange::RpcResponse,
        request::{Identity, McpRequest, Operation, RequestOptions},
    },
    pipeline::{TraceContext, build_cancelled_error},
    sync::lock,
};

impl McpHandler {
    /// `options` has what the request's parameters add to `operation`.
    pub(super) async fn execute_request(
        &self,
        context: &Context,
        operation: Operation,
        options: RequestOptions,
    ) -> Result<RpcResponse, ErrorData> {
        let transport = find_transport_context(&context.extensions);
        let identity = match transport {
            Some(transport) => Identity::Authenticated(transport.caller.clone()),
            None => Identity::Credentials(self.get_credentials(&context.extensions)),
        };
        let options = self.complete_options(context, transport, options)?;
        let cancellation = options.cancellation.clone();
        let request = Box::new(McpRequest {
            id: context.id.clone(),
            revision: get_revision(context),
            operation,
            options,
        });
        let namespace = transport.and_then(|transport| transport.namespace.as_deref());
        let exchange = request.into_exchange(&self.server, identity, namespace);
        let mut response = pin!(exchange.forward_notifications(|message| async move {
            if let Ok(mut notification) = serde_json::from_slice::<ServerNotification>(&message) {
                notification.extensions_mut().insert(OriginatingRequestId(context.id.clone()));
                // The call does not depend on delivery.
                _ = context.peer.send_notification(notification).await;
            }
        }));
        if let Some(response) = context.ct.run_until_cancelled(response.as_mut()).await {
            return Ok(response);
        }
        // rmcp has one token for `notifications/cancelled` and for a disconnect.
        let may_be_disconnect = context.extensions.get::<http::request::Parts>().is_some()
            || context.peer.is_transport_closed()
            || self.connection.closing.is_cancelled();
        if let Some(cancellation) = cancellation.filter(|_| !may_be_disconnect) {
            cancellation.cancel();
        }
        Err(to_rpc_error(build_cancelled_error()))
    }

    fn complete_options(
        &self,
        context: &Context,
        transport: Option<&TransportContext>,
        mut options: RequestOptions,
    ) -> Result<RequestOptions, ErrorData> {
        let meta = &context.meta;
        if get_revision(context).is_legacy() {
            let client = transport.map_or(&self.connection.client, |it| self.get_client_state(it));
            options.log_level = *lock(&client.log_level);
            if transport.is_none_or(|transport| transport.has_session) {
                let handshake = self.build_handshake(context);
                options.capabilities = handshake.capabilities;
                options.handshake = Some(Arc::new(handshake));
            }
        } else {
            options.log_level = parse_log_level(meta.get(LOG_LEVEL_KEY))?;
            options.capabilities = get_capabilities(context);
        }
        options.progress_token = meta.get_progress_token();
        if transport.is_some_and(|transport| !transport.accepts_sse) {
            (options.progress_token, options.log_level) = (None, None);
        }
        options.idempotency_key = meta.get(IDEMPOTENCY_KEY).cloned();
        options.trace_context = TraceContext {
            traceparent: meta.get_traceparent().map(str::to_owned),
            tracestate: meta.get_tracestate().map(str::to_owned),
            baggage: meta.get_baggage().map(str::to_owned),
        };
        options.cancellation = match transport {
            Some(transport) => transport.cancellation.clone(),
            None => Some(CancellationToken::new()),
        };
        Ok(options)
    }

    /// Parses the result of `response` into the type that rmcp expects.
    pub(super) fn parse_result<T: DeserializeOwned>(
        &self,
        response: RpcResponse,
    ) -> Result<T, ErrorData> {
        response.outcome?;
        self.map_parse_error(deserialize_result(&response.json))
    }
}

pub(super) fn deserialize_result<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    #[derive(Deserialize)]
    struct Response<T> {
        result: T,
    }
    serde_json::from_slice(json).map(|Response { result }| result)
}
