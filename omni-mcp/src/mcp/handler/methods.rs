//! The implementation of each MCP method.

// Logging and `resources/subscribe` are deprecated, and legacy clients depend on both.
#![expect(deprecated)]

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CancelTaskParams, CompleteRequestParams,
        CompleteResult, CompletionInfo, DiscoverResult, GetPromptRequestParams, GetPromptResponse,
        GetSkillRequestParams, GetSkillResult, GetTaskParams, GetTaskResult, Implementation,
        InitializeRequestParams, InitializeResult, JsonObject, ListPromptsResult,
        ListResourceTemplatesResult, ListResourcesResult, ListSkillsResult, ListToolsResult,
        PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, Reference,
        ServerConfig, SetLevelRequestParams, SubscribeRequestParams, SubscriptionFilter, Tool,
        UnsubscribeRequestParams, UpdateTaskParams,
    },
    service::{NotificationContext, SubscriptionContext},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use super::{Context, McpHandler, TransportContext, call::deserialize_result, get_revision};
use crate::{
    error::Error,
    mcp::{
        changes,
        errors::to_rpc_error,
        instructions::build_instructions,
        raw_arguments::RawArguments,
        render::{ResultType, ResultWriter, SERVER_INFO_KEY},
        request::{ListKind, Operation, RequestOptions},
    },
    pipeline::CatalogView,
    procedure::{InputResponses, Kind},
    sync::lock,
};

type RpcResult<T> = Result<T, ErrorData>;
type Page = Option<PaginatedRequestParams>;

