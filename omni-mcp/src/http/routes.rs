//! Request dispatch for the built-in listener.

use std::sync::Arc;

use axum::{Router, extract::Request, http::Method, response::Response};
use tower_service::Service;

use super::{mcp::McpEndpoint, rest};
use crate::server::Server;

/// A router, with a bypass for the MCP and REST call handlers: axum's routing and boxing cost about
/// as much as the pipeline of a small call.
#[derive(Clone)]
pub(super) struct Routes {
    router: Router,
    fast_path_endpoint: Option<Arc<McpEndpoint>>,
}

impl Routes {
    pub fn new(server: &Server, extra_routes: Router) -> Self {
        let endpoint = McpEndpoint::new(server);
        let router = server.build_router(&endpoint).fallback_service(extra_routes);
        Self { router, fast_path_endpoint: Some(endpoint) }
    }

    pub async fn dispatch_request(&self, request: Request) -> Response {
        if let Some(endpoint) =
            self.fast_path_endpoint.as_ref().filter(|_| request.method() == Method::POST)
        {
            let path = request.uri().path();
            if path == endpoint.server.settings.http.path {
                return endpoint.serve_request(request, None).await;
            }
            if path
                .strip_prefix("/api/")
                .is_some_and(|name| !name.is_empty() && !name.contains('/'))
            {
                return rest::serve_call(&endpoint.server, request).await;
            }
        }
        let Ok(response) = self.router.clone().call(request).await;
        response
    }
}

impl From<Router> for Routes {
    fn from(router: Router) -> Self {
        Self { router: router.with_state(()), fast_path_endpoint: None }
    }
}
