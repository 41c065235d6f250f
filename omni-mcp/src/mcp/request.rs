//! The requests that reach the pipeline. The fast path and rmcp's handler only parse them, so the
//! two cannot disagree about a result.

use std::{mem, sync::Arc};

use rmcp::{
    ErrorData,
    model::{JsonRpcError, ProgressToken, RequestId, Skill},
};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    IDEMPOTENCY_KEY, Revision,
    client::Handshake,
    errors::{is_protocol_error, to_resource_error, to_rpc_error},
    exchange::{Exchange, Notifications, RpcResponse},
    render::{ResultType, ResultWriter, write_json},
};
use crate::{
    auth::{AuthInfo, Caller},
    catalog::CatalogEntry,
    error::{Error, Result},
    pipeline::{
        CallOutcome, CallRequest, CatalogView, MetaToolCall, TaskInfo, TaskStatus, TraceContext,
    },
    procedure::{Capabilities, InputResponses, Kind, Level, NotificationSink},
    schema::ValidationResult,
    server::Server,
};

pub(crate) struct McpRequest {
    pub id: RequestId,
    pub revision: Revision,
    pub operation: Operation,
    pub options: RequestOptions,
}

/// The method and its main parameters. `arguments` is JSON text.
pub(crate) enum Operation {
    List(ListKind),
    CallTool { name: String, arguments: String },
    GetPrompt { name: String, arguments: String },
    ReadResource { uri: String },
    GetSkill { uri: String },
    GetTask { id: String },
    UpdateTask { id: String },
    CancelTask { id: String },
}

#[derive(Clone, Copy)]
pub(crate) enum ListKind {
    Tools,
    Prompts,
    Resources,
    ResourceTemplates,
    Skills,
}

/// What a request's other parameters, its `_meta` and its connection add.
#[derive(Default)]
pub(crate) struct RequestOptions {
    pub validation: Option<ValidationResult>,
    /// The resource that the URI matches, and its arguments, if the fast path has looked it up.
    pub resource: Option<(Arc<CatalogEntry>, String)>,
    pub capabilities: Capabilities,
    pub progress_token: Option<ProgressToken>,
    pub log_level: Option<Level>,
    pub idempotency_key: Option<Value>,
    pub trace_context: TraceContext,
    pub request_state: Option<String>,
    pub input_responses: InputResponses,
    /// Present for a legacy client that can receive input requests.
    pub handshake: Option<Arc<Handshake>>,
    /// Cancelled by `notifications/cancelled`, and not by a disconnect.
    pub cancellation: Option<CancellationToken>,
}

pub(crate) enum Identity {
    Authenticated(Caller),
    Credentials(AuthInfo),
}

