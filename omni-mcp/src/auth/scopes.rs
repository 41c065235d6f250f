//! Scope hierarchies, and the scopes that OAuth clients request.

use std::sync::Arc;

use super::{AuthInfo, Surface, User};

#[derive(Clone, Default)]
pub(crate) struct ScopePolicy {
    /// Pairs of a broader scope and a narrower scope that it implies.
    pub implications: Vec<(String, String)>,
    /// What a client requests at its first login. `None` selects the scopes of the reads.
    pub initial_scopes: Option<Vec<String>>,
    /// What a client may request later.
    pub step_up_scopes: Arc<[String]>,
}

impl ScopePolicy {
    /// Adds the scopes that the scopes of `user` imply, directly or not.
    pub fn apply_to_user(&self, mut user: User, info: &AuthInfo) -> User {
        // Each round grants a new scope, so a cycle ends too.
        while let Some((_, narrower)) = self
            .implications
            .iter()
            .find(|(broader, narrower)| user.has_scope(broader) && !user.has_scope(narrower))
        {
            user = user.scopes([narrower]);
        }
        // Only there does a challenge make the client sign in again.
        if info.is_http() && info.surface() == Surface::Mcp && !self.step_up_scopes.is_empty() {
            user = user.set_step_up_scopes(self.step_up_scopes.clone());
        }
        user
    }

    pub fn find_invalid_scope(&self) -> Option<&str> {
        let implied = self.implications.iter().flat_map(|(broader, narrower)| [broader, narrower]);
        let requested = self.initial_scopes.iter().flatten().chain(&*self.step_up_scopes);
        implied
            .chain(requested)
            .map(String::as_str)
            .find(|scope| scope.is_empty() || !is_scope_text(scope))
    }
}

/// Whether RFC 6749 allows `text` in a scope, so that it is safe between a challenge's quotes.
pub(crate) fn is_scope_text(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
}
