//! [`Builder`] and [`Server`].

mod approvals;
mod authentication;
mod build;
mod builder;
mod http_settings;
mod limits;
mod providers;
mod store;
mod web_settings;

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

pub use builder::Builder;
use futures_util::future::BoxFuture;
pub(crate) use http_settings::HttpSettings;
use serde::Serialize;
use serde_json::Value;

use crate::{
    auth::{AuthInfo, Caller, Surface, User},
    error::Result,
    pipeline::{CallRequest, Pipeline},
    procedure::{Change, Kind, Procedure},
    sync::lock,
};

/// A checked set of procedures behind one pipeline, ready to be served. Cheap to clone.
#[derive(Clone)]
pub struct Server {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) settings: Arc<Settings>,
}

/// The settings that only the transports use.
pub(crate) struct Settings {
    pub version: String,
    /// The name and the version, as each result under 2026-07-28 repeats them.
    pub info_json: String,
    pub instructions: Option<String>,
    pub list_cache_ttl: Duration,
    pub resource_cache_ttl: Duration,
    pub shutdown_grace: Duration,
    pub http: HttpSettings,
    startup_hooks: Mutex<Vec<StartupHook>>,
    pub authentication: authentication::AuthenticationSettings,
    pub store: store::StoreSettings,
    pub web: web_settings::WebSettings,
}

type StartupHook = Box<dyn FnOnce(Server) -> BoxFuture<'static, Result<()>> + Send>;

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: String::new(),
            info_json: String::new(),
            instructions: None,
            list_cache_ttl: Duration::from_mins(1),
            resource_cache_ttl: Duration::ZERO,
            shutdown_grace: Duration::from_secs(10),
            http: HttpSettings::default(),
            startup_hooks: Mutex::default(),
            authentication: authentication::AuthenticationSettings::default(),
            store: store::StoreSettings::default(),
            web: web_settings::WebSettings::default(),
        }
    }
}

impl Server {
    /// Starts a server with every procedure that is linked into the program.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> Builder {
        Builder::new(name.into(), version.into())
    }

    /// Calls a procedure from inside the program, through every stage except
    /// authentication: `caller` is trusted as given.
    ///
    /// The result is always a JSON object, the same as the body of the REST response.
    ///
    /// ```
    /// use omni_mcp::prelude::*;
    ///
    /// /// Add two numbers.
    /// #[procedure(name = "sums.add", danger = "read")]
    /// async fn add(a: i32, b: i32) -> i32 {
    ///     a + b
    /// }
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<()> {
    /// let server = Server::builder("sums", "1.0.0").namespace("sums").build()?;
    /// let sum = server.run_by_name("sums.add", json!({ "a": 1, "b": 2 }), User::anonymous()).await?;
    /// assert_eq!(sum, json!({ "result": 3 }));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn run_by_name(
        &self,
        name: &str,
        arguments: impl Serialize,
        caller: User,
    ) -> Result<Value> {
        let caller =
            Caller { user: caller, info: AuthInfo::from_local_token(Surface::InProcess, None) };
        let procedure =
            self.pipeline.create_view(&caller, None).find_procedure(&Kind::Tool, name)?;
        let request = CallRequest::new(procedure, caller, serde_json::to_string(&arguments)?);
        let output = self.pipeline.call_procedure(request).await?.into_output()?;
        Ok(serde_json::from_str(&output.into_json())?)
    }

    /// Every tool, resource and prompt, sorted by name.
    pub fn procedures(&self) -> impl Iterator<Item = &Procedure> {
        self.pipeline.catalog().entries().iter().map(|entry| &***entry)
    }

    /// How many tools MCP offers to a caller who may use them all.
    pub fn count_exposed(&self) -> usize {
        let is_tool = |procedure: &&Procedure| procedure.meta().kind == Kind::Tool;
        self.procedures().filter(is_tool).filter(|tool| tool.is_exposed(Surface::Mcp)).count()
    }

    /// As [`Ctx::resource_updated`](crate::Ctx::resource_updated), from outside a call.
    pub fn resource_updated(&self, uri: &str) {
        self.pipeline.broadcast_change(Change::Resource(uri.into()));
    }

    /// As [`Ctx::lists_changed`](crate::Ctx::lists_changed), from outside a call.
    pub fn lists_changed(&self) {
        self.pipeline.broadcast_change(Change::Lists);
    }

    /// Rejects new calls, fails `/healthz`, ends open streams, and waits for running calls for the
    /// [grace period](Builder::shutdown_grace). It fails if some are still running by then.
    ///
    /// The `serve_*` methods do this on SIGTERM and Ctrl-C, and return when anyone calls it. An
    /// application that nests a router calls it before it exits, so that every write completes.
    pub async fn shutdown(&self) -> Result<()> {
        self.run_with_shutdown_timeout(self.pipeline.drain_calls()).await
    }

    /// Checks the store, and runs each [start-up hook](Builder::add_startup_hook) that has not run.
    /// The `serve_*` methods do this. An application that nests a router calls it before it serves.
    pub async fn prepare_to_serve(&self) -> Result<()> {
        self.open_store().await?;
        let hooks = std::mem::take(&mut *lock(&self.settings.startup_hooks));
        for hook in hooks {
            hook(self.clone()).await.map_err(|error| format!("a start-up hook failed: {error}"))?;
        }
        Ok(())
    }

    pub(crate) async fn run_with_shutdown_timeout<T>(
        &self,
        finish: impl Future<Output = T>,
    ) -> Result<T> {
        tokio::time::timeout(self.settings.shutdown_grace, finish)
            .await
            .map_err(|_| self.build_shutdown_timeout_error())
    }

    pub(crate) fn build_shutdown_timeout_error(&self) -> crate::Error {
        let grace = humantime::format_duration(self.settings.shutdown_grace);
        format!("calls or responses were still unfinished after {grace} (--shutdown-grace)").into()
    }

    /// Returns a future that completes on SIGTERM, Ctrl-C or [`shutdown`](Self::shutdown).
    #[cfg(any(feature = "stdio", feature = "http"))]
    pub(crate) fn install_signal_handlers(
        &self,
    ) -> Result<impl Future<Output = ()> + Send + use<>> {
        let signal = watch_shutdown_signals()?;
        let shutdown = self.pipeline.shutdown_token().clone();
        Ok(async move {
            tokio::select! {
                () = signal => {}
                () = shutdown.cancelled() => {}
            }
        })
    }
}

/// Returns a future that completes on SIGTERM or Ctrl-C.
#[cfg(any(feature = "stdio", feature = "http"))]
pub(crate) fn watch_shutdown_signals() -> Result<impl Future<Output = ()> + Send + use<>> {
    #[cfg(unix)]
    let (mut terminate, mut interrupt) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt) =
        (tokio::signal::windows::ctrl_close()?, tokio::signal::windows::ctrl_c()?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("name", &self.pipeline.name()).finish_non_exhaustive()
    }
}
