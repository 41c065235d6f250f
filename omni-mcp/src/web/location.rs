//! Chooses between the local page and the page with a sign-in.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::http::{header, uri::Authority};
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{local::LocalPages, site::build_base_url};
use crate::{
    auth::{AuthInfo, Caller, Surface, User},
    error::{Error, Result},
    loopback::is_loopback_host,
    pipeline::{ApprovalKind, ApprovalPage, PageLocation, Pipeline},
    server::Settings,
};

struct WebApprovalPage {
    sign_in: SignIn,
    public_url: Option<String>,
    allowed_hosts: Vec<String>,
    has_approval_router: Arc<AtomicBool>,
    local_pages: LocalPages,
}

/// Who can sign in to the page.
#[derive(Clone, Copy, PartialEq)]
enum SignIn {
    NoAuthenticator,
    AllUsers,
    /// There is a JWT issuer without an OAuth client, and there are static tokens.
    StaticTokenUsers,
    /// There is only a JWT issuer without an OAuth client.
    NoUsers,
}

pub(crate) fn create_approval_page(
    settings: &Settings,
    has_authenticator: bool,
) -> impl ApprovalPage + use<> {
    let sign_in = if !has_authenticator {
        SignIn::NoAuthenticator
    } else if !settings.has_jwt_issuer() || settings.web.oauth_client_id.is_some() {
        SignIn::AllUsers
    } else if settings.accepts_entered_token() {
        SignIn::StaticTokenUsers
    } else {
        SignIn::NoUsers
    };
    WebApprovalPage {
        sign_in,
        public_url: settings.http.public_url.clone(),
        allowed_hosts: settings.http.hosts.clone(),
        has_approval_router: settings.web.has_approval_router.clone(),
        local_pages: LocalPages::default(),
    }
}

impl ApprovalPage for WebApprovalPage {
    fn locate(&self, caller: &Caller, kind: &ApprovalKind, id: &str) -> Result<PageLocation> {
        let (info, is_review) = (&caller.info, *kind != ApprovalKind::Confirmation);
        let has_authenticator = self.sign_in != SignIn::NoAuthenticator;
        if !info.is_http() {
            if info.surface() == Surface::Mcp && !is_review {
                return Ok(PageLocation::Local);
            }
            let base_url = self.public_url.as_ref().filter(|_| has_authenticator);
            return Ok(PageLocation::Remote(base_url.map(|url| format!("{url}/approvals/{id}"))));
        }
        if !has_authenticator && is_from_this_machine(info) {
            return Ok(PageLocation::Local);
        }
        self.check_sign_in(&caller.user, is_review)?;
        let is_served = self.has_approval_router.load(Ordering::Relaxed);
        // A review's URL goes to other people, so the requester must not choose its host.
        let is_host_trusted = !is_review || self.is_host_configured(info);
        let base_url =
            build_base_url(self.public_url.as_deref(), info.headers(), info.extensions())
                .filter(|_| self.public_url.is_some() || (is_served && is_host_trusted));
        Ok(PageLocation::Remote(base_url.map(|url| format!("{url}/approvals/{id}"))))
    }

    fn open_locally(&self, pipeline: Arc<Pipeline>, user: User, id: String) -> BoxFuture<'_, bool> {
        Box::pin(async move { self.local_pages.open_page(&pipeline, &user, &id).await })
    }
}

impl WebApprovalPage {
    fn check_sign_in(&self, requester: &User, is_review: bool) -> Result<()> {
        let has_jwt = requester.claims_as::<Value>().is_ok_and(|claims| !claims.is_null());
        let cause = match self.sign_in {
            SignIn::NoAuthenticator => {
                "the server has no authenticator. Start it with --tokens-file or --jwt-issuer"
            }
            _ if requester.is_anonymous() => "the caller is anonymous. Call it with a token",
            SignIn::AllUsers => return Ok(()),
            SignIn::StaticTokenUsers if is_review || !has_jwt => return Ok(()),
            SignIn::StaticTokenUsers | SignIn::NoUsers => {
                "the server is not an OAuth client of its JWT issuer. Start it with --oauth-client-id"
            }
        };
        let alternative = if is_review {
            ""
        } else {
            " With --relay-confirmations, a client confirms by token instead, unless `confirm` is \"strict\"."
        };
        Err(Error::new(
            "confirmation_unavailable",
            format!("Nothing ran. Nobody can sign in to the approval page: {cause}.{alternative}"),
        ))
    }

    fn is_host_configured(&self, info: &AuthInfo) -> bool {
        parse_host(info).is_some_and(|authority| {
            let matches = |host: &String| {
                [authority.host(), authority.as_str()]
                    .iter()
                    .any(|it| it.eq_ignore_ascii_case(host))
            };
            is_loopback_host(authority.host()) || self.allowed_hosts.iter().any(matches)
        })
    }
}

/// A proxy on this machine connects from loopback too, but on behalf of another machine.
fn is_from_this_machine(info: &AuthInfo) -> bool {
    info.peer().is_none_or(|peer| peer.ip().to_canonical().is_loopback())
        && parse_host(info).is_none_or(|authority| is_loopback_host(authority.host()))
        && !["forwarded", "x-forwarded-for"].iter().any(|name| info.headers().contains_key(*name))
}

fn parse_host(info: &AuthInfo) -> Option<Authority> {
    info.headers().get(header::HOST)?.as_bytes().try_into().ok()
}
