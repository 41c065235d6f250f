//! Responses that are streams of server-sent events.

use std::{
    convert::Infallible,
    task::{Poll, ready},
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    http::{
        HeaderName, StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};
use rmcp::model::{ErrorCode, ServerJsonRpcMessage};
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval_at},
};

use super::session::ResponseStream;
use crate::{
    http::response::{SSE_MEDIA_TYPE, build_json_response},
    mcp::{Revision, escape::to_single_line, exchange::Exchange},
    spawn::spawn_task,
};

/// Proxies close a connection that stays silent.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

/// How many events wait for a slow client, beside the backlog of the call.
const EVENT_CAPACITY: usize = 16;

/// Responds with JSON, unless a notification or one of `input_requests` precedes the response.
pub(super) async fn serve_exchange(
    mut exchange: Exchange,
    revision: Revision,
    mut input_requests: Option<ResponseStream>,
) -> Response {
    let (plain_response, first_request) = match &mut input_requests {
        None => (exchange.wait_for_plain_response().await, None),
        Some(requests) => tokio::select! {
            biased;
            response = exchange.wait_for_plain_response() => (response, None),
            Some(request) = requests.next() => (None, Some(format_request_event(&request))),
        },
    };
    let Some(response) = plain_response else {
        let Some((notifications, response)) = exchange.take_completed_messages() else {
            return stream_exchange(exchange, first_request, input_requests);
        };
        let events = notifications.into_iter().chain([response.json]).map(format_event);
        return build_sse_response(stream::iter(first_request.into_iter().chain(events)));
    };
    let lacks_capability = (response.outcome)
        .is_err_and(|error| error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY);
    let is_bad_request = lacks_capability && !revision.is_legacy();
    build_json_response(
        if is_bad_request { StatusCode::BAD_REQUEST } else { StatusCode::OK },
        response.json,
    )
}

fn stream_exchange(
    exchange: Exchange,
    first_request: Option<Bytes>,
    mut input_requests: Option<ResponseStream>,
) -> Response {
    let (sender, mut events) = mpsc::channel(EVENT_CAPACITY);
    // hyper polls a body only while the client reads, and the call must not wait for that.
    spawn_task(async move {
        let response =
            exchange.forward_notifications(|notification| sender.send(format_event(notification)));
        tokio::select! {
            response = response => drop(sender.send(format_event(response.json)).await),
            () = sender.closed() => {}
        }
    });
    let mut keep_alive = interval_at(Instant::now() + KEEP_ALIVE_INTERVAL, KEEP_ALIVE_INTERVAL);
    keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let events = stream::poll_fn(move |cx| {
        if let Poll::Ready(event) = events.poll_recv(cx) {
            return Poll::Ready(event);
        }
        if let Some(requests) = &mut input_requests
            && let Poll::Ready(Some(request)) = requests.poll_next_unpin(cx)
        {
            return Poll::Ready(Some(format_request_event(&request)));
        }
        ready!(keep_alive.poll_tick(cx));
        Poll::Ready(Some(Bytes::from_static(b":\n\n")))
    });
    build_sse_response(stream::iter(first_request).chain(events))
}

fn format_request_event(request: &ServerJsonRpcMessage) -> Bytes {
    format_event(serde_json::to_vec(request).expect("a message is plain data"))
}

/// Frames `json` in its own buffer, which may be large.
pub(super) fn format_event(json: Vec<u8>) -> Bytes {
    let mut event = to_single_line(json);
    event.reserve_exact("data: \n\n".len());
    event.splice(..0, *b"data: ");
    event.extend_from_slice(b"\n\n");
    event.into()
}

pub(super) fn build_sse_response(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let headers = [
        (CONTENT_TYPE, SSE_MEDIA_TYPE),
        (CACHE_CONTROL, "no-cache"),
        // Otherwise nginx holds the events back until the response ends.
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}
