//! The parts of a request that the fast path reads.

use std::cell::RefCell;

use rmcp::model::ClientCapabilities;
use serde::de::DeserializeOwned;

use crate::{
    mcp::{IDEMPOTENCY_KEY, LOG_LEVEL_KEY, client::convert_capabilities, empty_arrays},
    procedure::Capabilities,
    schema::{Json, JsonType},
};

/// The fast path does not take this message. rmcp has the errors for one that is malformed.
pub(super) struct Unsupported;

pub(super) type Result<T> = std::result::Result<T, Unsupported>;

/// Declares a struct of the members of a JSON object, in which `null` counts as absent.
macro_rules! define_members {
    ($name:ident { $($field:ident: $key:pat),* $(,)? }) => {
        #[derive(Default)]
        pub(super) struct $name<'a> {
            $(pub $field: Option<Json<'a>>,)*
        }

        impl<'a> $name<'a> {
            pub fn parse(object: Option<Json<'a>>) -> Result<Self> {
                let mut members = Self::default();
                let Some(object) = get_object(object)? else { return Ok(members) };
                if !object.find_duplicate_keys().is_empty() {
                    return Err(Unsupported);
                }
                for (key, value) in object.members() {
                    match key.as_str().unwrap_or_default() {
                        _ if value.kind() == JsonType::Null => {}
                        $($key => members.$field = Some(value),)*
                        _ => {}
                    }
                }
                Ok(members)
            }
        }
    };
}

define_members!(Envelope { jsonrpc: "jsonrpc", id: "id", method: "method", params: "params" });

define_members!(Params {
    name: "name",
    uri: "uri",
    task_id: "taskId",
    cursor: "cursor",
    arguments: "arguments",
    request_state: "requestState",
    input_responses: "inputResponses",
    meta: "_meta",
});

define_members!(Meta {
    version: "io.modelcontextprotocol/protocolVersion",
    capabilities: "io.modelcontextprotocol/clientCapabilities",
    log_level: LOG_LEVEL_KEY,
    progress_token: "progressToken",
    idempotency_key: IDEMPOTENCY_KEY,
    traceparent: "traceparent",
    tracestate: "tracestate",
    baggage: "baggage",
});

/// An empty list, which is PHP's empty object, counts as absent.
pub(super) fn get_object(value: Option<Json<'_>>) -> Result<Option<Json<'_>>> {
    match value.map(|value| (value.kind(), value.count_nodes())) {
        Some((JsonType::Object, _)) => Ok(value),
        Some((JsonType::List, 1)) | None => Ok(None),
        Some(_) => Err(Unsupported),
    }
}

pub(super) fn require_string(value: Option<Json<'_>>) -> Result<&str> {
    value.and_then(Json::as_str).ok_or(Unsupported)
}

pub(super) fn copy_string(value: Option<Json>) -> Result<Option<String>> {
    value.map(|value| value.as_str().map(str::to_owned).ok_or(Unsupported)).transpose()
}

pub(super) fn deserialize_value<T: DeserializeOwned>(value: Json) -> Result<T> {
    serde_json::from_str(value.text()).or(Err(Unsupported))
}

pub(super) fn parse_capabilities(value: Json) -> Result<Capabilities> {
    const MAX_CACHED_BYTES: usize = 4096;
    thread_local! {
        /// A client repeats its capabilities in every request.
        static LATEST: RefCell<(String, Capabilities)> = RefCell::default();
    }

    LATEST.with_borrow_mut(|(latest_text, latest)| {
        if latest_text == value.text() {
            return Ok(*latest);
        }
        let mut declared = deserialize_value(value)?;
        empty_arrays::normalize_capabilities(&mut declared);
        let declared: ClientCapabilities = serde_json::from_value(declared).or(Err(Unsupported))?;
        let capabilities = convert_capabilities(&declared);
        if value.text().len() <= MAX_CACHED_BYTES {
            (*latest_text, *latest) = (value.text().to_owned(), capabilities);
        }
        Ok(capabilities)
    })
}
