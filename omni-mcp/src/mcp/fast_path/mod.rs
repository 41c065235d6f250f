//! The fast path: parses every well-formed request that reaches the pipeline, without a JSON tree.
//!
//! Any other message goes to rmcp, before any stage has run.

mod envelope;

use std::sync::Arc;

use self::envelope::{
    Envelope, Meta, Params, Result, Unsupported, copy_string, deserialize_value, get_object,
    parse_capabilities, require_string,
};
use super::{
    Revision,
    client::ClientState,
    empty_arrays,
    message::{MAX_VALUES, count_values},
    request::{ListKind, McpRequest, Operation, RequestOptions},
};
use crate::{
    catalog::{CatalogEntry, MetaTool},
    procedure::Kind,
    schema::{Document, Json},
    server::Server,
    sync::lock,
};

pub(crate) struct FastPathRequest {
    pub request: Box<McpRequest>,
    /// The procedure that `request` names, whether or not its caller may see it.
    pub procedure: Option<Arc<CatalogEntry>>,
}

/// What the transport knows of a legacy client. A request under 2026-07-28 describes its own.
#[derive(Clone, Copy)]
pub(crate) struct LegacyClient<'a> {
    pub state: Option<&'a ClientState>,
    /// The revision of a client without a handshake. If `None`, the handshake is required.
    pub default_revision: Option<Revision>,
}

impl FastPathRequest {
    pub fn try_parse(server: &Server, message: &[u8], client: LegacyClient) -> Option<Self> {
        let document = Document::parse(simdutf8::basic::from_utf8(message).ok()?).ok()?;
        Self::parse_message(server, document.root(), client).ok()
    }

    fn parse_message(server: &Server, message: Json, client: LegacyClient) -> Result<Self> {
        let envelope = Envelope::parse(Some(message))?;
        let params = Params::parse(envelope.params)?;
        let arguments = get_object(params.arguments)?;
        let has_too_many_values = message.count_nodes()
            > MAX_VALUES + arguments.map_or(0, Json::count_nodes)
            && count_values(message) > MAX_VALUES + arguments.map_or(0, |it| count_values(it) - 1);
        // The differential test escapes a character of the version to reach rmcp.
        if envelope.jsonrpc.map(Json::text) != Some(r#""2.0""#) || has_too_many_values {
            return Err(Unsupported);
        }
        let mut request = Box::new(McpRequest {
            id: deserialize_value(envelope.id.ok_or(Unsupported)?)?,
            revision: Revision::V2026_07_28,
            operation: parse_operation(require_string(envelope.method)?, &params, arguments)?,
            options: RequestOptions::default(),
        });
        request.revision = read_options(&params, client, &mut request.options)?;
        let procedure = prepare_operation(server, &mut request, arguments)?.cloned();
        Ok(Self { request, procedure })
    }
}

/// Looks up the procedure of `request`, and validates `arguments` while they are parsed.
fn prepare_operation<'a>(
    server: &'a Server,
    McpRequest { operation, options, .. }: &mut McpRequest,
    arguments: Option<Json>,
) -> Result<Option<&'a Arc<CatalogEntry>>> {
    let catalog = server.pipeline.catalog();
    let procedure = match operation {
        Operation::CallTool { name, .. } if let Some(tool) = catalog.get_meta_tool(name) => {
            let name = arguments.filter(|_| tool != MetaTool::Search).and_then(|it| it.get("name"));
            return Ok(name.and_then(|name| catalog.get_by_name(&Kind::Tool, name.as_str()?)));
        }
        Operation::CallTool { name, .. } => catalog.get_by_name(&Kind::Tool, name),
        Operation::GetPrompt { name, .. } => catalog.get_by_name(&Kind::Prompt, name),
        Operation::ReadResource { uri } => {
            catalog.find_resource_by_uri(uri).map(|(resource, arguments)| {
                options.resource = Some((resource.clone(), arguments));
                resource
            })
        }
        Operation::List(_) | Operation::GetSkill { .. } => None,
        Operation::GetTask { .. } | Operation::UpdateTask { .. } | Operation::CancelTask { .. } => {
            let has_extension = options.capabilities.tasks && super::handler::has_tasks(server);
            return has_extension.then_some(None).ok_or(Unsupported);
        }
    };
    options.validation = procedure.zip(arguments).map(|(it, json)| it.input().validate_json(json));
    Ok(procedure)
}

fn parse_operation(method: &str, params: &Params, arguments: Option<Json>) -> Result<Operation> {
    let copy = |value| require_string(value).map(str::to_owned);
    let copy_arguments = || arguments.map_or("{}", Json::text).to_owned();
    Ok(match method {
        "tools/call" => {
            Operation::CallTool { name: copy(params.name)?, arguments: copy_arguments() }
        }
        "prompts/get" => {
            Operation::GetPrompt { name: copy(params.name)?, arguments: copy_arguments() }
        }
        _ if arguments.is_some() => return Err(Unsupported),
        "resources/read" => Operation::ReadResource { uri: copy(params.uri)? },
        "tasks/get" => Operation::GetTask { id: copy(params.task_id)? },
        "tasks/update" if params.input_responses.is_some() => {
            Operation::UpdateTask { id: copy(params.task_id)? }
        }
        "tasks/cancel" => Operation::CancelTask { id: copy(params.task_id)? },
        _ if params.cursor.is_some_and(|cursor| cursor.as_str() != Some("")) => {
            return Err(Unsupported);
        }
        "tools/list" => Operation::List(ListKind::Tools),
        "prompts/list" => Operation::List(ListKind::Prompts),
        "resources/list" => Operation::List(ListKind::Resources),
        "resources/templates/list" => Operation::List(ListKind::ResourceTemplates),
        _ => return Err(Unsupported),
    })
}

/// Fills `options`, and returns the revision of the request.
fn read_options(
    params: &Params,
    client: LegacyClient,
    options: &mut RequestOptions,
) -> Result<Revision> {
    let meta = Meta::parse(params.meta)?;
    options.progress_token = meta.progress_token.map(deserialize_value).transpose()?;
    options.idempotency_key = meta.idempotency_key.map(deserialize_value).transpose()?;
    options.trace_context.traceparent = copy_string(meta.traceparent)?;
    options.trace_context.tracestate = copy_string(meta.tracestate)?;
    options.trace_context.baggage = copy_string(meta.baggage)?;
    options.request_state = copy_string(params.request_state)?;
    if let Some(responses) = get_object(params.input_responses)? {
        options.input_responses = deserialize_value(responses)?;
        options.input_responses.values_mut().for_each(empty_arrays::normalize_input_response);
    }
    let revision = if meta.version.is_some() {
        options.capabilities = parse_capabilities(meta.capabilities.ok_or(Unsupported)?)?;
        options.log_level = meta.log_level.map(deserialize_value).transpose()?;
        Revision::parse(require_string(meta.version)?).filter(|revision| !revision.is_legacy())
    } else {
        options.log_level = client.state.and_then(|state| *lock(&state.log_level));
        options.handshake = client.state.and_then(|state| lock(&state.handshake).clone());
        let handshake = options.handshake.as_deref();
        options.capabilities = handshake.map_or_default(|handshake| handshake.capabilities);
        handshake.map(|handshake| handshake.revision).or(client.default_revision)
    };
    revision.ok_or(Unsupported)
}
