//! MCP's results as JSON text.

use std::{borrow::Cow, time::Duration};

use rmcp::model::Skill;
use serde::{Serialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    Revision,
    errors::{ErrorPayload, to_protocol_error},
};
use crate::{
    catalog::CatalogEntry,
    error::{Error, Result},
    pipeline::{CallOutcome, InputRequired, TaskInfo, TaskStatus},
    procedure::{Body, Content, ContentBlock, Message, Output, OutputValue},
    server::Server,
};

/// How often a client should poll a task.
const POLL_INTERVAL_MS: u64 = 500;

/// The largest integer that every JSON parser reads exactly.
const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;

pub(super) const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";

pub(super) fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("plain data serializes, and a Vec takes any bytes");
}

/// The value of `resultType`.
#[derive(Clone, Copy)]
pub(crate) enum ResultType {
    Complete,
    InputRequired,
    Task,
}

impl ResultType {
    fn as_json(self) -> &'static str {
        match self {
            Self::Complete => r#""complete""#,
            Self::InputRequired => r#""input_required""#,
            Self::Task => r#""task""#,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceContents<'a> {
    uri: Cow<'a, str>,
    mime_type: Cow<'a, str>,
    #[serde(flatten)]
    body: Body,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a Value>,
}

/// Appends one result object to `out`.
pub(super) struct ResultWriter<'a> {
    out: &'a mut Vec<u8>,
    server: &'a Server,
    revision: Revision,
    /// Whether the result is that of a task, inside another result.
    is_nested: bool,
}

