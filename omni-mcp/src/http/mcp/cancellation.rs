//! `notifications/cancelled` from a legacy client, which keeps its HTTP request open.
//!
//! Request ids are unique only within one client, so a request without `Mcp-Session-Id` can be
//! cancelled only by a disconnect.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
};

use axum::{body::Body, http::HeaderValue, response::Response};
use foldhash::HashMap;
use futures_util::{FutureExt, StreamExt, stream};
use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

use super::{headers::get_session_id, sse::build_sse_response};
use crate::{auth::Caller, http::response::is_sse_response, sync::lock};

/// The caller's key, the `Mcp-Session-Id` and the request id.
type RequestKey = (String, HeaderValue, RequestId);

#[derive(Clone, Default)]
pub(super) struct InFlightRequests(Arc<Mutex<HashMap<RequestKey, CancellationToken>>>);

/// Keeps one request registered in `InFlightRequests` until it is dropped.
struct InFlightGuard {
    requests: InFlightRequests,
    key: RequestKey,
    token: CancellationToken,
}

impl InFlightRequests {
    /// Awaits `response_future`. Cancelling the request's id cancels its token, and then drops the
    /// future or its body stream.
    pub async fn run_cancellable(
        &self,
        caller: &Caller,
        request: Option<(RequestId, CancellationToken)>,
        mut response_future: Pin<&mut impl Future<Output = Response>>,
    ) -> Response {
        let Some((id, token)) = request else { return response_future.await };
        let ready = match response_future.as_mut().now_or_never() {
            // Most calls complete on the first poll, and need no table entry.
            Some(response) if !is_sse_response(&response) => return response,
            ready => ready,
        };
        let key = build_key(caller, id);
        lock(&self.0).insert(key.clone(), token.clone());
        let guard = InFlightGuard { requests: self.clone(), key, token };
        let response = match ready {
            None => guard.token.run_until_cancelled(response_future).await,
            ready => ready,
        };
        match response {
            Some(response) if is_sse_response(&response) => response.map(|body| {
                Body::from_stream(body.into_data_stream().take_until(guard.wait_for_cancellation()))
            }),
            Some(response) => response,
            // A cancelled request gets no JSON-RPC response, and only an SSE body may be empty.
            None => build_sse_response(stream::empty()),
        }
    }

    pub fn cancel_request(&self, caller: &Caller, id: RequestId) {
        lock(&self.0).get(&build_key(caller, id)).inspect(|token| token.cancel());
    }
}

fn build_key(caller: &Caller, id: RequestId) -> RequestKey {
    let session_id = get_session_id(caller.info.headers()).cloned();
    (caller.to_owner_key(), session_id.unwrap_or(HeaderValue::from_static("")), id)
}

impl InFlightGuard {
    async fn wait_for_cancellation(self) {
        self.token.cancelled().await;
    }
}

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        lock(&self.requests.0).remove(&self.key);
    }
}
