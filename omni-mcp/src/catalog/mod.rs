//! The validated procedures of one server, indexed by name and URI.

mod check;
mod listing;
mod meta_tools;
mod search;
mod template;

use std::{
    cell::LazyCell,
    ops::Deref,
    sync::{Arc, OnceLock},
};

pub(crate) use check::AvailableDependencies;
use foldhash::HashMap;
pub(crate) use listing::TOKEN_ARGUMENT;
#[cfg(feature = "cli")]
pub(crate) use meta_tools::DEFAULT_SEARCH_LIMIT;
pub(crate) use meta_tools::{CallArguments, MetaTool, SearchArguments};
use search::SearchIndex;
use serde_json::Value;
use template::Template;

use crate::{
    auth::Surface,
    call_metrics::CallMetrics,
    procedure::{Kind, Procedure},
};

pub(crate) struct Catalog {
    /// Sorted by name, as link order changes from build to build and clients cache lists.
    all: Vec<Arc<CatalogEntry>>,
    tools: HashMap<String, Arc<CatalogEntry>>,
    prompts: HashMap<String, Arc<CatalogEntry>>,
    /// The most specific URI first.
    resources: Vec<Arc<CatalogEntry>>,
    options: ListingOptions,
    /// Built at the first search, so that start-up does not wait for it.
    search_index: OnceLock<SearchIndex>,
}

/// What changes the entries of `tools/list`.
#[derive(Default)]
pub(crate) struct ListingOptions {
    pub tool_search: bool,
    /// The names of the tools that stay listed beside the meta tools.
    pub keep_listed: Vec<String>,
    pub relay_confirmations: bool,
}

/// A validated procedure and the values that are cached for it.
pub(crate) struct CatalogEntry {
    procedure: Procedure,
    /// `kind/name`, used in store keys so that a tool and a prompt with the same name do not collide.
    pub id: String,
    pub metrics: CallMetrics,
    template: Option<Template>,
    /// Whether a model can confirm a call by itself, unless its client asks the user first.
    needs_client_prompt: bool,
    listing: OnceLock<String>,
    has_header_arguments: OnceLock<bool>,
}