impl<'a> ResultWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>, server: &'a Server, revision: Revision) -> Self {
        out.push(b'{');
        Self { out, server, revision, is_nested: false }
    }

    pub fn write_tool_result(mut self, result: Result<Output>) -> ResultType {
        let revision = self.revision;
        match result.map(|output| output.0) {
            Ok(OutputValue::Json(json)) => {
                // Escaping reserves capacity for its worst case, which would reallocate the buffer.
                self.out.reserve(json.len() * 6 + 256);
                self.write_text_content(&json);
                self.write_raw_member("structuredContent", &json);
            }
            Ok(OutputValue::Text(text)) => {
                self.write_text_content(&text);
                self.wrap_non_object_json(&text);
            }
            Ok(OutputValue::Content(content)) => {
                if let Some(Content(ContentBlock::Text { text })) = content.first() {
                    self.wrap_non_object_json(text);
                }
                let content = content.into_iter().map(|block| downgrade_content(block, revision));
                self.write_member("content", &content.collect::<Vec<_>>());
            }
            Ok(OutputValue::File(file)) => {
                self.write_member("content", &[downgrade_content(file.to_content(), revision)]);
            }
            Ok(OutputValue::Done) => self.write_text_content("Done."),
            Err(error) => return self.write_tool_error(&error),
        }
        self.write_member("isError", &false);
        self.finish(ResultType::Complete, None)
    }

    /// No structured content, and a text that is not JSON: some clients would check either against
    /// the output schema, and hide the error behind the mismatch.
    fn write_tool_error(mut self, error: &Error) -> ResultType {
        let is_in_message =
            matches!(error.code(), "invalid_input" | "confirmation_required" | "internal");
        let text = match error.details_json().filter(|_| !is_in_message) {
            Some(details) => format!("{}: {}\nDetails: {details}", error.code(), error.message()),
            None => format!("{}: {}", error.code(), error.message()),
        };
        self.write_text_content(&text);
        self.write_member("isError", &true);
        self.finish(ResultType::Complete, Some(error))
    }

    pub fn write_input_required(mut self, input: &InputRequired) -> ResultType {
        self.write_member("inputRequests", &input.requests);
        self.write_member("requestState", &input.request_state);
        self.finish(ResultType::InputRequired, None)
    }

    pub fn write_list<'entry>(
        mut self,
        key: &str,
        entries: impl Iterator<Item = &'entry str>,
    ) -> ResultType {
        let entries: Vec<_> = entries.collect();
        self.out.reserve(entries.iter().map(|entry| entry.len() + 1).sum::<usize>() + 256);
        self.write_list_cache_hints();
        self.write_key(key);
        self.out.push(b'[');
        for (index, entry) in entries.iter().enumerate() {
            if index > 0 {
                self.out.push(b',');
            }
            self.out.extend_from_slice(entry.as_bytes());
        }
        self.out.push(b']');
        self.finish(ResultType::Complete, None)
    }

    pub fn write_skill(mut self, skill: &Skill) -> ResultType {
        self.write_member("skill", skill);
        self.write_list_cache_hints();
        self.finish(ResultType::Complete, None)
    }

    pub fn write_resource(
        mut self,
        resource: &CatalogEntry,
        uri: &str,
        output: Output,
    ) -> ResultType {
        let meta = resource.extensions.meta.as_ref();
        let build_contents = |body, mime_type: Option<&str>| {
            let default_type = || resource.mime_type().unwrap_or("text/plain").into();
            let mime_type = mime_type.map_or_else(default_type, |it| it.to_owned().into());
            ResourceContents { uri: uri.into(), mime_type, body, meta }
        };
        let contents = match output.0 {
            OutputValue::Text(base64) if resource.return_type().is::<Vec<u8>>() => {
                vec![build_contents(Body::Blob(base64), None)]
            }
            OutputValue::Text(text) | OutputValue::Json(text) => {
                vec![build_contents(Body::Text(text), None)]
            }
            OutputValue::Content(content) => (content.into_iter())
                .map(|block| match block.0 {
                    ContentBlock::Text { text } => build_contents(Body::Text(text), None),
                    ContentBlock::Image { data, mime_type }
                    | ContentBlock::Audio { data, mime_type } => {
                        build_contents(Body::Blob(data), Some(&mime_type))
                    }
                    ContentBlock::Resource { resource: embedded } => ResourceContents {
                        uri: embedded.uri.into(),
                        mime_type: embedded.mime_type.into(),
                        body: embedded.body,
                        meta,
                    },
                    ContentBlock::ResourceLink { uri, .. } => {
                        build_contents(Body::Text(uri), Some("text/uri-list"))
                    }
                })
                .collect(),
            OutputValue::File(file) => {
                vec![build_contents(file.to_body(), Some(file.media_type()))]
            }
            OutputValue::Done => vec![build_contents(Body::Text(String::new()), None)],
        };
        self.write_member("contents", &contents);
        // A cache's key does not hold the input responses that the content depends on.
        let ttl = self.server.settings.resource_cache_ttl;
        let ttl = if resource.requests_input() { Duration::ZERO } else { ttl };
        self.write_cache_hints(ttl, "private");
        self.finish(ResultType::Complete, None)
    }

    pub fn write_prompt(
        mut self,
        prompt: &CatalogEntry,
        output: Output,
    ) -> serde_json::Result<ResultType> {
        let mut messages = match output.0 {
            OutputValue::Text(text) => vec![Message::user(text)],
            OutputValue::Content(content) => content.into_iter().map(Message::user).collect(),
            OutputValue::Json(json) if prompt.return_type().is::<Message>() => {
                vec![serde_json::from_str(&json)?]
            }
            OutputValue::Json(json) => serde_json::from_str(&json)?,
            OutputValue::File(file) => vec![Message::user(file.to_content())],
            OutputValue::Done => Vec::new(),
        };
        for message in &mut messages {
            let content = std::mem::replace(&mut message.content, Content::text(""));
            message.content = downgrade_content(content, self.revision);
        }
        self.write_member("description", &prompt.meta().description);
        self.write_member("messages", &messages);
        Ok(self.finish(ResultType::Complete, None))
    }

    /// `result_type` is `Task` for the call that started the task, which gets only its status.
    pub fn write_task(mut self, id: &str, task: TaskInfo, result_type: ResultType) -> ResultType {
        let format_time = |ms| {
            humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + Duration::from_millis(ms))
                .to_string()
        };
        self.write_member("taskId", &id);
        self.write_member("createdAt", &format_time(task.created_ms));
        self.write_member("lastUpdatedAt", &format_time(task.updated_ms));
        self.write_member("ttlMs", &task.ttl.as_millis().min(MAX_SAFE_INTEGER));
        self.write_member("pollIntervalMs", &POLL_INTERVAL_MS);
        let has_payload = matches!(result_type, ResultType::Complete);
        let (status, message) = match task.status {
            TaskStatus::Working => ("working", task.message),
            TaskStatus::Cancelled => ("cancelled", task.message),
            TaskStatus::InputRequired(requests) => {
                if has_payload {
                    self.write_member("inputRequests", &requests);
                }
                ("input_required", None)
            }
            TaskStatus::Finished(outcome) => {
                if has_payload {
                    self.write_key("result");
                    let writer = ResultWriter::new(self.out, self.server, self.revision);
                    ResultWriter { is_nested: true, ..writer }
                        .write_tool_result(outcome.replay().and_then(CallOutcome::into_output));
                }
                ("completed", None)
            }
            TaskStatus::Failed(error) => {
                let error = error.into_error();
                if has_payload {
                    self.write_member("error", &to_protocol_error(&error));
                }
                ("failed", Some(error.message().to_owned()))
            }
        };
        self.write_member("status", &status);
        if let Some(message) = message {
            self.write_member("statusMessage", &message);
        }
        self.finish(result_type, None)
    }

    pub fn write_empty_result(self) -> ResultType {
        self.finish(ResultType::Complete, None)
    }

    /// Writes the members that every result has, and closes the object.
    fn finish(mut self, result_type: ResultType, tool_error: Option<&Error>) -> ResultType {
        let is_latest = !self.revision.is_legacy();
        if is_latest {
            self.write_raw_member("resultType", result_type.as_json());
        }
        let has_server_info = is_latest && !self.is_nested;
        if has_server_info || tool_error.is_some() {
            self.write_key("_meta");
            self.out.push(b'{');
            if has_server_info {
                self.write_raw_member(SERVER_INFO_KEY, &self.server.settings.info_json);
            }
            if let Some(error) = tool_error {
                self.write_member("omni-mcp/error", &ErrorPayload::from(error));
            }
            self.out.push(b'}');
        }
        self.out.push(b'}');
        result_type
    }

    fn write_list_cache_hints(&mut self) {
        let scope = if self.server.pipeline.are_lists_public() { "public" } else { "private" };
        self.write_cache_hints(self.server.settings.list_cache_ttl, scope);
    }

    fn write_cache_hints(&mut self, ttl: Duration, scope: &str) {
        if !self.revision.is_legacy() {
            self.write_member("ttlMs", &ttl.as_millis().min(MAX_SAFE_INTEGER));
            self.write_member("cacheScope", &scope);
        }
    }

    fn write_text_content(&mut self, text: &str) {
        self.write_key("content");
        self.out.extend_from_slice(br#"[{"type":"text","text":"#);
        json_escape_simd::escape_into(text, self.out);
        self.out.extend_from_slice(b"}]");
    }

    /// Gemini CLI turns a text that is JSON into structured content, and rejects that unless it is
    /// an object.
    fn wrap_non_object_json(&mut self, text: &str) {
        if !text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok() {
            self.write_member("structuredContent", &json!({ "result": text }));
        }
    }

    #[inline]
    fn write_member(&mut self, key: &str, value: &impl Serialize) {
        self.write_key(key);
        write_json(self.out, value);
    }

    #[inline]
    fn write_raw_member(&mut self, key: &str, json: &str) {
        self.write_key(key);
        self.out.extend_from_slice(json.as_bytes());
    }

    /// `key` is not escaped.
    #[inline]
    fn write_key(&mut self, key: &str) {
        if self.out.last() != Some(&b'{') {
            self.out.push(b',');
        }
        self.out.push(b'"');
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
    }
}

/// A client rejects the whole result if one content type is missing from its revision.
fn downgrade_content(content: Content, revision: Revision) -> Content {
    match content.0 {
        ContentBlock::Audio { data, mime_type } if revision < Revision::V2025_03_26 => {
            Content::from_embedded_resource(
                "omni-mcp:audio".to_owned(),
                Body::Blob(data),
                mime_type,
            )
        }
        ContentBlock::ResourceLink { uri, name } if revision < Revision::V2025_06_18 => {
            Content::text(format!("{name}: {uri}"))
        }
        part => Content(part),
    }
}
