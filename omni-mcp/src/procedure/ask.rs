//! Input requests to the client during a call: elicitation, sampling and roots.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Content, Message};
use crate::{digest::hash_text, error::Error, schema::InputSchema, sync::lock};

/// Requests input from the client during a call: elicitation, sampling or roots.
///
/// A request without a response returns [`Unanswered`]. Propagate it with `?`: the request is sent
/// to the client, and **the function runs again from the start** with the responses so far. Make
/// all requests before any side effect. Requests made before the first `?` share one round trip,
/// and each needs a unique `key`. Waiting for the client does not count toward the call's timeout.
/// If the restarted function changes a request's message or schema, the client is asked again.
///
/// ```
/// use omni_mcp::prelude::*;
///
/// #[data(input)]
/// struct Guest {
///     name: String,
/// }
///
/// /// Book a table.
/// #[procedure(danger = "write")]
/// async fn book(ask: &Ask) -> Result<String> {
///     match ask.form::<Guest>("guest", "Who is the table for?")? {
///         Answer::Accepted(guest) => Ok(format!("Booked for {}.", guest.name)),
///         Answer::Declined | Answer::Cancelled => Ok("Nothing was booked.".into()),
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Ask(Arc<AskState>);

#[derive(Debug)]
struct AskState {
    capabilities: Capabilities,
    responses: InputResponses,
    /// By key, the digest of the request that the client was sent.
    request_digests: BTreeMap<String, String>,
    pending_requests: Mutex<Result<RequestedInput, Error>>,
}

/// The requests of one round, with the digests that bind the client's responses to them.
#[derive(Debug, Default)]
pub(crate) struct RequestedInput {
    pub requests: InputRequests,
    pub digests: BTreeMap<String, String>,
}

/// The client's responses by request key, in MCP's wire format.
pub(crate) type InputResponses = BTreeMap<String, Value>;
pub(crate) type InputRequests = BTreeMap<String, InputRequest>;

/// A request to the client, in MCP's wire format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "method", content = "params")]
pub(crate) enum InputRequest {
    #[serde(rename = "elicitation/create")]
    Elicit(Value),
    #[serde(rename = "sampling/createMessage")]
    Sample(Value),
    #[serde(rename = "roots/list")]
    Roots(Value),
}

/// The capabilities that a client declares.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent of each other")]
pub(crate) struct Capabilities {
    pub form: bool,
    pub url: bool,
    pub sampling: bool,
    pub roots: bool,
    pub tasks: bool,
    pub apps: bool,
}

/// The client has not yet responded to an input or approval request. Propagate this error with `?`.
#[derive(Debug, thiserror::Error)]
#[error("the client has not yet responded to an input request")]
#[non_exhaustive]
pub struct Unanswered;

/// The user's response to a form or URL elicitation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer<T> {
    /// The user submitted the form, or agreed to open the URL.
    Accepted(T),
    /// The user declined the request.
    Declined,
    /// The user dismissed the request without accepting or declining.
    Cancelled,
}

/// A sampling request: messages for the client's model to complete.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sampling {
    messages: Vec<Message>,
    max_tokens: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_prompt: Option<String>,
}

/// The response to a sampling request.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Sampled {
    /// The generated content. Multiple text blocks are joined with newlines.
    #[serde(deserialize_with = "deserialize_merged_content")]
    pub content: Content,
    /// The name of the model that generated `content`.
    pub model: String,
}

/// A directory or file in the client's workspace.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// The display name.
    pub name: Option<String>,
}

impl Ask {
    pub(crate) fn new(
        capabilities: Capabilities,
        responses: InputResponses,
        request_digests: BTreeMap<String, String>,
    ) -> Self {
        Self(Arc::new(AskState {
            capabilities,
            responses,
            request_digests,
            pending_requests: Mutex::new(Ok(RequestedInput::default())),
        }))
    }

