//! Suggestions for an argument of a prompt or a resource.

use serde_json::Value;

use super::{Pipeline, authorize, rate_limit, timeout};
use crate::{
    auth::Caller,
    catalog::CatalogEntry,
    error::Result,
    panic::catch_panic,
    procedure::{Ctx, NotificationSink},
};

impl Pipeline {
    pub async fn complete_argument(
        &self,
        procedure: &CatalogEntry,
        caller: Caller,
        argument: &str,
        prefix: String,
    ) -> Result<Vec<String>> {
        authorize::check_access(procedure, &caller.user)?;
        let Some((_, suggest)) = procedure.completers().iter().find(|(name, _)| name == argument)
        else {
            return Ok(list_enum_values(procedure, argument, &prefix));
        };
        // A separate counter, so that completions do not use up the rate limit of the call itself.
        rate_limit::check_counter(self, procedure, &caller, &format!("complete/{}", procedure.id))
            .await?;
        let _permit = self.limiter.acquire_call_permit(&caller)?;
        let ctx = Ctx::new(self.state.clone(), caller, NotificationSink::default(), 0);
        let suggestions = catch_panic(async { suggest(prefix, ctx.clone()).await });
        let result = timeout::run_with_timeout(&ctx, self.limits.timeout, suggestions).await;
        ctx.drop_provided_values();
        result?.map_err(|error| self.mask_error(error, Some(&ctx)))
    }
}

/// The values of an enum or a boolean that start with `prefix`.
fn list_enum_values(procedure: &CatalogEntry, argument: &str, prefix: &str) -> Vec<String> {
    let schema = Value::from(procedure.input().to_portable());
    let property = &schema["properties"][argument];
    let values = match property["enum"].as_array() {
        Some(values) => values.iter().filter_map(Value::as_str).collect(),
        None if property["type"] == "boolean" => vec!["true", "false"],
        None => Vec::new(),
    };
    let prefix = prefix.to_lowercase();
    values
        .into_iter()
        .filter(|value| value.to_lowercase().starts_with(&prefix))
        .map(str::to_owned)
        .collect()
}
