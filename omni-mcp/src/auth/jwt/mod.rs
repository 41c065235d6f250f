//! Verifies JWT access tokens signed by an OAuth issuer.

mod cache;
mod claims;
mod issuer;
mod keys;
#[cfg(feature = "http")]
mod login;
mod provider;

use std::{fmt, time::Duration};

use jsonwebtoken::{
    AlgorithmFamily, Validation,
    crypto::{CryptoProvider, aws_lc},
    errors::ErrorKind,
};

#[cfg(feature = "http")]
pub(crate) use self::issuer::build_http_client;
pub use self::provider::JwtProvider;
use self::{cache::KeyCache, claims::ClaimRules, issuer::Issuer};
use super::{User, require_token, scopes::is_scope_text};
use crate::error::{Error, Result};

/// The tolerated difference between the local clock and the issuer's.
const CLOCK_SKEW_SECONDS: u64 = 30;

/// An authenticator for the JWT access tokens of one OAuth or OIDC issuer.
///
/// A token needs a signature by one of the issuer's published keys (RSA, ECDSA or Ed25519),
/// matching `iss` and `aud` claims, an `exp` in the future, and an `nbf`, if any, in the past.
/// `sub` becomes the user's id, `scope` or `scp` the scopes, and [`User::claims_as`] reads all
/// claims. An ID token is rejected. [`provider`](Self::provider) adapts these rules to an identity
/// provider.
///
/// Keys are fetched on first use, after five minutes, and when no cached key verifies a token, but
/// at most once in five seconds. If the issuer is unreachable, stale keys are used for up to an
/// hour.
///
/// ```
/// use omni_mcp::Jwt;
///
/// let jwt = Jwt::new("https://login.example.com", "https://shop.example.com/mcp")
///     .tenant_claim("org_id");
/// ```
pub struct Jwt {
    issuer: Issuer,
    rules: ClaimRules,
    cache: KeyCache,
}

impl Jwt {
    /// Accepts tokens from `issuer` for `audience`, which is usually this server's URL. Both must
    /// match exactly, including any trailing slash.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self {
            issuer: Issuer { id: issuer.into(), jwks_url: None },
            rules: ClaimRules { audiences: vec![audience.into()], ..ClaimRules::default() },
            cache: KeyCache::new(Duration::from_mins(5)),
        }
    }

    /// Uses the claims, the token type and the scope prefix of `provider`. The other settings
    /// override them, in any order.
    #[must_use]
    pub fn provider(mut self, provider: JwtProvider) -> Self {
        self.rules.provider = Some(provider);
        self
    }

    /// Also accepts tokens for `audience`.
    #[must_use]
    pub fn add_audience(mut self, audience: impl Into<String>) -> Self {
        self.rules.audiences.push(audience.into());
        self
    }

    /// Reads the audience from the first of `claims` that a token has. The default is `aud`.
    #[must_use]
    pub fn audience_claims(mut self, claims: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.audience_claims = claims.into_iter().map(Into::into).collect();
        self
    }

    /// Reads the scopes from the first of `claims` that a token has. The default is `scope`, then
    /// `scp`. A name that starts with `/` is a JSON Pointer, such as `/realm_access/roles`.
    #[must_use]
    pub fn scope_claims(mut self, claims: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.scope_claims = claims.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the prefix of this API's scopes at the issuer, such as `api://shop/`. It is added to
    /// the scopes that clients are told to request, and removed from a token's scopes.
    #[must_use]
    pub fn scope_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.rules.scope_prefix = Some(prefix.into());
        self
    }

    /// Rejects a token unless its claim `name` is or contains `value`.
    #[must_use]
    pub fn require_claim(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.rules.required_claims.push((name.into(), value.into()));
        self
    }

    /// Sets the JWKS URL, instead of discovering it from the issuer's metadata. Like the issuer's
    /// URL, it must use `https` unless its host is a loopback address.
    #[must_use]
    pub fn jwks_url(mut self, url: impl Into<String>) -> Self {
        self.issuer.jwks_url = Some(url.into());
        self
    }

    /// Sets the claim that holds the user's tenant. A token without that claim is rejected.
    #[must_use]
    pub fn tenant_claim(mut self, claim: impl Into<String>) -> Self {
        self.rules.tenant_claim = Some(claim.into());
        self
    }

    /// Sets how long fetched keys are cached, and therefore how long a revoked key is still
    /// accepted. The default is five minutes.
    #[must_use]
    pub fn refresh_keys_after(mut self, age: Duration) -> Self {
        self.cache = KeyCache::new(age);
        self
    }

    pub(crate) fn issuer(&self) -> &str {
        &self.issuer.id
    }

    /// The first audience that is an HTTP URL.
    pub(crate) fn find_url_audience(&self) -> Option<&str> {
        let mut audiences = self.rules.audiences.iter().map(String::as_str);
        audiences
            .find(|audience| audience.starts_with("https://") || audience.starts_with("http://"))
    }

    /// Rejects settings under which no token could be valid. Makes no network request.
    pub(crate) fn validate_settings(&self) -> Result<()> {
        if self.rules.audiences.iter().any(String::is_empty) {
            return Err("the JWT audience is empty".into());
        }
        let prefix = self.rules.get_scope_prefix();
        if !is_scope_text(&prefix) {
            return Err(format!(
                "the scope prefix {prefix:?} must be printable ASCII without spaces, quotes or \
                 backslashes"
            )
            .into());
        }
        Ok(self.issuer.validate_url()?)
    }

    /// `is_own_url` accepts audiences beside the configured ones.
    pub(crate) async fn verify_token(
        &self,
        token: Option<&str>,
        is_own_url: impl Fn(&str) -> bool,
    ) -> Result<User> {
        let token = require_token(token)?;
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| build_token_error(MALFORMED))?;
        // With HMAC, anyone who can verify a token can also forge one.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(build_token_error(
                "is signed with a shared secret, not with the issuer's key",
            ));
        }

        // jsonwebtoken has no default, and panics, if another crate enables its second provider.
        if CryptoProvider::try_get_default().is_none() {
            _ = aws_lc::DEFAULT_PROVIDER.install_default();
        }

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["iss", "exp", "sub"]);
        validation.set_issuer(&[self.issuer()]);
        validation.validate_aud = false;
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;

        let claims = self
            .cache
            .search_keys(&self.issuer, |keys| keys.decode_token(token, &header, &validation));
        let claims =
            claims.await?.ok_or_else(|| build_token_error("is not signed by the issuer"))?;
        let claims = claims.map_err(|error| build_token_error(describe_error(error.kind())))?;
        self.rules.build_user(header.typ.as_deref(), claims, is_own_url)
    }
}

impl fmt::Debug for Jwt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jwt")
            .field("issuer", &self.issuer.id)
            .field("audiences", &self.rules.audiences)
            .finish_non_exhaustive()
    }
}

const MALFORMED: &str = "is not a well-formed JWT with a supported signature";

// jsonwebtoken's messages are not used, because some quote the token.
fn describe_error(error: &ErrorKind) -> String {
    match error {
        ErrorKind::ExpiredSignature => "has expired".to_owned(),
        ErrorKind::ImmatureSignature => "is not valid yet".to_owned(),
        ErrorKind::InvalidIssuer => "is from another issuer".to_owned(),
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            describe_invalid_claim(claim)
        }
        _ => MALFORMED.to_owned(),
    }
}

fn describe_invalid_claim(claim: &str) -> String {
    format!("has no valid `{claim}` claim")
}

fn build_token_error(reason: impl fmt::Display) -> Error {
    Error::unauthenticated(format!("The token {reason}."))
}
