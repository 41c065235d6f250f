//! Validation of the `Host` and `Origin` headers.

use axum::{
    extract::Request,
    http::{HeaderMap, Method, header},
};

use crate::{
    error::{Error, Result},
    loopback::{is_loopback_host, parse_ip_address},
    server::Server,
};

/// Whether `server` is configured to accept requests from other machines.
pub(crate) fn allows_remote_access(server: &Server) -> bool {
    server.settings.http.allow_anonymous || server.pipeline.has_authenticator()
}

/// The first allowed host that names another machine, or this one as others see it.
pub(super) fn find_public_host(server: &Server) -> Option<&str> {
    let mut hosts = server.settings.http.hosts.iter().map(|host| strip_port(host));
    hosts.find(|name| !is_loopback_host(name) && !name.ends_with(".localhost"))
}

/// Returns the request's authority if it is allowed. This prevents DNS rebinding: a web page can
/// resolve its own domain to this machine, but cannot change the `Host` header.
pub(crate) fn check_host<'a>(server: &Server, request: &'a Request) -> Result<&'a str> {
    let header = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let authority =
        header.or_else(|| Some(request.uri().authority()?.as_str())).unwrap_or_default();
    let name = strip_port(authority);
    let http = &server.settings.http;
    if is_loopback_host(name)
        || http
            .hosts
            .iter()
            .any(|host| host.eq_ignore_ascii_case(name) || host.eq_ignore_ascii_case(authority))
        || (allows_remote_access(server) && parse_ip_address(name).is_some())
    {
        return Ok(authority);
    }
    Err(Error::forbidden(format!(
        "The host {name:?} is not allowed. Start the server with --allow-host to allow it."
    )))
}

/// Returns whether the response needs CORS headers, which only `--allow-origin` origins get.
///
/// Same-origin and loopback requests are accepted without them, so a browser still blocks calls
/// from other local pages.
pub(crate) fn check_origin(server: &Server, request: &Request, host: &str) -> Result<bool> {
    let Some(value) = request.headers().get(header::ORIGIN) else { return Ok(false) };
    let origin = value.to_str().unwrap_or_default();
    if is_listed_origin(server, origin) {
        return Ok(true);
    }
    let authority = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
    let is_same_origin_or_loopback = authority.is_some_and(|authority| {
        authority.eq_ignore_ascii_case(host) || is_loopback_host(strip_port(authority))
    });
    if is_same_origin_or_loopback && request.method() != Method::OPTIONS {
        return Ok(false);
    }
    Err(Error::forbidden(format!(
        "The origin {origin:?} is not allowed. Start the server with --allow-origin to allow it."
    )))
}

/// Prevents CSRF for a body that a browser posts without a CORS preflight. Unlike [`check_origin`],
/// it also rejects other pages on this machine.
pub(super) fn check_form_origin(server: &Server, headers: &HeaderMap) -> Result<()> {
    let get_header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_allowed = match (get_header("origin"), get_header("sec-fetch-site")) {
        (Some(origin), _) if is_listed_origin(server, origin) => true,
        (_, Some(site)) => matches!(site, "same-origin" | "none"),
        (Some(origin), None) => {
            origin.split_once("://").map(|(_, authority)| authority) == get_header("host")
        }
        (None, None) => true,
    };
    is_allowed.then_some(()).ok_or_else(|| {
        Error::forbidden("A multipart post from another origin is not allowed. Start the server with --allow-origin to allow it.")
    })
}

fn is_listed_origin(server: &Server, origin: &str) -> bool {
    server.settings.http.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
}

fn strip_port(authority: &str) -> &str {
    let split = authority
        .rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    split.map_or(authority, |(name, _)| name)
}
