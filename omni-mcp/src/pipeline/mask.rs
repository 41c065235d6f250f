//! Keeps internal errors away from callers.

use serde_json::json;

use super::Pipeline;
use crate::{error::Error, panic::catch_sync_panic, procedure::Ctx, store::generate_random_id};

impl Pipeline {
    /// Makes `error` safe to send: an internal error is mapped, or else logged and replaced by
    /// the id of its log line.
    pub fn mask_error(&self, error: Error, ctx: Option<&Ctx>) -> Error {
        if !error.is_internal() {
            return error;
        }
        let masked = self.replace_internal_error(&error, ctx);
        if error.is_retryable() { masked.mark_retryable() } else { masked }
    }

    fn replace_internal_error(&self, error: &Error, ctx: Option<&Ctx>) -> Error {
        let mapped = error.causes().find_map(|cause| {
            self.hooks.error_mappers.iter().find_map(|map| catch_sync_panic(|| map(cause))?)
        });
        if let Some(public) = mapped.filter(|mapped| !mapped.is_internal()) {
            return public;
        }
        let id = ctx.map_or_else(generate_random_id, |ctx| ctx.request_id().to_owned());
        // As a string field it is quoted, so a caller's text inside it cannot forge a log line.
        tracing::error!(id, error = error.to_string(), "internal error");
        Error::new("internal", format!("The server failed. Its operator can look up error {id}."))
            .details(json!({ "id": id }))
    }
}
