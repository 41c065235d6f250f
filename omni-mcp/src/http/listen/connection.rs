//! Serves one HTTP connection.

use std::{
    convert::Infallible,
    future::poll_fn,
    io,
    net::SocketAddr,
    pin::{Pin, pin},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::ConnectInfo,
    http::Request,
};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{io::AsyncWrite, net::TcpStream};
use tokio_util::sync::CancellationToken;

use super::{activity::Activity, batching::yield_if_busy};
use crate::http::routes::Routes;

const MAX_HEADER_BYTES: usize = 64 * 1024;

/// hyper adds the timeout to an `Instant`, which panics on overflow.
const MAX_HEADER_TIMEOUT: Duration = Duration::from_hours(24 * 365);

/// How long unread input is discarded before the socket is closed.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct HttpConnection {
    pub routes: Routes,
    pub header_timeout: Duration,
    pub body_timeout: Duration,
    pub activity: Activity,
    /// A child token for each connection, because every poll locks the token.
    pub shutdown_token: CancellationToken,
}

impl HttpConnection {
    pub async fn serve(self, mut stream: TcpStream, peer: SocketAddr) {
        _ = stream.set_nodelay(true);
        self.serve_requests(&mut stream, peer).await;
        self.activity.mark_idle();
        self.shutdown_token
            .run_until_cancelled(tokio::time::timeout(LINGER_TIMEOUT, close_lingering(stream)))
            .await;
    }

    async fn serve_requests(&self, stream: &mut TcpStream, peer: SocketAddr) {
        let service = service_fn(async |request: Request<_>| {
            let mut request = request.map(|body| Body::new(self.activity.track_request_body(body)));
            request.extensions_mut().insert(ConnectInfo(peer));
            let response = self.routes.dispatch_request(request).await;
            yield_if_busy(peer, response.body().size_hint().lower()).await;
            Ok::<_, Infallible>(
                response.map(|body| self.activity.clone().track_response_body(body)),
            )
        });
        let socket = self.activity.clone().track_socket(stream, self.body_timeout);
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.header_timeout.min(MAX_HEADER_TIMEOUT))
                .max_header_size(MAX_HEADER_BYTES)
                .serve_connection(TokioIo::new(socket), service)
        );
        if self.shutdown_token.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}

/// Closing a socket with unread input sends a TCP reset. A client that is still sending a rejected
/// body would see the reset instead of the error response.
async fn close_lingering(mut stream: TcpStream) -> io::Result<()> {
    poll_fn(|cx| Pin::new(&mut stream).poll_shutdown(cx)).await?;
    loop {
        stream.readable().await?;
        match discard_input(&stream) {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => tokio::task::coop::consume_budget().await,
        }
    }
}

/// Separate from `close_lingering`, so that the buffer is not stored in each connection's future.
fn discard_input(stream: &TcpStream) -> io::Result<usize> {
    stream.try_read(&mut [0; 16 * 1024])
}
