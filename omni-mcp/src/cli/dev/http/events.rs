//! The workers' streams of server-sent events.

use std::{convert::Infallible, pin::pin, sync::Arc};

use axum::body::Body;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use memchr::memmem;
use tokio::sync::mpsc;

use super::{request::McpRequest, session::Session};
use crate::{
    cli::dev::{
        message::{Message, build_list_changes},
        worker::{ActiveWorker, Worker},
    },
    http::response::is_sse_response,
    spawn::spawn_task,
};

const EVENT_SEPARATOR: &[u8] = b"\n\n";

/// How many events wait for a slow client.
const EVENT_CAPACITY: usize = 16;

/// A client's stream without an end: a session's GET request, or `subscriptions/listen`.
struct FollowedStream {
    active_worker: ActiveWorker,
    request: McpRequest,
    session: Option<Arc<Session>>,
    is_acknowledged: bool,
    sender: mpsc::Sender<Vec<u8>>,
}

/// Applies [`Message::tag_request_id`] to each message of `body`.
pub(super) fn tag_request_ids(body: Body, generation: u64) -> Body {
    Body::from_stream(split_events(body).map_ok(move |event| {
        let tagged = parse_event(&event).map(|message| message.tag_request_id(generation));
        tagged.map_or(event, |text| format_event(&text))
    }))
}

/// Continues `body`, the response of `worker` to `request`, with that of each later worker.
pub(super) fn follow_stream(
    body: Body,
    worker: Arc<Worker>,
    active_worker: ActiveWorker,
    request: McpRequest,
    session: Option<Arc<Session>>,
) -> Body {
    let (sender, mut events) = mpsc::channel(EVENT_CAPACITY);
    let client = sender.clone();
    let stream = FollowedStream { active_worker, request, session, is_acknowledged: false, sender };
    spawn_task(async move {
        tokio::select! {
            _ = stream.forward_events(body, worker) => {}
            () = client.closed() => {}
        }
    });
    Body::from_stream(stream::poll_fn(move |cx| events.poll_recv(cx)).map(Ok::<_, Infallible>))
}

impl FollowedStream {
    async fn forward_events(mut self, mut body: Body, mut worker: Arc<Worker>) -> Option<()> {
        loop {
            if self.session.as_ref().is_some_and(|session| session.mark_notified(&worker)) {
                self.send_messages(build_list_changes().into()).await?;
            }
            worker = self.forward_until_replaced(body, worker).await?;
            let response = match &self.session {
                Some(session) => session.send_request(&worker, &self.request, &[]).await,
                None => self.request.send_to_worker(&worker, None).await,
            };
            body = response.ok().filter(is_sse_response)?.into_body();
        }
    }

    /// Returns the next worker, or `None` if `worker` ends the stream.
    async fn forward_until_replaced(
        &mut self,
        body: Body,
        worker: Arc<Worker>,
    ) -> Option<Arc<Worker>> {
        let (mut active_worker, generation) = (self.active_worker.clone(), worker.generation);
        let mut replacement = pin!(async move {
            let is_newer = |it: &Option<Arc<Worker>>| {
                it.as_ref().is_some_and(|worker| worker.generation > generation)
            };
            active_worker.wait_for(is_newer).await.ok()?.clone()
        });
        let mut events = pin!(split_events(body));
        loop {
            tokio::select! {
                biased;
                event = events.next() => match event? {
                    Ok(event) => self.forward_event(event, generation).await?,
                    // The worker has crashed, and will be restarted.
                    Err(_) => return replacement.await,
                },
                worker = &mut replacement => return worker,
            }
        }
    }

    async fn forward_event(&mut self, event: Vec<u8>, generation: u64) -> Option<()> {
        let Some(message) = parse_event(&event) else { return self.sender.send(event).await.ok() };
        if message.is_acknowledgement() && std::mem::replace(&mut self.is_acknowledged, true) {
            return self.send_messages(message.convert_acknowledgement()).await;
        }
        self.send_messages(vec![message.tag_request_id(generation)]).await
    }

    async fn send_messages(&self, messages: Vec<Vec<u8>>) -> Option<()> {
        self.sender.send(messages.iter().flat_map(|text| format_event(text)).collect()).await.ok()
    }
}

/// Each event includes its separator.
fn split_events(body: Body) -> impl Stream<Item = Result<Vec<u8>, axum::Error>> {
    let mut buffer = Vec::new();
    let split_chunk = move |chunk: axum::body::Bytes| {
        let (mut events, mut start) = (Vec::new(), buffer.len().saturating_sub(1));
        buffer.extend_from_slice(&chunk);
        while let Some(offset) = memmem::find(&buffer[start..], EVENT_SEPARATOR) {
            events.push(Ok(buffer.drain(..start + offset + EVENT_SEPARATOR.len()).collect()));
            start = 0;
        }
        stream::iter(events)
    };
    body.into_data_stream().map_ok(split_chunk).try_flatten()
}

/// A worker writes each message as one `data` line. Other events keep the connection alive.
fn parse_event(event: &[u8]) -> Option<Message<'_>> {
    let data = event.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(b"data:"))?;
    Some(data.trim_ascii()).filter(|text| !text.is_empty()).map(Message::parse)
}

fn format_event(message: &[u8]) -> Vec<u8> {
    [b"data: ", message, EVENT_SEPARATOR].concat()
}
