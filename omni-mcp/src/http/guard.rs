//! The checks that precede every MCP and REST handler: `Host`, `Origin`, CORS and authentication.

use axum::{
    body::Body,
    extract::Request,
    http::{Method, Uri, header, request::Parts},
    response::Response,
};
use futures_util::future::Either;

use super::{
    cors,
    host::{check_host, check_origin},
    oauth,
    proxy::find_client_address,
    response::build_problem_response,
};
use crate::{
    auth::{AuthInfo, Caller, Surface},
    error::Result,
    server::Server,
};

/// A request that passed the checks. Its headers and extensions are in `caller.info`.
pub(super) struct AuthenticatedRequest {
    pub caller: Caller,
    pub method: Method,
    pub uri: Uri,
    pub body: Body,
}

/// Calls `handler` if `request` passes the checks, and converts any error to a response.
pub(super) fn run_guarded<Fut: Future<Output = Result<Response>>>(
    server: &Server,
    surface: Surface,
    request: Request,
    handler: impl FnOnce(AuthenticatedRequest) -> Fut + Copy,
) -> impl Future<Output = Response> {
    let authenticate = move |request| authenticate_request(server, surface, request, handler);
    match check_host(server, &request).and_then(|host| check_origin(server, &request, host)) {
        Ok(false) => Either::Left(authenticate(request)),
        // Boxed, so that CORS does not enlarge the future of a request without `Origin`.
        Ok(true) => {
            Either::Right(Either::Left(Box::pin(cors::serve_allowed_origin(request, authenticate))))
        }
        Err(error) => {
            Either::Right(Either::Right(std::future::ready(build_problem_response(&error))))
        }
    }
}

async fn authenticate_request<Fut: Future<Output = Result<Response>>>(
    server: &Server,
    surface: Surface,
    request: Request,
    handler: impl FnOnce(AuthenticatedRequest) -> Fut,
) -> Response {
    let (Parts { method, uri, headers, extensions, .. }, body) = request.into_parts();
    let trusted_proxies = &server.settings.http.trusted_proxies;
    let peer = find_client_address(trusted_proxies, &extensions, &headers);
    let info = AuthInfo::from_http_request(surface, headers, extensions, peer);
    let result = match server.pipeline.authenticate(info.clone()).await {
        Ok(caller) => handler(AuthenticatedRequest { caller, method, uri, body }).await,
        Err(error) => Err(error),
    };
    result.unwrap_or_else(|error| {
        let mut response = build_problem_response(&error);
        response.headers_mut().extend(
            oauth::build_challenge(server, &info, &error)
                .map(|value| (header::WWW_AUTHENTICATE, value)),
        );
        response
    })
}
