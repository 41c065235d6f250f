//! The accept loop. `axum::serve` has no limits, so idle peers could hold connections indefinitely.

mod activity;
mod batching;
mod connection;
mod pool;

use std::{fmt::Display, io, net::SocketAddr};

use axum::Router;
pub(super) use pool::ConnectionPool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    host::{allows_remote_access, find_public_host},
    routes::Routes,
};
use crate::{
    error::Result,
    server::{HttpSettings, Server},
};

impl Server {
    /// Serves [`router`](Self::router) at `address` until the process receives a shutdown signal,
    /// and then [shuts down](Self::shutdown).
    ///
    /// A bare port, such as `8080`, binds to loopback. A non-loopback address, a public host name
    /// or a trusted proxy requires an authenticator or
    /// [`allow_anonymous`](crate::Builder::allow_anonymous).
    pub async fn serve_http(&self, address: impl Display) -> Result<()> {
        let address = resolve_bare_port(address.to_string());
        let format_listen_error = |error| format_listen_error(&address, &error);
        let socket_addresses: Vec<_> =
            tokio::net::lookup_host(&address).await.map_err(format_listen_error)?.collect();
        self.check_exposure(&socket_addresses)?;
        let listener = TcpListener::bind(&*socket_addresses).await.map_err(format_listen_error)?;
        self.prepare_to_serve().await?;
        let index = crate::web::build_index_router(self);
        self.run_listener(listener, index, self.install_signal_handlers()?).await
    }

    /// As [`serve_http`](Self::serve_http), on `listener` and until `shutdown` completes or
    /// [`shutdown`](Self::shutdown) is called. It installs no signal handlers.
    ///
    /// `routes` get the requests for every other path. The connection limits apply to them, but not
    /// the authenticator or the `Host` and `Origin` checks.
    ///
    /// ```no_run
    /// use axum::{Router, routing::get};
    /// use omni_mcp::prelude::*;
    ///
    /// # async fn serve(server: Server) -> Result<()> {
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
    /// let routes = Router::new().route("/version", get(async || "1.0.0"));
    /// server.serve_listener(listener, routes, async { _ = tokio::signal::ctrl_c().await }).await
    /// # }
    /// ```
    pub async fn serve_listener(
        &self,
        listener: TcpListener,
        routes: Router,
        shutdown: impl Future<Output = ()>,
    ) -> Result<()> {
        self.check_exposure(&[listener.local_addr()?])?;
        self.prepare_to_serve().await?;
        self.run_listener(listener, routes, shutdown).await
    }

    async fn run_listener(
        &self,
        listener: TcpListener,
        extra_routes: Router,
        shutdown: impl Future<Output = ()>,
    ) -> Result<()> {
        self.log_urls(listener.local_addr()?);
        let limits = self.pipeline.limits();
        let max_body_bytes = limits.max_request_bytes.max(limits.max_result_bytes);
        let routes = Routes::new(self, extra_routes);
        let mut pool = ConnectionPool::new(routes, &self.settings.http, max_body_bytes);
        tokio::select! {
            () = pool.accept_connections(listener) => {}
            () = shutdown => {}
            () = self.pipeline.shutdown_token().cancelled() => {}
        }
        tracing::info!("shutting down");
        let finish = async { tokio::join!(self.pipeline.drain_calls(), pool.drain_connections()) };
        self.run_with_shutdown_timeout(finish).await.map(drop)
    }

    /// Fails if other machines could call a server that has no authenticator.
    pub(crate) fn check_exposure(&self, addresses: &[SocketAddr]) -> Result<()> {
        let http = &self.settings.http;
        let public_host = find_public_host(self);
        if allows_remote_access(self) {
            if public_host.is_some()
                && !self.pipeline.has_authenticator()
                && http.trusted_proxies.is_empty()
            {
                tracing::warn!(
                    "callers behind a proxy share rate limits and idempotency keys; \
                     pass --trusted-proxy to tell them apart"
                );
            }
            return Ok(());
        }
        let exposure = if let Some(address) = addresses.iter().find(|it| !it.ip().is_loopback()) {
            format!("the non-loopback address {address}")
        } else if let Some(host) = public_host {
            format!("the public host {host} (--allow-host, --public-url)")
        } else if !http.trusted_proxies.is_empty() {
            "the clients of a proxy (--trusted-proxy)".to_owned()
        } else {
            return Ok(());
        };
        Err(format!(
            "cannot serve {exposure} without an authenticator. \
             Add `.authenticate(..)`, --tokens-file or --jwt-issuer, or pass --allow-anonymous"
        )
        .into())
    }

    fn log_urls(&self, address: SocketAddr) {
        let http = &self.settings.http;
        tracing::info!("serving MCP at http://{address}{}", http.path);
        tracing::info!(
            "serving REST at http://{address}/api/{{name}}, its description at \
             http://{address}/openapi.json, and health checks at http://{address}/healthz"
        );
        if self.settings.web.has_console() {
            tracing::info!("serving the console at http://{address}/console");
        }
        if let Some(url) = &http.public_url {
            tracing::info!("clients reach MCP at {url}{}", http.path);
        }
    }
}

/// Serves `router` with the default connection limits, until `shutdown_token` is cancelled.
pub(crate) async fn serve_router(
    listener: TcpListener,
    router: Router,
    max_body_bytes: usize,
    shutdown_token: CancellationToken,
) {
    let mut pool = ConnectionPool::new(router, &HttpSettings::default(), max_body_bytes);
    shutdown_token.run_until_cancelled(pool.accept_connections(listener)).await;
    pool.drain_connections().await;
}

/// Expands a bare port to a loopback address, and returns any other `address` unchanged.
pub(crate) fn resolve_bare_port(address: String) -> String {
    match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) if !address.starts_with("::") => format!("127.0.0.1:{port}"),
        _ => address,
    }
}

pub(crate) fn format_listen_error(address: &str, error: &io::Error) -> String {
    format!("cannot listen on {address}: {error}")
}