impl ServerHandler for McpHandler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(self.build_capabilities(true));
        info.server_info =
            Implementation::new(self.server.pipeline.name(), &self.server.settings.version);
        info.instructions.clone_from(&self.server.settings.instructions);
        info
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> RpcResult<InitializeResult> {
        let transport = self.authenticate_request(&context).await?;
        let mut result = self.negotiate_initialize(&request)?;
        result.capabilities = self.build_capabilities(transport.has_session);
        result.instructions = build_instructions(&self.server, self.create_view(&transport));
        // rmcp keeps the lifecycle of the first request, whatever a later handshake says.
        if context.peer.peer_info().is_some() {
            let mut negotiated = request;
            negotiated.protocol_version = result.protocol_version.clone();
            context.peer.set_peer_info(negotiated);
            let handshake = transport.has_session.then(|| Arc::new(self.build_handshake(&context)));
            *lock(&self.get_client_state(&transport).handshake) = handshake;
        }
        Ok(result)
    }

    async fn discover(&self, context: Context) -> RpcResult<DiscoverResult> {
        let (transport, mut info) = (self.authenticate_request(&context).await?, self.get_info());
        info.instructions = build_instructions(&self.server, self.create_view(&transport));
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let can_change = changes::can_lists_change(&self.server);
        if can_change && let Ok(transport) = self.get_transport_context(&context.extensions).await {
            self.push_changes(transport, context.peer);
        }
    }

    async fn set_level(&self, request: SetLevelRequestParams, context: Context) -> RpcResult<()> {
        let transport = self.authenticate_request(&context).await?;
        *lock(&self.get_client_state(&transport).log_level) =
            Some(self.map_parse_error(from_value(json!(request.level)))?);
        Ok(())
    }

    async fn list_tools(&self, page: Page, context: Context) -> RpcResult<ListToolsResult> {
        self.list_entries(page, &context, ListKind::Tools).await
    }

    async fn list_prompts(&self, page: Page, context: Context) -> RpcResult<ListPromptsResult> {
        self.list_entries(page, &context, ListKind::Prompts).await
    }

    async fn list_resources(&self, page: Page, context: Context) -> RpcResult<ListResourcesResult> {
        self.list_entries(page, &context, ListKind::Resources).await
    }

    async fn list_resource_templates(
        &self,
        page: Page,
        context: Context,
    ) -> RpcResult<ListResourceTemplatesResult> {
        self.list_entries(page, &context, ListKind::ResourceTemplates).await
    }

    async fn list_skills(&self, page: Page, context: Context) -> RpcResult<ListSkillsResult> {
        self.list_entries(page, &context, ListKind::Skills).await
    }

    async fn get_skill(
        &self,
        request: GetSkillRequestParams,
        context: Context,
    ) -> RpcResult<GetSkillResult> {
        let operation = Operation::GetSkill { uri: request.uri };
        self.parse_result(
            self.execute_request(&context, operation, RequestOptions::default()).await?,
        )
    }

    /// rmcp calls this only to check `Mcp-Param-*` headers.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let tool = self.server.pipeline.catalog().get_by_name(&Kind::Tool, name)?;
        tool.has_header_arguments().then(|| serde_json::from_str(tool.listing()).ok())?
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> RpcResult<CallToolResponse> {
        let arguments = get_arguments(&context, request.arguments);
        let operation = Operation::CallTool { name: request.name.into_owned(), arguments };
        let options = build_options(request.request_state, request.input_responses);
        let response = self.execute_request(&context, operation, options).await?;
        match response.outcome.clone()? {
            ResultType::InputRequired => {
                self.parse_result(response).map(CallToolResponse::InputRequired)
            }
            ResultType::Task => self.parse_result(response).map(CallToolResponse::Task),
            ResultType::Complete => {
                let result = deserialize_result(&response.json).or_else(|_| {
                    let message =
                        "The call did run, but its result is nested too deeply to be sent.";
                    let mut json = Vec::new();
                    ResultWriter::new(&mut json, &self.server, get_revision(&context))
                        .write_tool_result(Err(Error::new("too_large", message)));
                    serde_json::from_slice(&json)
                });
                self.map_parse_error(result).map(CallToolResponse::Complete)
            }
        }
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> RpcResult<ReadResourceResponse> {
        let operation = Operation::ReadResource { uri: request.uri };
        let options = build_options(request.request_state, request.input_responses);
        let response = self.execute_request(&context, operation, options).await?;
        match response.outcome {
            Ok(ResultType::InputRequired) => {
                self.parse_result(response).map(ReadResourceResponse::InputRequired)
            }
            _ => self.parse_result(response).map(ReadResourceResponse::Complete),
        }
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> RpcResult<GetPromptResponse> {
        let arguments = get_arguments(&context, request.arguments);
        let operation = Operation::GetPrompt { name: request.name, arguments };
        let options = build_options(request.request_state, request.input_responses);
        let response = self.execute_request(&context, operation, options).await?;
        match response.outcome {
            Ok(ResultType::InputRequired) => {
                self.parse_result(response).map(GetPromptResponse::InputRequired)
            }
            _ => self.parse_result(response).map(GetPromptResponse::Complete),
        }
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> RpcResult<CompleteResult> {
        let transport = self.authenticate_request(&context).await?;
        let found = match &request.r#ref {
            Reference::Prompt(prompt) => {
                self.create_view(&transport).find_procedure(&Kind::Prompt, &prompt.name)
            }
            Reference::Resource(resource) => self
                .create_view(&transport)
                .find_procedure(&Kind::Resource(resource.uri.clone()), &resource.uri),
            _ => Err(Error::invalid_input(
                "Only the arguments of prompts and resources are completed.",
            )),
        };
        let (procedure, argument) = (found.map_err(to_rpc_error)?, request.argument);
        let suggested = self.server.pipeline.complete_argument(
            &procedure,
            transport.caller,
            &argument.name,
            argument.value,
        );
        let mut values = suggested.await.map_err(to_rpc_error)?;
        let total = values.len();
        values.truncate(CompletionInfo::MAX_VALUES);
        let completion =
            json!({ "hasMore": total > values.len(), "total": total, "values": values });
        let mut result = json!({ "completion": completion });
        if !get_revision(&context).is_legacy() {
            let info: serde_json::Value =
                self.map_parse_error(self.server.settings.info_json.parse())?;
            result["_meta"] = json!({ SERVER_INFO_KEY: info });
        }
        self.map_parse_error(from_value(result))
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(self.accept_filter(requested))
    }

    async fn listen(&self, subscription: SubscriptionContext) -> RpcResult<()> {
        self.stream_changes(&subscription).await
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> RpcResult<()> {
        let transport = self.authenticate_request(&context).await?;
        self.add_subscription(&transport, request.uri)?;
        self.push_changes(transport, context.peer);
        Ok(())
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        context: Context,
    ) -> RpcResult<()> {
        self.authenticate_request(&context).await?;
        lock(&self.connection.subscriptions).remove(&request.uri);
        Ok(())
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> RpcResult<GetTaskResult> {
        let operation = Operation::GetTask { id: request.task_id };
        self.parse_result(
            self.execute_request(&context, operation, RequestOptions::default()).await?,
        )
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> RpcResult<()> {
        let operation = Operation::UpdateTask { id: request.task_id };
        let options = build_options(None, Some(request.input_responses));
        self.execute_request(&context, operation, options).await?.outcome.map(drop)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> RpcResult<()> {
        let operation = Operation::CancelTask { id: request.task_id };
        self.execute_request(&context, operation, RequestOptions::default())
            .await?
            .outcome
            .map(drop)
    }
}

impl McpHandler {
    pub(super) fn create_view<'a>(&'a self, transport: &'a TransportContext) -> CatalogView<'a> {
        self.server.pipeline.create_view(&transport.caller, transport.namespace.as_deref())
    }

    async fn list_entries<T: DeserializeOwned>(
        &self,
        page: Page,
        context: &Context,
        kind: ListKind,
    ) -> RpcResult<T> {
        if page.is_some_and(|page| page.cursor.is_some_and(|cursor| !cursor.is_empty())) {
            return Err(ErrorData::invalid_params(
                "Unknown cursor: every list has one page.",
                None,
            ));
        }
        let response =
            self.execute_request(context, Operation::List(kind), RequestOptions::default());
        self.parse_result(response.await?)
    }
}

fn get_arguments(context: &Context, parsed: Option<JsonObject>) -> String {
    RawArguments::from_extensions(&context.extensions)
        .unwrap_or_else(|| Value::Object(parsed.unwrap_or_default()).to_string())
}

fn build_options(
    request_state: Option<String>,
    responses: Option<InputResponses>,
) -> RequestOptions {
    let input_responses = responses.unwrap_or_default();
    RequestOptions { request_state, input_responses, ..RequestOptions::default() }
}