impl Catalog {
    /// Validates and indexes `procedures`. The error lists every validation failure.
    pub fn new(
        mut procedures: Vec<Procedure>,
        available: &AvailableDependencies,
        options: ListingOptions,
    ) -> Result<Self, Vec<String>> {
        procedures.sort_by(|a, b| (a.name(), a.location()).cmp(&(b.name(), b.location())));
        let mut problems = check::validate_procedures(&procedures, available);
        if options.tool_search {
            problems.extend(check::find_meta_tool_conflicts(&procedures));
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let views: Vec<_> = procedures.iter().filter_map(Procedure::build_view_resource).collect();
        procedures.extend(views);
        procedures.sort_by(|a, b| a.name().cmp(b.name()));
        let all: Vec<_> =
            procedures.into_iter().map(|it| Arc::new(CatalogEntry::new(it, &options))).collect();
        let build_name_index = |kind: Kind| {
            let of_kind = all.iter().filter(|entry| entry.meta().kind == kind);
            let get_index_entries = |entry: &Arc<CatalogEntry>| {
                [entry.name().to_owned(), entry.tool_name()].map(|name| (name, entry.clone()))
            };
            of_kind.flat_map(get_index_entries).collect()
        };
        let (tools, prompts) = (build_name_index(Kind::Tool), build_name_index(Kind::Prompt));
        let mut resources: Vec<_> =
            all.iter().filter(|entry| entry.uri().is_some()).cloned().collect();
        resources.sort_by_key(|entry| entry.template.as_ref().map(Template::get_match_priority));
        Ok(Self { all, tools, prompts, resources, options, search_index: OnceLock::new() })
    }

    pub fn entries(&self) -> &[Arc<CatalogEntry>] {
        &self.all
    }

    pub fn get_by_name(&self, kind: &Kind, name: &str) -> Option<&Arc<CatalogEntry>> {
        match kind {
            Kind::Tool => self.tools.get(name),
            Kind::Prompt => self.prompts.get(name),
            Kind::Resource(_) => self.resources.iter().find(|entry| entry.uri() == Some(name)),
        }
    }

    /// Returns the most specific resource that matches `uri`, and its URI variables as a JSON object.
    ///
    /// Returns `None` if the normalized `uri` matches a more specific resource. Otherwise a general
    /// template could be used to bypass that resource's scopes.
    pub fn find_resource_by_uri(&self, uri: &str) -> Option<(&Arc<CatalogEntry>, String)> {
        let match_uri =
            |entry: &CatalogEntry, uri: &str| entry.template.as_ref()?.extract_arguments(uri);
        let normalized_uri = LazyCell::new(|| template::normalize_uri(uri));
        for entry in &self.resources {
            match match_uri(entry, uri) {
                Some(_) if self.is_hidden_by_query(entry, uri) => return None,
                Some(arguments) => return Some((entry, arguments)),
                None if *normalized_uri != uri && match_uri(entry, &normalized_uri).is_some() => {
                    return None;
                }
                None => {}
            }
        }
        None
    }

    /// Whether `uri` without its query names another resource than the general template `entry`,
    /// which would otherwise bypass that resource's scopes.
    fn is_hidden_by_query(&self, entry: &Arc<CatalogEntry>, uri: &str) -> bool {
        let query_template = entry.uri().and_then(|template| template.split_once("{?"));
        query_template.is_some_and(|(path, _)| path.contains('{'))
            && uri.split_once('?').is_some_and(|(path, _)| {
                self.find_resource_by_uri(path).is_none_or(|(found, _)| !Arc::ptr_eq(found, entry))
            })
    }

    pub fn has_tool_search(&self) -> bool {
        self.options.tool_search
    }

    pub fn get_meta_tool(&self, name: &str) -> Option<MetaTool> {
        self.has_tool_search().then(|| MetaTool::from_name(name))?
    }

    pub fn is_kept_listed(&self, tool: &CatalogEntry) -> bool {
        !self.has_tool_search() || self.options.keep_listed.iter().any(|name| tool.has_name(name))
    }

    /// The tools for a model that match `query`, best first.
    pub fn rank_tools<'a>(
        &'a self,
        query: &str,
    ) -> impl Iterator<Item = &'a CatalogEntry> + use<'a> {
        let is_for_model = |entry: &&Arc<CatalogEntry>| {
            entry.meta().kind == Kind::Tool
                && !entry.meta().app_only
                && entry.is_exposed(Surface::Mcp)
        };
        let build_index =
            || SearchIndex::new(self.all.iter().filter(is_for_model).cloned().collect());
        self.search_index.get_or_init(build_index).rank_tools(query)
    }

    pub fn has_skills(&self) -> bool {
        self.resources.iter().any(|resource| resource.extensions.skill.is_some())
    }

    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    pub fn has_prompts(&self) -> bool {
        !self.prompts.is_empty()
    }
}

impl CatalogEntry {
    fn new(procedure: Procedure, options: &ListingOptions) -> Self {
        let (kind, template) = match &procedure.meta().kind {
            Kind::Tool => ("tool", None),
            Kind::Prompt => ("prompt", None),
            Kind::Resource(uri) => ("resource", build_template(uri, &procedure)),
        };
        let id = format!("{kind}/{}", procedure.name());
        let (listing, has_header_arguments) = Default::default();
        Self {
            needs_client_prompt: options.relay_confirmations && procedure.may_need_confirmation(),
            procedure,
            id,
            metrics: CallMetrics::default(),
            template,
            listing,
            has_header_arguments,
        }
    }

    /// The URI or URI template of a resource.
    pub fn uri(&self) -> Option<&str> {
        match &self.meta().kind {
            Kind::Resource(uri) => Some(uri),
            Kind::Tool | Kind::Prompt => None,
        }
    }

    pub fn is_templated(&self) -> bool {
        self.template.as_ref().is_some_and(|template| template.variables().next().is_some())
    }
}

fn build_template(uri: &str, resource: &Procedure) -> Option<Template> {
    let mut template = Template::parse(uri).ok()?;
    if template.variables().next().is_some() {
        let schema = Value::from(resource.input().to_portable());
        template.mark_integer_variables(|name| schema["properties"][name]["type"] == "integer");
    }
    Some(template)
}

impl Deref for CatalogEntry {
    type Target = Procedure;

    fn deref(&self) -> &Procedure {
        &self.procedure
    }
}
