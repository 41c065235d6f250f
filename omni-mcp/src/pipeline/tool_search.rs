//! The lookup of a tool under `--tool-search`. It ends before the stages begin, so a call through a
//! meta tool is checked and audited exactly as a direct one.

use std::sync::Arc;

use super::CatalogView;
use crate::{
    catalog::{CallArguments, CatalogEntry, MetaTool, SearchArguments},
    error::{Error, Result},
    procedure::{Kind, Output, OutputValue},
};

pub(crate) enum MetaToolCall {
    /// The result of a search.
    Completed(Output),
    /// The procedure to call, and its arguments.
    Forward(Arc<CatalogEntry>, String),
}

impl<'a> CatalogView<'a> {
    /// The entries of `tools/list`, as JSON text.
    pub fn list_tool_entries(self, supports_apps: bool) -> impl Iterator<Item = &'a str> {
        let catalog = self.catalog();
        let tools = self.list_procedures().filter(move |entry| {
            let meta = entry.meta();
            // A host loads a view, and lets it call a tool, only if that tool is listed.
            let is_needed_by_app = supports_apps && (meta.app_only || meta.ui.is_some());
            meta.kind == Kind::Tool
                && (is_needed_by_app || (!meta.app_only && catalog.is_kept_listed(entry)))
        });
        let meta_tools = catalog.has_tool_search().then(MetaTool::list_entries);
        meta_tools
            .into_iter()
            .flatten()
            .map(|entry| entry as &str)
            .chain(tools.map(CatalogEntry::listing))
    }

    pub fn resolve_meta_tool(self, tool: MetaTool, arguments: &str) -> Result<MetaToolCall> {
        if tool == MetaTool::Search {
            let SearchArguments { query, limit } = tool.decode_arguments(arguments)?;
            return Ok(MetaToolCall::Completed(self.search_tools(&query, limit)));
        }
        let CallArguments { name, arguments } = tool.decode_arguments(arguments)?;
        let procedure = self.find_procedure(&Kind::Tool, &name)?;
        let expected = MetaTool::for_procedure(&procedure);
        if expected != tool {
            self.check_access(&procedure)?;
            let (name, expected) = (procedure.tool_name(), expected.name());
            return Err(Error::invalid_input(format!("Nothing ran. Call {name} with {expected}.")));
        }
        let arguments =
            arguments.map_or_else(|| "{}".to_owned(), |arguments| arguments.get().to_owned());
        Ok(MetaToolCall::Forward(procedure, arguments))
    }

    fn search_tools(self, query: &str, limit: usize) -> Output {
        let found =
            self.catalog().rank_tools(query).filter(|tool| self.is_listed(tool)).take(limit);
        let format_entry = |tool: &CatalogEntry| {
            let members = tool.listing().strip_suffix('}').unwrap_or_default();
            format!(r#"{members},"call_with":"{}"}}"#, MetaTool::for_procedure(tool).name())
        };
        let entries: Vec<_> = found.map(format_entry).collect();
        Output(OutputValue::Json(format!(r#"{{"tools":[{}]}}"#, entries.join(","))))
    }
}
