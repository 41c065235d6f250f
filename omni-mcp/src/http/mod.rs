//! HTTP: MCP's Streamable HTTP transport, the REST API, and the request checks that they share.

pub(crate) mod body;
mod cors;
mod guard;
pub(crate) mod header_names;
pub(crate) mod host;
pub(crate) mod listen;
mod mcp;
mod multipart;
mod oauth;
mod openapi;
#[cfg(feature = "prometheus")]
pub(crate) mod prometheus;
pub(crate) mod proxy;
pub(crate) mod response;
mod rest;
mod routes;
mod tasks;

use std::sync::Arc;

use axum::{Router, http::StatusCode, routing::get};

use self::mcp::McpEndpoint;
use crate::server::Server;

impl Server {
    /// All routes: [`mcp_router`](Self::mcp_router), [`rest_router`](Self::rest_router) and
    /// `/healthz`.
    ///
    /// Serve it with `into_make_service_with_connect_info::<SocketAddr>()`; otherwise all anonymous
    /// callers share one identity. Call [`shutdown`](Self::shutdown) before the process exits.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        self.build_router(&McpEndpoint::new(self))
    }

    fn build_router<S: Clone + Send + Sync + 'static>(
        &self,
        endpoint: &Arc<McpEndpoint>,
    ) -> Router<S> {
        let shutdown_token = self.pipeline.shutdown_token().clone();
        let health = async move || {
            if shutdown_token.is_cancelled() {
                (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
            } else {
                (StatusCode::OK, "ok\n")
            }
        };
        self.enable_default_store();
        mcp::build_router(endpoint)
            .merge(rest::build_router(self))
            .merge(crate::web::build_router(self))
            .route("/healthz", get(health))
            .with_state(())
    }

    /// MCP at `/mcp`, each single namespace at `/mcp/{namespace}`, and the OAuth metadata.
    pub fn mcp_router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        self.enable_default_store();
        mcp::build_router(&McpEndpoint::new(self)).with_state(())
    }

    /// `POST /api/{name}`, `/api/tasks/{id}` and `/openapi.json`.
    pub fn rest_router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        self.enable_default_store();
        rest::build_router(self).with_state(())
    }
}