impl McpRequest {
    /// Nothing runs until the `Exchange` is polled. The box keeps the future small.
    pub fn into_exchange(
        mut self: Box<Self>,
        server: &Server,
        identity: Identity,
        namespace: Option<&str>,
    ) -> Exchange {
        let (sink, notifications) =
            Notifications::open_sink(self.options.progress_token.take(), self.options.log_level);
        let (server, namespace) = (server.clone(), namespace.map(str::to_owned));
        let response = Box::pin(async move {
            let caller = match identity {
                Identity::Authenticated(caller) => Ok(caller),
                Identity::Credentials(info) => server.pipeline.authenticate(info).await,
            };
            let mut json = Vec::with_capacity(1000);
            json.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
            write_json(&mut json, &self.id);
            json.extend_from_slice(br#","result":"#);
            let writer = ResultWriter::new(&mut json, &server, self.revision);
            let outcome = self.execute(&server, caller, namespace.as_deref(), sink, writer).await;
            match &outcome {
                Ok(_) => json.push(b'}'),
                Err(error) => {
                    json.clear();
                    write_json(&mut json, &JsonRpcError::new(Some(self.id.clone()), error.clone()));
                }
            }
            RpcResponse { json, outcome }
        });
        Exchange::new(response, notifications)
    }

    async fn execute(
        &mut self,
        server: &Server,
        caller: Result<Caller>,
        namespace: Option<&str>,
        sink: NotificationSink,
        writer: ResultWriter<'_>,
    ) -> Result<ResultType, ErrorData> {
        let (pipeline, revision) = (&server.pipeline, self.revision);
        let caller = match (caller, &self.operation) {
            (Ok(caller), _) => caller,
            (Err(error), Operation::CallTool { .. }) => {
                return Ok(writer.write_tool_result(Err(error)));
            }
            (Err(error), _) => return Err(to_rpc_error(error)),
        };
        let view = pipeline.create_view(&caller, namespace);
        let (procedure, arguments) = match &mut self.operation {
            Operation::CallTool { name, arguments }
                if let Some(tool) = pipeline.catalog().get_meta_tool(name) =>
            {
                match view.resolve_meta_tool(tool, arguments) {
                    Ok(MetaToolCall::Forward(procedure, arguments)) => (procedure, arguments),
                    Ok(MetaToolCall::Completed(output)) => {
                        return Ok(writer.write_tool_result(Ok(output)));
                    }
                    Err(error) => return Ok(writer.write_tool_result(Err(error))),
                }
            }
            Operation::CallTool { name, arguments } => (
                view.find_procedure(&Kind::Tool, name).map_err(to_rpc_error)?,
                mem::take(arguments),
            ),
            Operation::GetPrompt { name, arguments } => (
                view.find_procedure(&Kind::Prompt, name).map_err(to_rpc_error)?,
                mem::take(arguments),
            ),
            Operation::ReadResource { uri } => {
                let matched = self.options.resource.take().filter(|(it, _)| view.is_visible(it));
                let found = matched.map_or_else(|| view.find_resource(uri), Ok);
                found.map_err(|error| to_resource_error(&error, uri, revision))?
            }
            Operation::List(kind) => {
                return Ok(kind.write_entries(writer, view, self.options.capabilities));
            }
            Operation::GetSkill { uri } => {
                let skill = list_skills(view).find(|skill| skill.uri == *uri);
                return Ok(writer.write_skill(
                    skill.ok_or_else(|| ErrorData::invalid_params("Skill not found.", None))?,
                ));
            }
            Operation::GetTask { id } => {
                let task = Box::pin(pipeline.get_task(&caller, id)).await.map_err(to_rpc_error)?;
                check_input_capabilities(&task, self.options.capabilities)?;
                return Ok(writer.write_task(id, task, ResultType::Complete));
            }
            Operation::UpdateTask { id } => {
                let update = pipeline.submit_task_input(&caller, id, &self.options.input_responses);
                Box::pin(update).await.map_err(to_rpc_error)?;
                return Ok(writer.write_empty_result());
            }
            Operation::CancelTask { id } => {
                Box::pin(pipeline.cancel_task(&caller, id)).await.map_err(to_rpc_error)?;
                return Ok(writer.write_empty_result());
            }
        };
        let mut request = CallRequest::new(procedure.clone(), caller.clone(), arguments);
        request.notification_sink = sink;
        let result = match (self.options.move_into(&mut request), &self.options.handshake) {
            (Err(error), _) => Err(error),
            (Ok(()), Some(handshake)) if may_request_input(&procedure) => {
                Box::pin(handshake.run_call(pipeline, &self.id, request)).await
            }
            (Ok(()), _) => pipeline.call_procedure(request).await,
        };
        let result = match result {
            Ok(CallOutcome::InputRequired(input)) if !revision.is_legacy() => {
                return Ok(writer.write_input_required(&input));
            }
            Ok(CallOutcome::TaskStarted(started)) if self.options.capabilities.tasks => {
                let task = Box::pin(pipeline.get_task(&caller, started.id())).await;
                return Ok(writer.write_task(
                    started.id(),
                    task.map_err(to_rpc_error)?,
                    ResultType::Task,
                ));
            }
            result => result.and_then(CallOutcome::into_output),
        };
        match (&self.operation, result) {
            (Operation::ReadResource { uri }, result) => {
                let output = result.map_err(|error| to_resource_error(&error, uri, revision))?;
                Ok(writer.write_resource(&procedure, uri, output))
            }
            (Operation::GetPrompt { .. }, result) => writer
                .write_prompt(&procedure, result.map_err(to_rpc_error)?)
                .map_err(|error| to_rpc_error(pipeline.mask_error(error.into(), None))),
            (_, Err(error)) if is_protocol_error(&error) => Err(to_rpc_error(error)),
            (_, result) => Ok(writer.write_tool_result(result)),
        }
    }
}

impl RequestOptions {
    fn move_into(&mut self, request: &mut CallRequest) -> Result<()> {
        request.validation = self.validation.take();
        request.capabilities = self.capabilities;
        request.trace_context = mem::take(&mut self.trace_context);
        request.request_state = self.request_state.take();
        request.input_responses = mem::take(&mut self.input_responses);
        request.cancellation = self.cancellation.take();
        request.idempotency_key = match self.idempotency_key.take() {
            None | Some(Value::Null) => None,
            Some(Value::String(key)) => Some(key),
            // Ignoring it would let the caller's retry run the call twice.
            Some(_) => {
                return Err(Error::invalid_input(format!(
                    "_meta[{IDEMPOTENCY_KEY:?}] must be a string."
                )));
            }
        };
        Ok(())
    }
}

impl ListKind {
    fn write_entries(
        self,
        writer: ResultWriter,
        view: CatalogView,
        capabilities: Capabilities,
    ) -> ResultType {
        let select = |is_included: fn(&CatalogEntry) -> bool| {
            view.list_procedures()
                .filter(move |entry| is_included(entry))
                .map(CatalogEntry::listing)
        };
        match self {
            Self::Tools => writer.write_list("tools", view.list_tool_entries(capabilities.apps)),
            Self::Prompts => {
                writer.write_list("prompts", select(|entry| entry.meta().kind == Kind::Prompt))
            }
            Self::Resources => writer.write_list(
                "resources",
                select(|entry| entry.uri().is_some() && !entry.is_templated()),
            ),
            Self::ResourceTemplates => {
                writer.write_list("resourceTemplates", select(CatalogEntry::is_templated))
            }
            Self::Skills => {
                let entries: Vec<_> =
                    list_skills(view).map(|skill| json!(skill).to_string()).collect();
                writer.write_list("skills", entries.iter().map(String::as_str))
            }
        }
    }
}

fn list_skills(view: CatalogView<'_>) -> impl Iterator<Item = &Skill> {
    view.list_procedures().filter_map(|entry| entry.extensions.skill.as_deref())
}

/// Whether a call of `procedure` may send a form or another input request to its client.
pub(crate) fn may_request_input(procedure: &CatalogEntry) -> bool {
    procedure.may_need_confirmation() || procedure.requests_input()
}

/// The client that polls a task need not have the capabilities of the one that started it.
fn check_input_capabilities(task: &TaskInfo, declared: Capabilities) -> Result<(), ErrorData> {
    let TaskStatus::InputRequired(requests) = &task.status else { return Ok(()) };
    let mut missing = Value::from(Map::new());
    for (name, modes) in
        requests.values().filter_map(|request| request.find_missing_capability(declared))
    {
        match (&mut missing[name], modes) {
            (Value::Object(earlier), Value::Object(modes)) => earlier.extend(modes),
            (slot, modes) => *slot = modes,
        }
    }
    if missing.as_object().is_some_and(Map::is_empty) {
        return Ok(());
    }
    Err(ErrorData::missing_required_client_capability(
        serde_json::from_value(missing).unwrap_or_default(),
    ))
}
