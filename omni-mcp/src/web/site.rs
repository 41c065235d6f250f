//! The checks that precede every page: `Host`, and for a POST its origin and size.

use std::sync::Arc;

use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, NestedPath, Request},
    http::{Extensions, HeaderMap, Method, header, request::Parts},
    response::Response,
};

use super::layout::Layout;
use crate::{
    auth::{AuthInfo, Surface, User},
    error::{Error, Result},
    http::{body::read_with_limits, host::check_host, proxy::find_client_address},
    pipeline::Pipeline,
    server::Server,
};

/// Where the pages are served, which determines how their user is identified.
#[derive(Clone)]
pub(super) enum Site {
    /// Beside the API. The server's authenticator identifies the user.
    Remote(Server),
    /// On a loopback port of its own, under a secret path that only `user`'s browser knows.
    Local { pipeline: Arc<Pipeline>, user: User },
}

impl Site {
    pub fn get_pipeline(&self) -> &Arc<Pipeline> {
        match self {
            Self::Remote(server) => &server.pipeline,
            Self::Local { pipeline, .. } => pipeline,
        }
    }

    pub fn get_public_url(&self) -> Option<&str> {
        match self {
            Self::Remote(server) => server.settings.http.public_url.as_deref(),
            Self::Local { .. } => None,
        }
    }

    pub fn has_console(&self) -> bool {
        matches!(self, Self::Remote(server) if server.settings.web.has_console())
    }

    async fn read_body(&self, body: Body) -> Result<Bytes> {
        match self {
            Self::Remote(server) => read_with_limits(server, body).await,
            Self::Local { pipeline, .. } => {
                let limits = pipeline.limits();
                let bytes = axum::body::to_bytes(body, limits.max_request_bytes).await;
                bytes.map_err(|_| limits.build_request_too_large_error())
            }
        }
    }
}

/// A request that passed the checks. It is not authenticated yet.
pub(super) struct PageRequest {
    pub site: Site,
    pub parts: Parts,
    /// The body of a POST, or else the query.
    form: Bytes,
}

impl FromRequest<Site> for PageRequest {
    type Rejection = Response;

    async fn from_request(request: Request, site: &Site) -> Result<Self, Response> {
        let host_check = match site {
            Site::Remote(server) => check_host(server, &request).map(drop),
            Site::Local { .. } => Ok(()),
        };
        let (parts, body) = request.into_parts();
        let form = Bytes::from(parts.uri.query().unwrap_or_default().to_owned());
        let mut request = Self { site: site.clone(), parts, form };
        let checks = async {
            host_check?;
            if request.parts.method == Method::POST {
                request.check_same_origin()?;
                request.form = site.read_body(body).await?;
            }
            Ok(())
        };
        match checks.await {
            Ok(()) => Ok(request),
            Err(error) => Err(request.create_layout(None).render_error(&error)),
        }
    }
}

impl PageRequest {
    pub fn get_field(&self, name: &str) -> Option<String> {
        let field = form_urlencoded::parse(&self.form).find(|(key, _)| key == name);
        field.map(|(_, value)| value.into_owned())
    }

    pub fn get_body(&self) -> &[u8] {
        &self.form
    }

    /// The relative URL of the router's root. Links are relative, so that they stay valid under
    /// any prefix that a parent router or a proxy removes.
    pub fn get_root(&self) -> String {
        match self.parts.uri.path().matches('/').count() {
            0 | 1 => "./".to_owned(),
            depth => "../".repeat(depth - 1),
        }
    }

    /// The origin at which the browser reached the server.
    pub fn get_origin(&self) -> Option<String> {
        build_origin(&self.parts.headers)
    }

    pub fn get_base_url(&self) -> Option<String> {
        build_base_url(self.site.get_public_url(), &self.parts.headers, &self.parts.extensions)
    }

    pub fn create_layout<'a>(&'a self, user: Option<&'a User>) -> Layout<'a> {
        let pipeline = self.site.get_pipeline();
        let mut layout = Layout::new(pipeline.name(), self.get_root());
        (layout.user, layout.has_session) = (user, super::sign_in::has_session(self));
        if self.site.has_console() {
            layout.links.push(("Console", "console"));
        }
        if matches!(self.site, Site::Local { .. }) || user.is_some_and(|it| !it.is_anonymous()) {
            layout.links.push(("All requests", "approvals"));
        } else if pipeline.has_authenticator() {
            layout.links.push(("Sign in", "approvals/sign-in?next=console"));
        }
        layout
    }

    /// The input of the authenticator, with `headers` in place of the request's.
    pub fn build_auth_info(&self, surface: Surface, headers: HeaderMap) -> AuthInfo {
        let extensions = self.parts.extensions.clone();
        let trusted_proxies = match &self.site {
            Site::Remote(server) => server.settings.http.trusted_proxies.as_slice(),
            Site::Local { .. } => &[],
        };
        let peer = find_client_address(trusted_proxies, &extensions, &self.parts.headers);
        AuthInfo::from_http_request(surface, headers, extensions, peer)
    }

    /// Stricter than the API's check: a browser attaches cookies to a form from any loopback port
    /// or `--allow-origin` origin.
    fn check_same_origin(&self) -> Result<()> {
        let headers = &self.parts.headers;
        // Browsers omit `Sec-Fetch-Site` on plain HTTP, except on loopback.
        let is_same_origin = match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
            (Some(fetch_site), _) => fetch_site == "same-origin",
            (None, Some(origin)) => {
                let public_url = self.site.get_public_url();
                let public_origin = public_url.map(|url| Vec::from_iter(url.split('/').take(3)));
                (public_origin.map(|segments| segments.join("/")).into_iter())
                    .chain(self.get_origin())
                    .any(|expected| expected.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
            }
            (None, None) => false,
        };
        if is_same_origin {
            return Ok(());
        }
        Err(Error::forbidden("The request has no effect, because it did not come from this site."))
    }
}

/// The absolute URL of the router that received a request, without a trailing slash. `None` if
/// the router is nested under a path with parameters, and `--public-url` is not set.
pub(super) fn build_base_url(
    public_url: Option<&str>,
    headers: &HeaderMap,
    extensions: &Extensions,
) -> Option<String> {
    public_url.map(str::to_owned).or_else(|| {
        let prefix = extensions.get::<NestedPath>().map_or("", NestedPath::as_str);
        let origin = build_origin(headers).filter(|_| !prefix.contains('{'))?;
        Some(origin + prefix.trim_end_matches('/'))
    })
}

fn build_origin(headers: &HeaderMap) -> Option<String> {
    let is_https = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let host = headers.get(header::HOST)?.to_str().ok()?;
    Some(format!("{}://{host}", if is_https { "https" } else { "http" }))
}
