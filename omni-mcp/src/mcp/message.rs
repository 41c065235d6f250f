//! Prepares a message for rmcp, or builds the error response for one that cannot be parsed.

use std::{borrow::Cow, fmt};

use rmcp::{
    ErrorData,
    model::{
        ClientCapabilities, ClientJsonRpcMessage, Implementation, JsonRpcError, ProtocolVersion,
        RequestId,
    },
};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, json, value::RawValue};

use super::{LOG_LEVEL_KEY, empty_arrays, errors, raw_arguments::RawArguments};
use crate::{
    procedure::Kind,
    schema::{Document, Json},
    server::Server,
};

/// rmcp copies a message's tree several times, at some hundred bytes for each value.
pub(super) const MAX_VALUES: usize = 20_000;

/// Parses a message for rmcp, without the null parameters that some clients send and rmcp rejects.
/// The error is the JSON-RPC response.
pub(crate) fn normalize_message(
    server: &Server,
    message: &[u8],
) -> Result<(Value, Option<RawArguments>), Vec<u8>> {
    let build_parse_error = |error: &dyn fmt::Display| {
        build_error_response(message, ErrorData::parse_error(format!("Parse error: {error}"), None))
    };
    let text = std::str::from_utf8(message).map_err(|error| build_parse_error(&error))?;
    let call = CallMessage::parse(text);
    let tool = call
        .as_ref()
        .and_then(|call| server.pipeline.catalog().get_by_name(&Kind::Tool, &call.params.name));
    let arguments = call.map(|call| call.arguments());
    let rest =
        arguments.map_or(Cow::Borrowed(text), |arguments| strip_arguments(text, arguments).into());
    let document = Document::parse(&*rest).map_err(|error| build_parse_error(&error))?;
    if count_values(document.root()) > MAX_VALUES {
        let reason = format!(
            "Invalid request: the limit is {MAX_VALUES} JSON values, apart from a tool's arguments"
        );
        return Err(build_error_response(message, ErrorData::invalid_request(reason, None)));
    }
    if let Some(arguments) = arguments {
        Document::parse(arguments).map_err(|error| build_parse_error(&error))?;
    }
    // rmcp needs the arguments only to compare them with `Mcp-Param-*` headers.
    let rmcp_text = if tool.is_some_and(|tool| tool.has_header_arguments()) { text } else { &rest };
    let mut parsed: Value =
        serde_json::from_str(rmcp_text).map_err(|error| build_parse_error(&error))?;
    if let Some(Value::Object(params)) = parsed.get_mut("params") {
        params.retain(|key, value| {
            !(value.is_null() && matches!(key.as_str(), "arguments" | "_meta" | "cursor"))
        });
    }
    empty_arrays::normalize_message(&mut parsed);
    check_params(&parsed).map_err(|error| build_error_response(message, error))?;
    Ok((parsed, arguments.map(|arguments| RawArguments(arguments.into()))))
}

/// rmcp ignores an invalid log level, and reports an invalid `initialize` without its cause.
fn check_params(message: &Value) -> Result<(), ErrorData> {
    let params = &message["params"];
    if message["id"].is_null() {
        return Ok(());
    }
    let meta = &params["_meta"];
    // Under 2026-07-28, `initialize` is an unknown method, whatever its parameters.
    if !meta["io.modelcontextprotocol/protocolVersion"].is_null() {
        return errors::parse_log_level(meta.get(LOG_LEVEL_KEY)).map(drop);
    }
    if message["method"] != "initialize" {
        return Ok(());
    }
    check_field::<ProtocolVersion>("protocolVersion", &params["protocolVersion"])?;
    for (name, capability) in params["capabilities"].as_object().into_iter().flatten() {
        let path = format!("capabilities.{name}");
        check_field::<ClientCapabilities>(&path, &json!({ name: capability }))?;
    }
    check_field::<ClientCapabilities>("capabilities", &params["capabilities"])?;
    for name in ["name", "version"] {
        check_field::<String>(&format!("clientInfo.{name}"), &params["clientInfo"][name])?;
    }
    check_field::<Implementation>("clientInfo", &params["clientInfo"])
}

fn check_field<T: DeserializeOwned>(path: &str, value: &Value) -> Result<(), ErrorData> {
    let Err(error) = T::deserialize(value) else { return Ok(()) };
    let cause =
        if value.is_null() { "is missing".to_owned() } else { format!("is invalid: {error}") };
    Err(ErrorData::invalid_params(format!("Invalid params: `{path}` {cause}"), None))
}

pub(super) fn count_values(json: Json) -> usize {
    1 + json.children().map(|(_, child)| count_values(child)).sum::<usize>()
}

/// A request with `arguments`: `tools/call` or `prompts/get`.
#[derive(Deserialize)]
struct CallMessage<'a> {
    method: String,
    #[serde(borrow)]
    params: CallParams<'a>,
}

#[derive(Deserialize)]
struct CallParams<'a> {
    name: String,
    #[serde(borrow)]
    arguments: &'a RawValue,
}

impl<'a> CallMessage<'a> {
    fn parse(message: &'a str) -> Option<Self> {
        let call: Self = serde_json::from_str(message).ok()?;
        let has_arguments = matches!(&*call.method, "tools/call" | "prompts/get");
        (has_arguments && call.arguments().starts_with('{')).then_some(call)
    }

    fn arguments(&self) -> &'a str {
        self.params.arguments.get()
    }
}

/// Replaces `object`, which is a slice of `message`, with `{}`.
fn strip_arguments(message: &str, object: &str) -> String {
    let range = message.substr_range(object).expect("`object` is a slice of `message`");
    [&message[..range.start], "{}", &message[range.end..]].concat()
}

pub(crate) fn strip_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The notification that cancels the request `id`.
pub(crate) fn build_cancellation(id: &RequestId) -> ClientJsonRpcMessage {
    let message = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
    serde_json::from_value(message).expect("this is the spec's own shape")
}

/// The error response to `text`, which may be broken or only the start of a message.
pub(crate) fn build_error_response(text: &[u8], error: ErrorData) -> Vec<u8> {
    let mut id = None;
    // The id may precede the syntax error.
    _ = serde_json::Deserializer::from_slice(text).deserialize_map(FindId(&mut id));
    serde_json::to_vec(&JsonRpcError::new(id, error)).expect("an error is plain data")
}

struct FindId<'a>(&'a mut Option<RequestId>);

impl<'de> Visitor<'de> for FindId<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON-RPC message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "id" => *self.0 = Some(fields.next_value()?),
                // A response has the id of a server request, which the client would confuse with its own.
                "result" | "error" => {
                    *self.0 = None;
                    break;
                }
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
