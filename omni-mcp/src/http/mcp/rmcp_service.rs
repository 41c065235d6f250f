//! rmcp's HTTP services, and the decision whether a request uses a session.

use std::sync::Arc;

use axum::{
    body::{Body, Bytes, to_bytes},
    extract::Request,
    response::Response,
};
use futures_util::TryStreamExt;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use super::session::SessionRegistry;
use crate::{
    auth::Caller,
    http::response::is_sse_response,
    mcp::{self, McpHandler, escape::escape_line_separators},
    procedure::Procedure,
    server::Server,
};

/// rmcp enables sessions for a whole service, so there is one service with and one without them.
pub(super) struct RmcpService {
    server: Server,
    /// It never uses its registry. Sharing the type of `stateful` compiles rmcp's service once.
    stateless: StreamableHttpService<McpHandler, SessionRegistry>,
    stateful: StreamableHttpService<McpHandler, SessionRegistry>,
    pub sessions: Arc<SessionRegistry>,
}

impl RmcpService {
    pub fn new(server: &Server) -> Self {
        // The host, the origin and the body size are checked before rmcp receives a request.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(usize::MAX)
            .with_sse_retry(None)
            .with_json_response(true);
        let handler = {
            let server = server.clone();
            move || Ok(server.mcp_handler())
        };
        let sessions = Arc::new(SessionRegistry::new(server));
        Self {
            server: server.clone(),
            stateless: StreamableHttpService::new(
                handler.clone(),
                sessions.clone(),
                config.clone().with_legacy_session_mode(false),
            ),
            stateful: StreamableHttpService::new(handler, sessions.clone(), config),
            sessions,
        }
    }

    pub fn should_open_session(&self, caller: &Caller, initialize: &Value) -> bool {
        self.needs_session(initialize) && self.sessions.has_capacity(caller)
    }

    pub async fn serve_request(&self, request: Request, has_session: bool) -> Response {
        let service = if has_session { &self.stateful } else { &self.stateless };
        let response = service.handle(request).await.map(Body::new);
        let escape = |chunk: Bytes| escape_line_separators(&chunk).map_or(chunk, Bytes::from);
        if is_sse_response(&response) {
            // Each chunk is a whole event.
            return response.map(|body| Body::from_stream(body.into_data_stream().map_ok(escape)));
        }
        let (parts, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        Response::from_parts(parts, escape(body).into())
    }

    /// Whether the server may have to send requests or resource updates to the client of `initialize`.
    fn needs_session(&self, initialize: &Value) -> bool {
        let declared = serde_json::from_value(initialize["params"]["capabilities"].clone())
            .unwrap_or_default();
        let client = mcp::convert_capabilities(&declared);
        let accepts_input_requests = client.form || client.url || client.sampling || client.roots;
        let sends_requests = |procedure: &Procedure| {
            (client.form && procedure.may_need_confirmation())
                || (accepts_input_requests && procedure.requests_input())
        };
        self.server.settings.http.has_session_affinity()
            && (self.server.settings.is_dev_mode()
                || self.server.pipeline.catalog().has_resources()
                || self.server.procedures().any(sends_requests))
    }
}
