//! The input of the pipeline.

use std::{borrow::Cow, sync::Arc};

use http::HeaderName;
use tokio_util::sync::CancellationToken;

use super::Options;
use crate::{
    auth::{Caller, Surface},
    catalog::CatalogEntry,
    procedure::{Capabilities, Ctx, InputResponses, NotificationSink},
    schema::ValidationResult,
};

/// One request for a call, after the surface has authenticated `caller` and looked up `procedure`.
#[derive(Clone)]
pub(crate) struct CallRequest {
    pub procedure: Arc<CatalogEntry>,
    pub caller: Caller,
    /// JSON text.
    pub arguments: String,
    /// The result of validating `arguments`, from a surface that had to parse them anyway.
    pub validation: Option<ValidationResult>,
    pub capabilities: Capabilities,
    pub notification_sink: NotificationSink,
    /// Overrides the `Idempotency-Key` header.
    pub idempotency_key: Option<String>,
    #[cfg_attr(
        not(feature = "otel"),
        allow(dead_code, reason = "only the `otel` feature reads it")
    )]
    pub trace_context: TraceContext,
    /// Cancelled by an explicit cancellation of the request, as opposed to a disconnect.
    pub cancellation: Option<CancellationToken>,
    /// The context of the fn that makes this call, for a nested call.
    pub parent: Option<Ctx>,
    /// False for the CLI, which has its terminal, and for the test client, which has no person.
    pub can_open_browser: bool,
    /// Overrides the `confirmation_token` argument.
    pub confirmation_token: Option<String>,
    /// Whether the user confirmed in advance, as with `call --yes`, so that a token is relayed at once.
    pub is_preconfirmed: bool,
    /// MCP's `requestState`: the id of the round that `input_responses` belong to.
    pub request_state: Option<String>,
    pub input_responses: InputResponses,
}

/// The W3C trace context in a request's `_meta`. It overrides the headers of the same names.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "otel"), allow(dead_code, reason = "only the `otel` feature reads it"))]
pub(crate) struct TraceContext {
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
    pub baggage: Option<String>,
}

impl CallRequest {
    /// Boxed, since each async fn that takes a request would hold two copies of it.
    pub fn new(procedure: Arc<CatalogEntry>, caller: Caller, arguments: String) -> Box<Self> {
        let caller_can_open_browser = caller.info.surface() != Surface::Cli;
        Box::new(Self {
            procedure,
            caller,
            arguments,
            validation: None,
            capabilities: Capabilities::default(),
            notification_sink: NotificationSink::default(),
            idempotency_key: None,
            trace_context: TraceContext::default(),
            cancellation: None,
            parent: None,
            can_open_browser: caller_can_open_browser,
            confirmation_token: None,
            is_preconfirmed: false,
            request_state: None,
            input_responses: InputResponses::new(),
        })
    }

    /// The header is a structured field, so `"abc"` and the common unquoted `abc` are one key.
    pub(super) fn get_idempotency_key(&self) -> Option<Cow<'_, str>> {
        self.idempotency_key.as_deref().map(Cow::Borrowed).or_else(|| {
            let header = self.get_idempotency_header()?;
            let unquoted = header.starts_with('"').then(|| serde_json::from_str::<String>(&header));
            Some(unquoted.and_then(Result::ok).map_or(header, Cow::Owned))
        })
    }

    /// `None` if `idempotency_key` overrides it, or if it is the key of the parent call.
    pub(super) fn get_idempotency_header(&self) -> Option<Cow<'_, str>> {
        static HEADER: HeaderName = HeaderName::from_static("idempotency-key");
        let value = self.caller.info.headers().get(&HEADER)?;
        (self.idempotency_key.is_none() && self.parent.is_none())
            .then(|| String::from_utf8_lossy(value.as_bytes()))
    }

    /// A program's author vouches for its user. A model would send a token back by itself.
    pub(super) fn can_relay_token(&self, options: &Options) -> bool {
        self.caller.info.surface() != Surface::Mcp || options.relay_confirmations
    }

    pub(super) fn continue_with_token(&mut self, token: String) {
        (self.request_state, self.confirmation_token) = (None, Some(token));
        self.input_responses.clear();
    }

    pub(super) fn runs_as_task(&self) -> bool {
        self.capabilities.tasks && self.procedure.meta().task.is_some()
    }
}
