//! Sends one HTTP request to a worker.

use std::{net::Ipv4Addr, sync::Arc};

use axum::{
    BoxError,
    body::{Body, Bytes},
    extract::Request,
    http::{HeaderValue, header, request::Parts},
    response::Response,
};
use futures_util::StreamExt;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::{
    cli::dev::worker::Worker,
    error::{Error, Result},
    http::header_names::SESSION_ID,
    spawn::spawn_task,
};

/// A request to the MCP endpoint, which can be sent several times.
#[derive(Clone)]
pub(super) struct McpRequest {
    pub parts: Parts,
    pub body: Bytes,
}

impl McpRequest {
    /// Stops reading after `max_bytes` is exceeded, which is enough for the worker to reject it.
    pub async fn read_request(request: Request, max_bytes: usize) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let (mut chunks, mut body) = (body.into_data_stream(), Vec::new());
        while body.len() <= max_bytes
            && let Some(chunk) = chunks.next().await
        {
            body.extend_from_slice(&chunk.map_err(|error| {
                Error::invalid_input(format!("The body could not be read: {error}"))
            })?);
        }
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.headers.remove(header::TRANSFER_ENCODING);
        Ok(Self { parts, body: body.into() })
    }

    pub fn with_body(&self, body: Vec<u8>) -> Self {
        Self { parts: self.parts.clone(), body: body.into() }
    }

    /// Sends the request, with `session_id` in place of the client's.
    pub async fn send_to_worker(
        &self,
        worker: &Arc<Worker>,
        session_id: Option<&HeaderValue>,
    ) -> Result<Response> {
        let mut request = Request::from_parts(self.parts.clone(), self.body.clone().into());
        if let Some(session_id) = session_id {
            request.headers_mut().insert(SESSION_ID, session_id.clone());
        }
        send_request(worker, request).await
    }
}

/// Uses a connection of its own, so that a client's disconnect reaches the worker. The response
/// keeps `worker` running until its body is dropped.
pub(super) async fn send_request(worker: &Arc<Worker>, request: Request) -> Result<Response> {
    let send = async {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, worker.report.port)).await?;
        stream.set_nodelay(true)?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        spawn_task(async { _ = connection.await });
        Ok::<_, BoxError>(sender.send_request(request).await?)
    };
    let response = send.await.map_err(|error| {
        Error::unavailable(format!("The server did not respond: {error}. Its log has the cause."))
    })?;
    let worker = worker.clone();
    let hold_worker = move |frame| {
        let _ = &worker;
        frame
    };
    Ok(response.map(|body| Body::new(body.map_frame(hold_worker))))
}
