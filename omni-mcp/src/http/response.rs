//! JSON responses, error responses, and the test for an event stream.

use axum::{
    http::{
        HeaderValue, StatusCode,
        header::{ALLOW, CONTENT_TYPE, RETRY_AFTER},
    },
    response::Response,
};
use serde_json::json;

use crate::{error::Error, mcp::escape::escape_line_separators};

pub(super) const SSE_MEDIA_TYPE: &str = "text/event-stream";

pub(crate) fn is_sse_response(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|media_type| media_type == SSE_MEDIA_TYPE)
}

pub(crate) fn build_json_response(status: StatusCode, json: impl Into<Vec<u8>>) -> Response {
    let json = json.into();
    let mut response = Response::new(escape_line_separators(&json).unwrap_or(json).into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Renders `error` as RFC 9457 problem details.
pub(crate) fn build_problem_response(error: &Error) -> Response {
    let status =
        StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut problem = json!({
        "title": status.canonical_reason().unwrap_or("Error"),
        "status": status.as_u16(),
        "code": error.code(),
        "detail": error.message(),
    });
    if let Some(details) = error.details_json() {
        problem["details"] = details.clone();
    }
    let mut response = build_json_response(status, problem.to_string());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    let is_transient = matches!(error.code(), "unavailable" | "in_progress");
    // A retry of a recorded error gets the same error.
    if let Some(seconds) = error.retry_after().or(is_transient.then_some(1))
        && !error.is_replayed()
    {
        headers.insert(RETRY_AFTER, seconds.into());
    }
    response
}

pub(super) fn build_method_not_allowed_response(allowed: &'static str) -> Response {
    let mut response = build_problem_response(
        &Error::new(
            "method_not_allowed",
            format!("The HTTP method is not allowed. Allowed methods: {allowed}."),
        )
        .status(405),
    );
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}
