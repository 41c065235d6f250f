//! The lookup stage: which procedures exist for a caller.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::{CallEvent, Pipeline, audit, authorize};
use crate::{
    auth::{Caller, Surface},
    catalog::{Catalog, CatalogEntry},
    error::{Error, Result},
    panic::catch_sync_panic,
    procedure::Kind,
    schema::suggest_names,
};

/// The catalog as one request sees it.
#[derive(Clone, Copy)]
pub(crate) struct CatalogView<'a> {
    pipeline: &'a Pipeline,
    caller: &'a Caller,
    namespace: Option<&'a str>,
}

impl Pipeline {
    pub fn create_view<'a>(
        &'a self,
        caller: &'a Caller,
        namespace: Option<&'a str>,
    ) -> CatalogView<'a> {
        CatalogView { pipeline: self, caller, namespace }
    }

    /// Whether every request gets the same lists, so that a shared cache may keep them.
    pub fn are_lists_public(&self) -> bool {
        // A host of MCP Apps gets tools that other clients do not.
        let depends_on_client = |entry: &Arc<CatalogEntry>| {
            entry.meta().app_only || (entry.meta().ui.is_some() && self.catalog.has_tool_search())
        };
        !self.has_authenticator()
            && !self.has_visibility_rules()
            && !self.catalog.entries().iter().any(depends_on_client)
    }
}

impl<'a> CatalogView<'a> {
    /// The procedures that the caller may use.
    pub fn list_procedures(self) -> impl Iterator<Item = &'a CatalogEntry> {
        let all = self.pipeline.catalog.entries().iter().map(|entry| &**entry);
        all.filter(move |entry| self.is_listed(entry))
    }

    pub fn is_listed(self, entry: &CatalogEntry) -> bool {
        self.is_visible(entry) && authorize::is_listed(entry, &self.caller.user)
    }

    pub(super) fn catalog(self) -> &'a Catalog {
        &self.pipeline.catalog
    }

    /// A procedure that the caller lacks scopes for is found, so that the error can name the scopes.
    pub fn get_procedure(self, kind: &Kind, name: &str) -> Option<&'a Arc<CatalogEntry>> {
        self.pipeline.catalog.get_by_name(kind, name).filter(|entry| self.is_visible(entry))
    }

    pub fn find_procedure(self, kind: &Kind, name: &str) -> Result<Arc<CatalogEntry>> {
        self.get_procedure(kind, name)
            .cloned()
            .ok_or_else(|| self.build_not_found_error(kind, name))
    }

    /// The resource at `uri`, and its arguments.
    pub fn find_resource(self, uri: &str) -> Result<(Arc<CatalogEntry>, String)> {
        let found = self
            .pipeline
            .catalog
            .find_resource_by_uri(uri)
            .filter(|(entry, _)| self.is_visible(entry));
        found
            .map(|(entry, arguments)| (entry.clone(), arguments))
            .ok_or_else(|| Error::not_found("Resource not found."))
    }

    /// Checks that the resource at `uri` exists, and that the caller may read it.
    pub fn check_subscription(self, uri: &str) -> Result<()> {
        self.check_access(&self.find_resource(uri)?.0)
    }

    pub fn check_access(self, procedure: &CatalogEntry) -> Result<()> {
        authorize::check_access(procedure, &self.caller.user)
    }

    pub fn is_visible(self, entry: &CatalogEntry) -> bool {
        entry.is_exposed(self.caller.info.surface())
            && self.namespace.is_none_or(|namespace| entry.is_in_namespace(namespace))
            && self.pipeline.hooks.visibility_rules.iter().all(|visible| {
                catch_sync_panic(|| visible(entry, &self.caller.user)).unwrap_or(false)
            })
    }

    pub fn build_not_found_error(self, kind: &Kind, name: &str) -> Error {
        let name: String = name.chars().take(80).collect();
        let on_mcp = self.caller.info.surface() == Surface::Mcp;
        let of_kind = self.list_procedures().filter(|entry| entry.meta().kind == *kind);
        let names: Vec<_> = of_kind
            .map(|entry| if on_mcp { entry.tool_name() } else { entry.name().to_owned() })
            .collect();
        let nearest = suggest_names(&name, names.iter().map(String::as_str));
        let noun = match kind {
            Kind::Tool if on_mcp => "tool",
            Kind::Tool => "procedure",
            Kind::Prompt => "prompt",
            Kind::Resource(_) => "resource",
        };
        let hint = if nearest.is_empty() {
            String::new()
        } else {
            format!(" Did you mean {}?", nearest.join(" or "))
        };
        let error = Error::not_found(format!("Unknown {noun} {name:?}.{hint}"));
        audit::log_rejection(self.caller, Some(&name), &error);
        if let Some(observe) = &self.pipeline.hooks.call_observer {
            let (caller, outcome, duration) = (self.caller, error.code(), Duration::ZERO);
            observe(&CallEvent { caller, procedure: &name, outcome, duration, arguments: None });
        }
        error.details(json!({ "nearest": nearest }))
    }
}