    /// Shows a form with the fields of `T`: strings, numbers, booleans, enums and lists of enums.
    /// If the response fails `T`'s schema, the form is shown again with the errors. Never request
    /// secrets in a form; use [`url`](Self::url).
    pub fn form<T>(&self, key: &str, message: &str) -> Result<Answer<T>, Unanswered>
    where
        T: DeserializeOwned + JsonSchema,
    {
        let schema = InputSchema::derive::<T>();
        let form = schema.to_form_schema().map_err(|error| self.queue_request(key, Err(error)))?;
        let digest = hash_text(&json!([message, form]).to_string());
        let mut message = message.to_owned();
        let parse = |content: &Value| {
            // The user cannot remove a field that the form does not show, so it is ignored.
            let mut fields = content.as_object().cloned().unwrap_or_default();
            fields.retain(|name, _| form["properties"].get(name).is_some());
            match schema.decode_arguments(&Value::Object(fields).to_string(), |text| {
                serde_json::from_str(text)
            }) {
                Ok((value, _)) => Some(value),
                Err(error) => {
                    message = format!("{message}\n\n{}", format_validation_errors(&error));
                    None
                }
            }
        };
        let response = self
            .get_response(key, &digest)
            .and_then(|response| Answer::parse_response(response, parse));
        response.ok_or_else(|| {
            self.queue_request(key, Ok((InputRequest::build_form(&message, form), digest)))
        })
    }

    /// Asks the user to open `url`, for data that must not pass through the client, such as a payment.
    /// [`Answer::Accepted`] only means that the user agreed to open it; verify completion yourself.
    pub fn url(&self, key: &str, message: &str, url: &str) -> Result<Answer<()>, Unanswered> {
        let request =
            InputRequest::Elicit(json!({ "mode": "url", "message": message, "url": url }));
        // `url` is not bound, as it often contains an id that each run of the fn generates anew.
        self.get_response_or_queue(key, request, message, |response| {
            Answer::parse_response(response, |_| Some(()))
        })
    }

    /// Sends `request` to the client's model.
    pub fn sample(&self, key: &str, request: &Sampling) -> Result<Sampled, Unanswered> {
        let request = json!(request);
        let bound_text = request.to_string();
        self.get_response_or_queue(key, InputRequest::Sample(request), &bound_text, |response| {
            Sampled::deserialize(response).ok()
        })
    }

    /// Lists the roots of the client's workspace.
    pub fn roots(&self, key: &str) -> Result<Vec<Root>, Unanswered> {
        let parse = |response: &Value| Vec::deserialize(response.get("roots")?).ok();
        self.get_response_or_queue(key, InputRequest::Roots(json!({})), "", parse)
    }

    /// Whether the client supports [`form`](Self::form). An unsupported request fails the call.
    pub fn supports_form(&self) -> bool {
        self.0.capabilities.form
    }

    /// Whether the client supports [`url`](Self::url).
    pub fn supports_url(&self) -> bool {
        self.0.capabilities.url
    }

    /// Whether the client supports [`sample`](Self::sample).
    pub fn supports_sampling(&self) -> bool {
        self.0.capabilities.sampling
    }

    /// Whether the client supports [`roots`](Self::roots).
    pub fn supports_roots(&self) -> bool {
        self.0.capabilities.roots
    }

    /// Removes and returns the queued requests, or the first error from building one.
    pub(crate) fn take_pending_requests(&self) -> Result<RequestedInput, Error> {
        let mut pending_requests = lock(&self.0.pending_requests);
        std::mem::replace(&mut pending_requests, Ok(RequestedInput::default()))
    }

