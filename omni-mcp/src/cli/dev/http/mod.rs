//! The reverse proxy that gives the workers one address.
//!
//! It listens only on loopback and passes all headers on, so the workers' checks of the peer, `Host`
//! and `Origin` have the same results as without it.

mod events;
mod request;
mod session;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{Method, StatusCode},
    response::Response,
};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use self::{
    events::{follow_stream, tag_request_ids},
    request::{McpRequest, send_request},
    session::{Session, Sessions},
};
use super::{
    message::{CANCELLED, ClientInput, LISTEN},
    worker::{ActiveWorker, Worker},
};
use crate::{
    cli::usage::build_usage_error,
    error::{Error, Result},
    http::{
        listen::{format_listen_error, resolve_bare_port, serve_router},
        response::{build_problem_response, is_sse_response},
    },
    spawn::spawn_task,
};

/// How long clients have to read the last responses after the workers have exited.
pub(super) const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

struct Proxy {
    active_worker: ActiveWorker,
    sessions: Sessions,
}

pub(super) async fn bind_loopback(address: String) -> Result<TcpListener> {
    let address = resolve_bare_port(address);
    let format_error = |error| format_listen_error(&address, &error);
    let resolved: Vec<_> = tokio::net::lookup_host(&address).await.map_err(format_error)?.collect();
    if !resolved.iter().all(|address| address.ip().is_loopback()) {
        return Err(build_usage_error(format!(
            "`dev` listens only on loopback, and {address} is not a loopback address"
        )));
    }
    Ok(TcpListener::bind(&*resolved).await.map_err(format_error)?)
}

/// Serves from the start of the first worker until `shutdown_token` is cancelled.
pub(super) fn spawn_proxy(
    listener: TcpListener,
    mut active_worker: ActiveWorker,
    is_stdio: bool,
    shutdown_token: &CancellationToken,
) -> Result<JoinHandle<()>> {
    let (address, shutdown_token) = (listener.local_addr()?, shutdown_token.clone());
    Ok(spawn_task(async move {
        let first_worker = active_worker.wait_for(Option::is_some).await.map(|it| it.clone());
        let Some((mcp_path, max_body_bytes)) = first_worker
            .ok()
            .flatten()
            .map(|worker| (worker.report.mcp_path.clone(), worker.report.max_request_bytes))
        else {
            return;
        };
        if !is_stdio {
            tracing::info!("serving MCP at http://{address}{mcp_path}");
        }
        tracing::info!("serving the console at http://{address}/console");
        let proxy = Arc::new(Proxy { active_worker, sessions: Sessions::default() });
        let router = Router::new().fallback(async move |request: Request| {
            let result = proxy.forward_request(request).await;
            result.unwrap_or_else(|error| build_problem_response(&error))
        });
        serve_router(listener, router, max_body_bytes, shutdown_token).await;
    }))
}

impl Proxy {
    async fn forward_request(&self, request: Request) -> Result<Response> {
        let worker = self.active_worker.borrow().clone();
        let worker = worker
            .ok_or_else(|| Error::unavailable("No server is running. The log has the cause."))?;
        let subpath = request.uri().path().strip_prefix(&worker.report.mcp_path);
        if !subpath.is_some_and(|subpath| subpath.is_empty() || subpath.starts_with('/')) {
            return send_request(&worker, request).await;
        }
        let request = McpRequest::read_request(request, worker.report.max_request_bytes).await?;
        let session = self.sessions.find_session(&request);
        let input = ClientInput::parse(&request.body);
        let response = match &session {
            Some(session) => forward_in_session(session, &worker, &request, &input).await?,
            None => request.send_to_worker(&worker, None).await?,
        };
        let is_success = response.status().is_success();
        if let [message] = &input.messages[..]
            && message.method == "initialize"
        {
            self.sessions.open_session(&worker, &request, message, &response);
        } else if is_success && request.parts.method == Method::DELETE {
            self.sessions.remove_session(&request);
        }
        if !is_sse_response(&response) {
            return Ok(response);
        }
        let is_listen = matches!(&input.messages[..], [message] if message.method == LISTEN);
        if is_listen || request.parts.method == Method::GET {
            let active_worker = self.active_worker.clone();
            return Ok(response
                .map(|body| follow_stream(body, worker, active_worker, request.clone(), session)));
        }
        Ok(response.map(|body| tag_request_ids(body, worker.generation)))
    }
}

/// Sends each response and cancellation in `input` to the worker that has the request, and the
/// other messages to `active_worker`.
async fn forward_in_session(
    session: &Session,
    active_worker: &Arc<Worker>,
    request: &McpRequest,
    input: &ClientInput<'_>,
) -> Result<Response> {
    let mut last_response = None;
    for (worker, session_id) in session.list_bindings() {
        let responses = input.responses.iter().filter(|it| it.0 == worker.generation);
        let is_older = worker.generation != active_worker.generation;
        let cancellations = input.messages.iter().filter(|it| is_older && it.method == CANCELLED);
        let texts =
            responses.map(|it| it.1.clone()).chain(cancellations.map(|it| it.text.to_vec()));
        for text in texts.collect::<Vec<_>>() {
            last_response =
                request.with_body(text).send_to_worker(&worker, Some(&session_id)).await.ok();
        }
    }
    match &input.text {
        Some(text) => {
            let request = request.with_body(text.clone());
            session.send_request(active_worker, &request, &input.messages).await
        }
        // The worker that sent the request may have exited.
        None => Ok(last_response.unwrap_or_else(|| {
            let mut response = Response::new(Body::empty());
            *response.status_mut() = StatusCode::ACCEPTED;
            response
        })),
    }
}
