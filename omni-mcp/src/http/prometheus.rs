//! `GET /metrics`, on a separate listener.
//!
//! Behind a proxy every peer appears local, so a route on the main listener could not be
//! restricted.

use std::time::Duration;

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header, uri::Authority},
    routing::get,
};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder};
use tokio::net::TcpListener;

use super::listen::{ConnectionPool, format_listen_error, resolve_bare_port};
use crate::{
    error::Result,
    loopback::{is_loopback_host, parse_ip_address},
    server::HttpSettings,
    spawn::spawn_task,
};

/// In seconds, from the duration of a trivial call to the default timeout.
const HISTOGRAM_BUCKETS: [f64; 14] =
    [0.0001, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0];

/// The recorder retains every sample until `run_upkeep` aggregates them.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

const MAX_CONNECTIONS: usize = 32;

/// Installs the global metrics recorder, and serves it at `address` until the runtime stops.
pub(crate) async fn start_exporter(address: String) -> Result<()> {
    let address = resolve_bare_port(address);
    let listener =
        TcpListener::bind(&address).await.map_err(|error| format_listen_error(&address, &error))?;
    let address = listener.local_addr()?;
    let recorder = PrometheusBuilder::new()
        .set_buckets_for_metric(Matcher::Prefix("omni_mcp_".to_owned()), &HISTOGRAM_BUCKETS)?
        .install_recorder()?;
    let upkeep_recorder = recorder.clone();
    spawn_task(async move {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            upkeep_recorder.run_upkeep();
        }
    });

    let scrape = async move |headers: HeaderMap| {
        if address.ip().is_loopback() && !is_localhost_or_ip(&headers) {
            return Err((
                StatusCode::FORBIDDEN,
                "The Host header must be localhost or an IP address.\n",
            ));
        }
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], recorder.render()))
    };
    let http = HttpSettings { max_connections: MAX_CONNECTIONS, ..HttpSettings::default() };
    let mut pool =
        ConnectionPool::new(Router::new().route("/metrics", get(scrape)), &http, usize::MAX);
    spawn_task(async move { pool.accept_connections(listener).await });
    tracing::info!("serving metrics at http://{address}/metrics");
    Ok(())
}

/// Any other `Host` could be a DNS rebinding attempt.
fn is_localhost_or_ip(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| {
        is_loopback_host(host.host()) || parse_ip_address(host.host()).is_some()
    })
}