    fn get_response_or_queue<T>(
        &self,
        key: &str,
        request: InputRequest,
        bound_text: &str,
        parse: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, Unanswered> {
        let digest = hash_text(bound_text);
        let response = self.get_response(key, &digest).and_then(parse);
        response.ok_or_else(|| self.queue_request(key, Ok((request, digest))))
    }

    /// A response to a different request under the same key does not count.
    fn get_response(&self, key: &str, digest: &str) -> Option<&Value> {
        let is_current = self.0.request_digests.get(key).is_none_or(|sent| sent == digest);
        self.0.responses.get(key).filter(|_| is_current)
    }

    fn queue_request(
        &self,
        key: &str,
        request: Result<(InputRequest, String), Error>,
    ) -> Unanswered {
        let mut pending_requests = lock(&self.0.pending_requests);
        match (&mut *pending_requests, request) {
            (Ok(input), Ok((request, digest))) => {
                input.requests.insert(key.to_owned(), request);
                input.digests.insert(key.to_owned(), digest);
            }
            (Ok(_), Err(error)) => *pending_requests = Err(error),
            (Err(_), _) => {}
        }
        Unanswered
    }
}

/// Formats the details of an `invalid_input` error for the message of a repeated form.
fn format_validation_errors(error: &Error) -> String {
    let problems = error.details_json().and_then(Value::as_array).into_iter().flatten();
    let lines = problems.filter_map(|problem| {
        let field = problem["path"].as_str()?.trim_start_matches('/');
        Some(format!("\n- {field}: {}", problem["message"].as_str()?))
    });
    format!("Please correct your answer.{}", lines.collect::<String>())
}

/// Accepts one block or a list. A list becomes its joined text, or its first block if it has no text.
fn deserialize_merged_content<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Content, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum OneOrMany {
        One(Content),
        Many(Vec<Content>),
    }

    let blocks = match OneOrMany::deserialize(deserializer)? {
        OneOrMany::One(content) => return Ok(content),
        OneOrMany::Many(blocks) => blocks,
    };
    let texts: Vec<_> = blocks.iter().filter_map(Content::as_text).collect();
    Ok(match blocks.first() {
        Some(first) if texts.is_empty() => first.clone(),
        _ => Content::text(texts.join("\n")),
    })
}

impl Unanswered {
    pub(crate) fn is_cause_of(error: &Error) -> bool {
        error.causes().any(<dyn std::error::Error>::is::<Self>)
    }
}

impl<T> Answer<T> {
    pub(crate) fn parse_response(
        response: &Value,
        parse_content: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<Self> {
        match response["action"].as_str()? {
            "accept" => parse_content(&response["content"]).map(Self::Accepted),
            "decline" => Some(Self::Declined),
            "cancel" => Some(Self::Cancelled),
            _ => None,
        }
    }
}

impl InputRequest {
    pub fn build_form(message: &str, schema: Value) -> Self {
        let params =
            [("mode", "form".into()), ("message", message.into()), ("requestedSchema", schema)];
        Self::Elicit(params.into_iter().collect())
    }

    pub fn into_method_and_params(self) -> (&'static str, Value) {
        match self {
            Self::Elicit(params) => ("elicitation/create", params),
            Self::Sample(params) => ("sampling/createMessage", params),
            Self::Roots(params) => ("roots/list", params),
        }
    }

    /// The capability that this request needs and `capabilities` lacks, in MCP's wire format.
    pub fn find_missing_capability(
        &self,
        capabilities: Capabilities,
    ) -> Option<(&'static str, Value)> {
        match self {
            Self::Elicit(params) if params["mode"] == "url" => {
                (!capabilities.url).then(|| ("elicitation", json!({ "url": {} })))
            }
            Self::Elicit(_) => (!capabilities.form).then(|| ("elicitation", json!({ "form": {} }))),
            Self::Sample(_) => (!capabilities.sampling).then(|| ("sampling", json!({}))),
            Self::Roots(_) => (!capabilities.roots).then(|| ("roots", json!({}))),
        }
    }
}

impl Sampling {
    /// Creates a request for a response to `messages` of at most `max_tokens` tokens.
    pub fn new(messages: impl IntoIterator<Item = Message>, max_tokens: u32) -> Self {
        Self { messages: messages.into_iter().collect(), max_tokens, system_prompt: None }
    }

    /// Suggests a system prompt, which the client may change or drop.
    #[must_use]
    pub fn system_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.system_prompt = Some(prompt.into());
        self
    }
}

impl Sampled {
    /// Returns `content` if it is text.
    pub fn text(&self) -> Option<&str> {
        self.content.as_text()
    }
}
