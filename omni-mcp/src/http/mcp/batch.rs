//! Combines the HTTP responses to the messages of a JSON-RPC batch.

use std::future::ready;

use axum::{
    body::to_bytes,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use rmcp::ErrorData;

use super::sse::{build_sse_response, format_event};
use crate::{
    http::{
        body::is_json,
        response::{build_json_response, is_sse_response},
    },
    mcp::{batch::BatchResponse, message::build_error_response},
};

/// Returns a JSON array, or one stream if any of `responses` is a stream.
pub(super) async fn merge_responses(messages: &[&[u8]], responses: Vec<Response>) -> Response {
    let (mut plain_responses, mut streams) = (Vec::new(), Vec::new());
    for (message, response) in messages.iter().zip(responses) {
        if is_sse_response(&response) {
            let events = response.into_body().into_data_stream();
            streams.push(events.filter_map(|event| ready(event.ok())).boxed());
        } else if response.status() != StatusCode::ACCEPTED {
            let is_rpc_response = is_json(response.headers());
            let body = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
            plain_responses.push(if is_rpc_response {
                body.into()
            } else {
                let reason = format!("Invalid request: {}", String::from_utf8_lossy(&body));
                build_error_response(message, ErrorData::invalid_request(reason, None))
            });
        }
    }
    if !streams.is_empty() {
        let events = stream::iter(plain_responses).map(format_event);
        return build_sse_response(events.chain(stream::select_all(streams)));
    }
    let mut batch = BatchResponse::default();
    for response in plain_responses {
        batch.push_response(&response);
    }
    match batch.into_json() {
        Some(json) => build_json_response(StatusCode::OK, json),
        None => StatusCode::ACCEPTED.into_response(),
    }
}
