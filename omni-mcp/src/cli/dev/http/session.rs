//! The sessions of legacy clients. A client keeps its first id, and each worker has another.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use axum::{
    http::{HeaderValue, Method},
    response::Response,
};
use http_body_util::BodyExt;

use super::request::McpRequest;
use crate::{
    cli::dev::{handshake::Handshake, message::Message, worker::Worker},
    error::Result,
    http::header_names::{METHOD, NAME, PROTOCOL_VERSION, SESSION_ID},
    sync::lock,
};

/// Beyond this, the least recently used session ends with its worker.
const MAX_SESSIONS: usize = 1000;

/// By the client's id, the most recently used first.
#[derive(Default)]
pub(super) struct Sessions(Mutex<VecDeque<(HeaderValue, Arc<Session>)>>);

pub(super) struct Session {
    /// Locked during a replay, and during a request that a later replay must include.
    replay: tokio::sync::Mutex<Replay>,
    /// The session's id at each worker.
    bindings: Mutex<Vec<(Weak<Worker>, HeaderValue)>>,
    /// The generation of the newest worker that the client knows of.
    notified_generation: AtomicU64,
}

struct Replay {
    handshake: Handshake,
    /// The last POST that a worker accepted. The replay uses its credentials, so that a caller who
    /// knows only the session's id cannot become its owner.
    template: McpRequest,
}

impl Sessions {
    pub fn find_session(&self, request: &McpRequest) -> Option<Arc<Session>> {
        let (id, mut sessions) = (request.parts.headers.get(SESSION_ID)?, lock(&self.0));
        let index = sessions.iter().position(|(existing_id, _)| existing_id == id)?;
        let entry = sessions.remove(index)?;
        sessions.push_front(entry.clone());
        Some(entry.1)
    }

    /// Adds the session that `worker` has opened in its `response` to `initialize`, if any.
    pub fn open_session(
        &self,
        worker: &Arc<Worker>,
        request: &McpRequest,
        initialize: &Message,
        response: &Response,
    ) {
        let Some(id) = response.headers().get(SESSION_ID) else { return };
        let mut handshake = Handshake::default();
        handshake.record_message(initialize);
        let session = Session {
            replay: Replay { handshake, template: request.with_body(Vec::new()) }.into(),
            bindings: vec![(Arc::downgrade(worker), id.clone())].into(),
            notified_generation: worker.generation.into(),
        };
        let mut sessions = lock(&self.0);
        sessions.push_front((id.clone(), Arc::new(session)));
        sessions.truncate(MAX_SESSIONS);
    }

    pub fn remove_session(&self, request: &McpRequest) {
        lock(&self.0).retain(|(id, _)| Some(id) != request.parts.headers.get(SESSION_ID));
    }
}

impl Session {
    /// The running workers that have this session, each with its id there.
    pub fn list_bindings(&self) -> Vec<(Arc<Worker>, HeaderValue)> {
        let mut bindings = lock(&self.bindings);
        bindings.retain(|(worker, _)| worker.strong_count() > 0);
        bindings.iter().filter_map(|(worker, id)| Some((worker.upgrade()?, id.clone()))).collect()
    }

    /// Returns whether the client has not been told of `worker` before.
    pub fn mark_notified(&self, worker: &Worker) -> bool {
        self.notified_generation.fetch_max(worker.generation, Ordering::Relaxed) < worker.generation
    }

    /// Sends `request`, which holds `messages`, after any replay that `worker` needs. If the replay
    /// fails, the worker rejects the client's id as it does that of an expired session.
    pub async fn send_request(
        &self,
        worker: &Arc<Worker>,
        request: &McpRequest,
        messages: &[Message<'_>],
    ) -> Result<Response> {
        let replay = self.replay.lock().await;
        let binding = self.list_bindings().into_iter().find(|(it, _)| Arc::ptr_eq(it, worker));
        let id = match binding {
            Some((_, id)) => Some(id),
            None => replay.replay_handshake(worker).await.inspect(|id| {
                lock(&self.bindings).push((Arc::downgrade(worker), id.clone()));
            }),
        };
        let held_replay = messages.iter().any(Handshake::is_affected_by).then_some(replay);
        let response = request.send_to_worker(worker, id.as_ref()).await?;
        if response.status().is_success() && request.parts.method == Method::POST {
            let mut replay = match held_replay {
                Some(replay) => replay,
                None => self.replay.lock().await,
            };
            replay.template = request.with_body(Vec::new());
            for message in messages.iter().filter(|message| message.method != "initialize") {
                replay.handshake.record_message(message);
            }
        }
        Ok(response)
    }
}

impl Replay {
    /// Returns the id of the new session.
    async fn replay_handshake(&self, worker: &Arc<Worker>) -> Option<HeaderValue> {
        let mut id = None;
        for text in self.handshake.list_messages() {
            let mut request = self.template.with_body(text);
            // These describe the template's own body.
            for name in [SESSION_ID, METHOD, NAME, PROTOCOL_VERSION] {
                request.parts.headers.remove(name);
            }
            let response = request.send_to_worker(worker, id.as_ref()).await.ok()?;
            if id.is_none() {
                id = Some(response.headers().get(SESSION_ID)?.clone());
            }
            // Closing the connection before the response ends would cancel the request.
            response.into_body().collect().await.ok()?;
        }
        id
    }
}
