//! The builder's settings for HTTP.

use std::{net::IpAddr, time::Duration};

use http::{Uri, uri::Authority};
use ipnet::IpNet;

use super::Builder;

pub(crate) struct HttpSettings {
    pub path: String,
    pub public_url: Option<String>,
    pub authorization_server: Option<String>,
    /// The audience of the JWTs, if that is a URL: clients must ask the issuer for this very resource.
    #[cfg_attr(
        not(feature = "http"),
        allow(dead_code, reason = "only HTTP serves OAuth metadata")
    )]
    pub oauth_resource: Option<String>,
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
    /// The arguments of `trusted_proxy` that are no address or network.
    pub invalid_proxies: Vec<String>,
    pub allow_anonymous: bool,
    pub shared_store: bool,
    pub sticky_sessions: bool,
    pub max_sessions: usize,
    pub max_sessions_per_caller: usize,
    pub session_ttl: Duration,
    pub max_connections: usize,
    pub header_timeout: Duration,
    pub body_timeout: Duration,
}

impl HttpSettings {
    /// Whether every request of one client reaches this process, as opposed to any replica.
    #[cfg(feature = "http")]
    pub fn has_session_affinity(&self) -> bool {
        self.sticky_sessions || !self.shared_store
    }
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            path: "/mcp".to_owned(),
            public_url: None,
            authorization_server: None,
            oauth_resource: None,
            hosts: Vec::new(),
            origins: Vec::new(),
            trusted_proxies: Vec::new(),
            invalid_proxies: Vec::new(),
            allow_anonymous: false,
            shared_store: false,
            sticky_sessions: false,
            max_sessions: 1000,
            max_sessions_per_caller: 100,
            session_ttl: Duration::from_hours(1),
            max_connections: 10_000,
            header_timeout: Duration::from_secs(10),
            body_timeout: Duration::from_secs(30),
        }
    }
}

impl HttpSettings {
    pub(super) fn find_problems(&self) -> Vec<String> {
        let is_url = |url: &str| {
            url.parse::<Uri>().is_ok_and(|url| url.scheme().is_some()) && !url.contains('"')
        };
        let mut problems = Vec::new();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte);
        let first_segment = self.path.split('/').nth(1).unwrap_or_default();
        if !self.path.starts_with('/') || !self.path.bytes().all(is_plain) {
            problems.push(format!("--path {:?}: write a path like /mcp", self.path));
        } else if [
            "",
            "api",
            "approvals",
            "console",
            "healthz",
            "metrics",
            "openapi.json",
            ".well-known",
        ]
        .contains(&first_segment)
        {
            problems.push(format!("--path {:?}: the server's other routes are there", self.path));
        }
        for host in self
            .hosts
            .iter()
            .filter(|host| host.parse::<Authority>().is_err() || host.contains('*'))
        {
            problems.push(format!("--allow-host {host:?}: write one host, like mcp.example.com"));
        }
        for origin in
            self.origins.iter().filter(|origin| !is_url(origin) || origin.matches('/').count() != 2)
        {
            problems.push(format!(
                "--allow-origin {origin:?}: write one origin, like https://app.example.com"
            ));
        }
        for url in
            self.public_url.iter().chain(&self.authorization_server).filter(|url| !is_url(url))
        {
            problems.push(format!("{url:?} is not a URL; write one like https://mcp.example.com"));
        }
        for proxy in &self.invalid_proxies {
            problems.push(format!(
                "--trusted-proxy {proxy:?}: write an address or a network, like 10.0.0.0/8"
            ));
        }
        problems
    }
}

impl Builder {
    /// Where MCP is served over HTTP. The default is `/mcp`.
    pub fn path(mut self, path: impl AsRef<str>) -> Self {
        path.as_ref().trim_end_matches('/').clone_into(&mut self.settings.http.path);
        self
    }

    /// The URL at which clients reach the router, such as `https://shop.example.com`. Its host is
    /// allowed, and OAuth metadata names it.
    pub fn public_url(mut self, url: impl AsRef<str>) -> Self {
        let http = &mut self.settings.http;
        let url = url.as_ref().trim_end_matches('/');
        http.hosts.extend(
            url.parse::<Uri>().ok().and_then(|url| url.host().map(str::to_ascii_lowercase)),
        );
        http.public_url = Some(url.to_owned());
        self
    }

    /// Points clients to the OAuth issuer whose tokens [`authenticate`](Self::authenticate) checks.
    pub fn authorization_server(mut self, issuer: impl Into<String>) -> Self {
        self.settings.http.authorization_server = Some(issuer.into());
        self
    }

    /// Accepts this name in the `Host` header, beside those of loopback; on any port, unless it has one.
    pub fn allow_host(mut self, host: impl AsRef<str>) -> Self {
        self.settings.http.hosts.push(host.as_ref().to_ascii_lowercase());
        self
    }

    /// Lets pages of this origin, such as `https://app.example.com`, call the server.
    pub fn allow_origin(mut self, origin: impl AsRef<str>) -> Self {
        self.settings.http.origins.push(origin.as_ref().trim_end_matches('/').to_ascii_lowercase());
        self
    }

    /// Takes the client's address from `X-Forwarded-For` if the peer is this address or is in this
    /// network, such as `10.0.0.0/8`. The address tells anonymous callers apart.
    pub fn trusted_proxy(mut self, network: impl AsRef<str>) -> Self {
        let (http, text) = (&mut self.settings.http, network.as_ref().trim());
        match text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)) {
            Some(network) => http.trusted_proxies.push(network),
            None => http.invalid_proxies.push(text.to_owned()),
        }
        self
    }

    /// Lets a server without an authenticator serve other machines: on an address other than
    /// loopback, under a public host name, or behind a trusted proxy.
    pub fn allow_anonymous(mut self) -> Self {
        self.settings.http.allow_anonymous = true;
        self
    }

    /// States that the load balancer sends all of a session's requests to one replica, which turns
    /// sessions on beside a shared [`store`](Self::store).
    pub fn sticky_sessions(mut self) -> Self {
        self.settings.http.sticky_sessions = true;
        self
    }

    /// How many sessions this process keeps; further clients are served without one. The default is 1,000.
    pub fn max_sessions(mut self, sessions: usize) -> Self {
        self.settings.http.max_sessions = sessions;
        self
    }

    /// How many sessions one caller keeps; a further one ends their least recently used one. The default is 100.
    pub fn max_sessions_per_caller(mut self, sessions: usize) -> Self {
        self.settings.http.max_sessions_per_caller = sessions;
        self
    }

    /// How long a session lasts with no request and no open stream. The default is an hour.
    pub fn session_ttl(mut self, ttl: Duration) -> Self {
        self.settings.http.session_ttl = ttl;
        self
    }

    /// How many connections `serve_http` keeps open. The default is 10,000.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.settings.http.max_connections = connections;
        self
    }

    /// How long `serve_http` waits for a request's headers, on a new or an idle connection. The
    /// default is 10 s.
    pub fn header_timeout(mut self, timeout: Duration) -> Self {
        self.settings.http.header_timeout = timeout;
        self
    }

    /// How long a request's body may take to arrive, and how long `serve_http` waits for a client that
    /// reads nothing of its response. The default is 30 s.
    pub fn body_timeout(mut self, timeout: Duration) -> Self {
        self.settings.http.body_timeout = timeout;
        self
    }
}
