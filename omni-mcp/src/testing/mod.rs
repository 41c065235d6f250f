//! An in-process client for an application's own tests.
//!
//! Its calls pass the whole pipeline as an MCP client's do, with no process, port or transport.
//!
//! ```
//! use omni_mcp::{prelude::*, testing::Client};
//!
//! /// Close the caller's account.
//! #[procedure(name = "account.close", danger = "destructive", confirm)]
//! async fn close(user: &User) -> String {
//!     format!("Goodbye, {}.", user.id())
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<()> {
//! # let tokens = omni_mcp::Tokens::parse("secret user=ada")?;
//! # let server = Server::builder("bank", "1.0.0").namespace("account").tokens(tokens).build()?;
//! let ada = Client::new(&server).user(User::new("ada")).confirm(true);
//! let farewell: String = ada.call("account.close", json!({})).await?;
//! assert_eq!(farewell, "Goodbye, ada.");
//! # Ok(())
//! # }
//! ```

mod input;
mod notifications;

use std::{any::type_name, fmt, future::ready, sync::Mutex, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

pub use self::{
    input::Question,
    notifications::{Log, Progress},
};
use self::{input::StubResponses, notifications::NotificationLog};
use crate::{
    auth::{AuthInfo, Caller, Surface, User},
    error::Result,
    pipeline::{CallOutcome, CallRequest, InputRequired, TaskStarted, TaskStatus},
    procedure::{Capabilities, Kind, Task},
    server::Server,
    sync::lock,
};

const TASK_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// An MCP client without a transport.
pub struct Client {
    server: Server,
    credentials: Credentials,
    stubs: StubResponses,
    notification_log: Mutex<NotificationLog>,
}

enum Credentials {
    Token(Option<String>),
    Trusted(User),
}

impl Client {
    /// A client that presents no token and supports no input requests.
    pub fn new(server: &Server) -> Self {
        let (stubs, notification_log) = Default::default();
        Self {
            server: server.clone(),
            credentials: Credentials::Token(None),
            stubs,
            notification_log,
        }
    }

    /// Calls as `user`, without authentication.
    #[must_use]
    pub fn user(self, user: User) -> Self {
        Self { credentials: Credentials::Trusted(user), ..self }
    }

    /// Presents `token` to the server's authenticator.
    #[must_use]
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { credentials: Credentials::Token(Some(token.into())), ..self }
    }

    /// The names of the tools, resources and prompts that this client is offered, sorted.
    pub async fn list(&self) -> Result<Vec<String>> {
        let caller = self.authenticate_caller().await?;
        let listed = self.server.pipeline.create_view(&caller, None).list_procedures();
        Ok(listed.map(|entry| entry.name().to_owned()).collect())
    }

    /// Calls a tool. Returns what its fn returned, or the error as a caller sees it.
    pub async fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<T> {
        self.run_named(&Kind::Tool, name, serde_json::to_string(&arguments)?).await
    }

    /// As [`call`](Self::call), for a prompt.
    pub async fn prompt<T: DeserializeOwned>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<T> {
        self.run_named(&Kind::Prompt, name, serde_json::to_string(&arguments)?).await
    }

    /// As [`call`](Self::call), for the resource at `uri`.
    pub async fn read<T: DeserializeOwned>(&self, uri: &str) -> Result<T> {
        let caller = self.authenticate_caller().await?;
        let (resource, arguments) =
            self.server.pipeline.create_view(&caller, None).find_resource(uri)?;
        self.run_request(CallRequest::new(resource, caller, arguments)).await
    }

    /// The progress that this client's calls have reported, oldest first.
    pub fn progress(&self) -> Vec<Progress> {
        lock(&self.notification_log).receive_pending().progress.clone()
    }

    /// The log messages that this client's calls have sent, of every level, oldest first.
    pub fn logs(&self) -> Vec<Log> {
        lock(&self.notification_log).receive_pending().logs.clone()
    }

    async fn authenticate_caller(&self) -> Result<Caller> {
        match &self.credentials {
            Credentials::Token(token) => {
                let info = AuthInfo::from_local_token(Surface::Mcp, token.clone());
                self.server.pipeline.authenticate(info).await
            }
            Credentials::Trusted(user) => Ok(Caller {
                user: user.clone(),
                info: AuthInfo::from_local_token(Surface::Mcp, None),
            }),
        }
    }

    async fn run_named<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        name: &str,
        arguments: String,
    ) -> Result<T> {
        let caller = self.authenticate_caller().await?;
        let procedure =
            self.server.pipeline.create_view(&caller, None).find_procedure(kind, name)?;
        self.run_request(CallRequest::new(procedure, caller, arguments)).await
    }

    async fn run_request<T: DeserializeOwned>(&self, mut request: Box<CallRequest>) -> Result<T> {
        let (pipeline, procedure) = (&self.server.pipeline, request.procedure.clone());
        let caller = request.caller.clone();
        // A task sends no notifications, so an optional one runs as an ordinary call.
        let tasks = procedure.meta().task == Some(Task::Required);
        request.capabilities = Capabilities { tasks, ..self.stubs.capabilities };
        request.notification_sink = lock(&self.notification_log).create_sink();

        request.is_preconfirmed = self.stubs.confirms;
        request.can_open_browser = false;

        let mut handler = self.stubs.create_handler();
        let handle_input = |input: InputRequired| ready(handler.answer_requests(input.requests));
        let mut outcome = pipeline.call_with_input_handler(request, handle_input).await?;
        while let CallOutcome::TaskStarted(TaskStarted { id }) = &outcome {
            match pipeline.get_task(&caller, id).await?.status {
                TaskStatus::Working => tokio::time::sleep(TASK_POLL_INTERVAL).await,
                TaskStatus::InputRequired(requests) => {
                    let responses = handler.answer_requests(requests)?;
                    pipeline.submit_task_input(&caller, id, &responses).await?;
                }
                TaskStatus::Finished(stored) => outcome = stored.replay()?,
                TaskStatus::Failed(error) => return Err(error.into_error()),
                TaskStatus::Cancelled => return Err("the task was cancelled".into()),
            }
        }
        let json = procedure.extract_return_value(outcome.into_output()?)?;
        serde_json::from_str(&json).map_err(|cause| {
            let (name, expected) = (procedure.name(), type_name::<T>());
            format!("{name} returned {json}, which is not a `{expected}`: {cause}").into()
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("server", &self.server).finish_non_exhaustive()
    }
}
