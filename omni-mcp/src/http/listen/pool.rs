//! The open connections. At the connection, file descriptor or memory limit, those that have been
//! blocked on their peer longest are evicted, so that they cannot starve active clients.

use std::{io, net::SocketAddr, time::Duration};

use axum::{Router, http::header::CONNECTION};
use foldhash::HashMap;
use tokio::{
    net::{TcpListener, TcpStream},
    task::{self, AbortHandle, JoinSet},
    time::{Instant, MissedTickBehavior, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    activity::{Activity, PeerWait},
    connection::HttpConnection,
};
use crate::{
    error::Error,
    http::{response::build_problem_response, routes::Routes},
    overload::report_rejection,
    server::HttpSettings,
};

/// A connection that has waited less than this is never evicted, as normal clients cause such
/// waits.
const MIN_IDLE_BEFORE_EVICTION: Duration = Duration::from_millis(250);

/// The interval at which the pool checks again while it waits for connections to close.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How long the connection limit stays reduced after file descriptors are exhausted.
const FD_EXHAUSTION_BACKOFF: Duration = Duration::from_secs(10);

/// The lower bound of the reduced limit, as other code may be using the file descriptors.
const MIN_REDUCED_LIMIT: usize = 64;

/// The memory limit for buffered request and response data, as a multiple of `max_body_bytes`.
const MAX_BUFFERED_BODIES: usize = 64;

pub(in crate::http) struct ConnectionPool {
    routes: Routes,
    max_connections: usize,
    max_buffered_bytes: usize,
    header_timeout: Duration,
    body_timeout: Duration,
    /// The limit after file descriptor exhaustion, and its expiry time.
    reduced_limit: Option<(usize, Instant)>,
    tasks: JoinSet<()>,
    connections: HashMap<task::Id, (AbortHandle, Activity)>,
    shutdown_token: CancellationToken,
}

impl ConnectionPool {
    pub fn new(routes: impl Into<Routes>, http: &HttpSettings, max_body_bytes: usize) -> Self {
        Self {
            // The conversion turns handlers into routes once, instead of for each request.
            routes: routes.into(),
            max_connections: http.max_connections,
            max_buffered_bytes: max_body_bytes.saturating_mul(MAX_BUFFERED_BODIES),
            header_timeout: http.header_timeout,
            body_timeout: http.body_timeout,
            reduced_limit: None,
            tasks: JoinSet::new(),
            connections: HashMap::default(),
            shutdown_token: CancellationToken::new(),
        }
    }

    /// Accepts and serves connections until the future is dropped.
    pub async fn accept_connections(&mut self, listener: TcpListener) {
        let mut memory_check_interval = tokio::time::interval(MIN_IDLE_BEFORE_EVICTION);
        memory_check_interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, peer)) => {
                        let routes = if self.wait_for_capacity().await { self.routes.clone() } else { self.build_rejection_router().into() };
                        self.spawn_connection(routes, stream, peer);
                    }
                    Err(error) if is_connection_error(&error) => {}
                    Err(error) => self.handle_fd_exhaustion(&error).await,
                },
                _ = memory_check_interval.tick(), if !self.connections.is_empty() => self.enforce_memory_limit(),
            }
        }
    }

    /// Waits for the responses to fully received requests, and evicts connections blocked on a
    /// read.
    pub async fn drain_connections(&mut self) {
        self.shutdown_token.cancel();
        while !self.connections.is_empty() {
            for (id, _) in self.list_evictable().into_iter().filter(|(_, wait)| !wait.is_write) {
                self.evict_connection(id);
            }
            sleep(POLL_INTERVAL).await;
            self.remove_finished_connections();
        }
    }

    fn spawn_connection(&mut self, routes: Routes, stream: TcpStream, peer: SocketAddr) {
        let activity = Activity::default();
        activity.mark_idle();
        let connection = HttpConnection {
            routes,
            header_timeout: self.header_timeout,
            body_timeout: self.body_timeout,
            activity: activity.clone(),
            shutdown_token: self.shutdown_token.child_token(),
        };
        let task = self.tasks.spawn(connection.serve(stream, peer));
        self.connections.insert(task.id(), (task, activity));
    }

    fn get_connection_limit(&self) -> usize {
        let reduced_limit = self.reduced_limit.filter(|(_, until)| Instant::now() < *until);
        reduced_limit.map_or(self.max_connections, |(limit, _)| limit.min(self.max_connections))
    }

    /// Evicts connections if the pool is full, and returns whether one more fits.
    async fn wait_for_capacity(&mut self) -> bool {
        let (limit, start_time) = (self.get_connection_limit(), Instant::now());
        loop {
            self.remove_finished_connections();
            if let Some(excess) = self.connections.len().checked_sub(limit) {
                // Evicting in batches amortizes the scan over all connections.
                self.evict_longest_waiting(excess + 1 + limit / 16);
            }
            if self.connections.len() < limit {
                return true;
            }
            if self.list_peer_waits().next().is_none()
                || start_time.elapsed() > MIN_IDLE_BEFORE_EVICTION * 2
            {
                return false;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Reduces the connection limit temporarily, because procedures need file descriptors too.
    async fn handle_fd_exhaustion(&mut self, error: &io::Error) {
        self.remove_finished_connections();
        let limit = (self.connections.len() - self.connections.len() / 8).max(MIN_REDUCED_LIMIT);
        if self.reduced_limit.is_none_or(|(_, until)| until <= Instant::now()) {
            tracing::warn!(%error, limit, "keeping fewer connections, as no more can be accepted");
            self.reduced_limit = Some((limit, Instant::now() + FD_EXHAUSTION_BACKOFF));
        }
        self.evict_longest_waiting(
            self.connections.len().saturating_sub(self.get_connection_limit()) + 1,
        );
        sleep(POLL_INTERVAL).await;
    }

    fn enforce_memory_limit(&mut self) {
        self.remove_finished_connections();
        let mut buffered_bytes: usize = self.list_peer_waits().map(|(_, wait)| wait.bytes).sum();
        if buffered_bytes <= self.max_buffered_bytes {
            return;
        }
        for (id, wait) in self.list_evictable() {
            if wait.bytes > 0 && buffered_bytes > self.max_buffered_bytes {
                buffered_bytes = buffered_bytes.saturating_sub(wait.bytes);
                self.evict_connection(id);
            }
        }
    }

    fn list_peer_waits(&self) -> impl Iterator<Item = (task::Id, PeerWait)> {
        self.connections
            .iter()
            .filter_map(|(id, (_, activity))| Some((*id, activity.get_peer_wait()?)))
    }

    /// The connections that may be evicted, sorted by longest wait first.
    fn list_evictable(&self) -> Vec<(task::Id, PeerWait)> {
        let now = Instant::now();
        let mut evictable: Vec<_> = self
            .list_peer_waits()
            .filter(|(_, wait)| wait.since + MIN_IDLE_BEFORE_EVICTION < now)
            .collect();
        evictable.sort_unstable_by_key(|(_, wait)| wait.since);
        evictable
    }

    fn evict_longest_waiting(&mut self, count: usize) {
        for (id, _) in self.list_evictable().into_iter().take(count) {
            self.evict_connection(id);
        }
    }

    fn evict_connection(&mut self, id: task::Id) {
        self.connections.remove(&id).inspect(|(task, _)| task.abort());
        metrics::counter!("omni_mcp_connections_shed_total").increment(1);
    }

    fn remove_finished_connections(&mut self) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.connections.remove(&ended.map_or_else(|aborted| aborted.id(), |(id, ())| id));
        }
    }

    fn build_rejection_router(&self) -> Router {
        let limit = self.get_connection_limit();
        let name = if limit < self.max_connections { "ulimit -n" } else { "--max-connections" };
        report_rejection("max_connections");
        let message = format!(
            "The server is at its limit of {limit} connections ({name}). The request was not processed; retry later."
        );
        Router::new().fallback(async || {
            ([(CONNECTION, "close")], build_problem_response(&Error::unavailable(message)))
        })
    }
}

/// Whether an `accept` error affects only one connection, and not the listener.
fn is_connection_error(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset};
    matches!(error.kind(), ConnectionAborted | ConnectionRefused | ConnectionReset)
}
