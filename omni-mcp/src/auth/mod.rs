//! Authentication: a request's credentials, the built-in authenticators and the resulting user.

mod info;
#[cfg(feature = "jwt")]
mod jwt;
mod scopes;
mod tokens;
mod user;

#[cfg(any(feature = "http", feature = "jwt"))]
pub(crate) use info::EndpointPath;
pub use info::{AuthInfo, Surface};
#[cfg(all(feature = "http", feature = "jwt"))]
pub(crate) use jwt::build_http_client;
#[cfg(feature = "jwt")]
pub use jwt::{Jwt, JwtProvider};
pub(crate) use scopes::{ScopePolicy, is_scope_text};
pub use tokens::Tokens;
pub(crate) use user::Caller;
pub use user::User;

use crate::error::{Error, Result};

/// Returns `token`, or an `unauthenticated` error if it is `None`.
fn require_token(token: Option<&str>) -> Result<&str> {
    token.ok_or_else(|| {
        Error::unauthenticated(
            "A token is required: in `Authorization: Bearer` over HTTP, or else in `OMNI_TOKEN`.",
        )
    })
}
