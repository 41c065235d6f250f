//! Parses the headers of an MCP request.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderName, HeaderValue, header::ACCEPT};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{
    http::header_names::{LAST_EVENT_ID, METHOD, NAME, PROTOCOL_VERSION, SESSION_ID},
    mcp::{
        Revision,
        fast_path::FastPathRequest,
        request::{ListKind, Operation},
    },
};

/// The transport's headers, if each is well-formed and occurs once. rmcp has the errors for the rest.
pub(super) struct McpHeaders<'a> {
    all: &'a HeaderMap,
    pub revision: Revision,
    method: Option<&'a str>,
    name: Option<&'a str>,
}

impl<'a> McpHeaders<'a> {
    pub fn parse(headers: &'a HeaderMap) -> Option<Self> {
        let (mut version, mut method, mut name, mut session_id) = (None, None, None, None);
        // One pass is cheaper than a lookup for each name, and detects duplicate headers.
        for (key, value) in headers {
            let field = match key.as_str() {
                PROTOCOL_VERSION => &mut version,
                METHOD => &mut method,
                NAME => &mut name,
                SESSION_ID => &mut session_id,
                LAST_EVENT_ID => return None,
                _ => continue,
            };
            if field.replace(value.to_str().ok()?).is_some() {
                return None;
            }
        }
        let revision = version.map_or(Some(Revision::V2025_03_26), Revision::parse)?;
        Some(Self { all: headers, revision, method, name })
    }

    /// Under 2026-07-28, headers repeat parts of the body, and a gateway may have routed by them.
    pub fn matches_request(
        &self,
        FastPathRequest { request, procedure }: &FastPathRequest,
    ) -> bool {
        if self.revision.is_legacy() || request.revision.is_legacy() {
            return self.revision.is_legacy() == request.revision.is_legacy();
        }
        let (method, name) = match &request.operation {
            Operation::CallTool { name, arguments } => {
                if let Some(tool) = procedure.as_ref().filter(|tool| tool.has_header_arguments()) {
                    let parse = |json: &str| serde_json::from_str::<Value>(json).ok();
                    let matches = parse(tool.listing()).zip(parse(arguments)).is_some_and(
                        |(listing, arguments)| {
                            self.matches_value(&listing["inputSchema"], &arguments)
                        },
                    );
                    if !matches {
                        return false;
                    }
                }
                ("tools/call", Some(name))
            }
            Operation::GetPrompt { name, .. } => ("prompts/get", Some(name)),
            Operation::ReadResource { uri } => ("resources/read", Some(uri)),
            Operation::GetTask { id } => ("tasks/get", Some(id)),
            Operation::UpdateTask { id } => ("tasks/update", Some(id)),
            Operation::CancelTask { id } => ("tasks/cancel", Some(id)),
            Operation::GetSkill { .. } => ("skills/get", None),
            Operation::List(ListKind::Skills) => ("skills/list", None),
            Operation::List(ListKind::Tools) => ("tools/list", None),
            Operation::List(ListKind::Prompts) => ("prompts/list", None),
            Operation::List(ListKind::Resources) => ("resources/list", None),
            Operation::List(ListKind::ResourceTemplates) => ("resources/templates/list", None),
        };
        self.method == Some(method)
            && name
                .is_none_or(|name| self.name.and_then(decode_value).is_some_and(|it| it == *name))
    }

    /// Whether each `x-mcp-header` in `schema` has one header with the text of its part of `value`.
    fn matches_value(&self, schema: &Value, value: &Value) -> bool {
        let matches_header = |name: &str| {
            let expected = match value {
                Value::String(text) => Some(text.clone()),
                Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
                _ => None,
            };
            let headers = self.all.get_all(format!("mcp-param-{name}")).iter();
            let decoded = headers.map(|header| decode_value(header.to_str().ok()?));
            decoded.eq(expected.map(|text| Some(Cow::Owned(text))))
        };
        let mut properties = schema["properties"].as_object().into_iter().flatten();
        schema["x-mcp-header"].as_str().is_none_or(matches_header)
            && properties.all(|(key, property)| self.matches_value(property, &value[key]))
    }
}

/// A value that is not plain ASCII is sent as `=?base64?...?=`.
fn decode_value(value: &str) -> Option<Cow<'_, str>> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => {
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned)
        }
        None => Some(value.into()),
    }
}

pub(super) fn accepts_sse(headers: &HeaderMap) -> bool {
    let mut values = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    values.any(|value| value.contains("text/event-stream"))
}

/// Only legacy revisions have `Mcp-Session-Id`. A missing or unknown protocol version counts as legacy.
pub(super) fn get_session_id(headers: &HeaderMap) -> Option<&HeaderValue> {
    static SESSION_ID_NAME: HeaderName = HeaderName::from_static(SESSION_ID);
    static VERSION_NAME: HeaderName = HeaderName::from_static(PROTOCOL_VERSION);
    let id = headers.get(&SESSION_ID_NAME)?;
    let version = headers.get(&VERSION_NAME).and_then(|version| version.to_str().ok());
    version.and_then(Revision::parse).is_none_or(Revision::is_legacy).then_some(id)
}
