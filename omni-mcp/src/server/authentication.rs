//! The builder's authenticators and scope settings.

use std::{future::ready, sync::Arc};

use super::Builder;
#[cfg(feature = "jwt")]
use crate::auth::{EndpointPath, Jwt};
use crate::{
    auth::{AuthInfo, ScopePolicy, Tokens, User},
    error::Result,
    pipeline::Authenticator,
};

#[derive(Default)]
pub(crate) struct AuthenticationSettings {
    tokens: Option<Tokens>,
    /// Whether static tokens are configured. The authenticator takes `tokens` at build time.
    #[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the sign-in page reads it"))]
    pub has_tokens: bool,
    #[cfg(feature = "jwt")]
    pub jwt: Option<Arc<Jwt>>,
    pub scopes: ScopePolicy,
}

#[cfg(any(feature = "http", feature = "jwt"))]
impl super::HttpSettings {
    /// The URL of the router, if `public_url` or the JWT audience states it.
    pub fn get_configured_base_url(&self) -> Option<&str> {
        let derive_from_audience =
            || self.oauth_resource.as_deref()?.trim_end_matches('/').strip_suffix(&self.path);
        self.public_url.as_deref().or_else(derive_from_audience)
    }
}

impl Builder {
    /// Authenticates each request, with or without a token. Return
    /// [`User::anonymous`] to accept it without a user, or [`Error::unauthenticated`](crate::Error::unauthenticated)
    /// to reject it.
    pub fn authenticate<F, Fut>(mut self, authenticator: F) -> Self
    where
        F: FnOnce(AuthInfo) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<User>> + Send + 'static,
    {
        self.hooks.authenticator =
            Some(Box::new(move |info| Box::pin(authenticator.clone()(info))));
        self
    }

    /// Authenticates callers by a fixed list of tokens.
    pub fn tokens(mut self, tokens: Tokens) -> Self {
        self.settings.authentication.tokens = Some(tokens);
        self.settings.authentication.has_tokens = true;
        self
    }

    /// Authenticates callers by an issuer's JWTs, and points clients to that issuer for their login.
    /// Fixed [`tokens`](Self::tokens) may be accepted beside them.
    #[cfg(feature = "jwt")]
    pub fn jwt(mut self, jwt: Jwt) -> Self {
        self.settings.authentication.jwt = Some(jwt.into());
        self
    }

    /// States that the scope `broader` includes each scope of `narrower`. An authenticated user who
    /// has it is granted those too, and the scopes that they imply.
    pub fn imply_scopes(
        mut self,
        broader: impl Into<String>,
        narrower: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let broader = broader.into();
        let pairs = narrower.into_iter().map(|scope| (broader.clone(), scope.into()));
        self.settings.authentication.scopes.implications.extend(pairs);
        self
    }

    /// Sets the scopes that an OAuth client requests at its first login. The default is the scopes
    /// of the reads, resources and prompts, except those that imply others.
    pub fn initial_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.authentication.scopes.initial_scopes =
            Some(scopes.into_iter().map(Into::into).collect());
        self
    }

    /// Sets the scopes that an OAuth client requests when it first needs them. MCP over HTTP lists
    /// a procedure to a user who lacks only these, so that a call can start that login.
    pub fn step_up_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.authentication.scopes.step_up_scopes =
            scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Returns the startup errors of the authentication settings.
    pub(super) fn install_authenticator(&mut self) -> Vec<String> {
        let mut problems = Vec::new();
        #[cfg(feature = "jwt")]
        problems.extend(
            self.settings
                .authentication
                .jwt
                .iter()
                .filter_map(|jwt| Some(jwt.validate_settings().err()?.to_string())),
        );
        if let Some(builtin) = self.take_builtin_authenticator()
            && self.hooks.authenticator.replace(builtin).is_some()
        {
            problems.push(
                "the server has `.authenticate(..)` as well as tokens or a JWT issuer; keep one"
                    .to_owned(),
            );
        }
        problems.extend(self.install_scope_policy());
        problems
    }

    /// Wraps the authenticator, and returns the startup error of the scope settings.
    fn install_scope_policy(&mut self) -> Option<String> {
        let policy = &self.settings.authentication.scopes;
        if let Some(scope) = policy.find_invalid_scope() {
            return Some(format!(
                "the scope {scope:?} must be printable ASCII without spaces, quotes or backslashes"
            ));
        }
        if policy.implications.is_empty() && policy.step_up_scopes.is_empty() {
            return None;
        }
        if !policy.step_up_scopes.is_empty() && self.settings.http.authorization_server.is_none() {
            return Some("--step-up-scopes needs an OAuth issuer, such as --jwt-issuer".to_owned());
        }
        let (policy, authenticator) = (Arc::new(policy.clone()), self.hooks.authenticator.take()?);
        self.hooks.authenticator = Some(Box::new(move |info: AuthInfo| {
            let (policy, authentication) = (policy.clone(), authenticator(info.clone()));
            Box::pin(async move { Ok(policy.apply_to_user(authentication.await?, &info)) })
        }));
        None
    }

    fn take_builtin_authenticator(&mut self) -> Option<Authenticator> {
        let tokens = self.settings.authentication.tokens.take();
        #[cfg(feature = "jwt")]
        if let Some(jwt) = self.settings.authentication.jwt.clone() {
            let http = &mut self.settings.http;
            http.authorization_server.get_or_insert_with(|| jwt.issuer().to_owned());
            http.oauth_resource = jwt.find_url_audience().map(str::to_owned);
            let base_url = http.get_configured_base_url().map(str::to_owned);
            let verifier = Arc::new(JwtVerifier { jwt, base_url, mcp_path: http.path.clone() });
            return Some(Box::new(move |info: AuthInfo| {
                if let Some(Ok(user)) =
                    tokens.as_ref().map(|tokens| tokens.verify_token(info.token()))
                {
                    return Box::pin(ready(Ok(user)));
                }
                let verifier = verifier.clone();
                Box::pin(async move { verifier.verify_request(&info).await })
            }));
        }
        let tokens = tokens?;
        Some(Box::new(move |info: AuthInfo| Box::pin(ready(tokens.verify_token(info.token())))))
    }
}

#[cfg(feature = "jwt")]
struct JwtVerifier {
    jwt: Arc<Jwt>,
    /// Never taken from the `Host` header, which the caller chooses.
    base_url: Option<String>,
    mcp_path: String,
}

#[cfg(feature = "jwt")]
impl JwtVerifier {
    /// A client requests its token for the URL that it calls, so that URL is an audience too. A
    /// namespace's URL is one only at that URL.
    async fn verify_request(&self, info: &AuthInfo) -> Result<User> {
        let called_path = info.extensions().get::<EndpointPath>().map(|path| path.0.as_str());
        let is_own_url = |audience: &str| {
            let path = self.base_url.as_deref().and_then(|base| audience.strip_prefix(base));
            path.is_some_and(|path| path == self.mcp_path || Some(path) == called_path)
        };
        self.jwt.verify_token(info.token(), is_own_url).await
    }
}
