//! A procedure: its metadata, its type-erased fn, the values injected into it, and its output.

mod app_view;
mod approval;
mod ask;
mod content;
mod ctx;
mod dependencies;
mod description;
mod file;
mod meta;
mod options;
mod output;
mod page;
mod preview;
mod providers;
mod server_state;

use std::{any::TypeId, borrow::Cow, convert::identity, fmt, panic::Location, sync::OnceLock};

pub use app_view::AppView;
pub use approval::Approval;
pub(crate) use approval::{ApprovalLevel, ApprovalRequirement};
pub use ask::{Answer, Ask, Root, Sampled, Sampling, Unanswered};
pub(crate) use ask::{Capabilities, InputRequest, InputRequests, InputResponses, RequestedInput};
pub(crate) use content::{Body, ContentBlock};
pub use content::{Content, Message};
pub(crate) use ctx::{ConfirmationMethod, Notification, NotificationSink};
pub use ctx::{Ctx, Level};
pub use dependencies::Dependencies;
pub(crate) use dependencies::{CallPermit, Dependency, MutableValues, TypeMap};
pub use file::File;
use futures_util::future::BoxFuture;
pub use meta::{Confirm, Danger, Kind, Meta, Task};
pub use output::Output;
pub(crate) use output::{ReturnType, Value as OutputValue};
pub(crate) use page::PageSettings;
pub use page::{Page, PageRequest};
pub use preview::{Preview, PreviewField};
pub(crate) use providers::Provider;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub(crate) use server_state::{Change, NestedCallDispatcher, ServerState};

use crate::{
    auth::{Surface, User},
    error::Result,
    schema::{InputSchema, OutputSchema, RepairPolicy, ValidationResult},
};

/// An operation that a server offers.
///
/// The attribute macros make one from a fn. [`Procedure::new`] makes one at run time, for
/// [`Builder::register`](crate::Builder::register); its methods are the macros' options.
pub struct Procedure {
    meta: Meta,
    location: &'static Location<'static>,
    dependencies: Vec<Dependency>,
    mutable_dependencies: Vec<Dependency>,
    completers: Vec<(String, Completer)>,
    derive_input: fn() -> InputSchema,
    input: OnceLock<InputSchema>,
    return_type: ReturnType,
    output: OnceLock<Option<OutputSchema>>,
    decode: Decode,
    page_settings: PageSettings,
    pub(crate) extensions: ResourceExtensions,
}

/// What a resource that serves an MCP extension adds to its listing and contents.
#[derive(Default)]
pub(crate) struct ResourceExtensions {
    /// Replaces the procedure's name in the listing.
    pub name: Option<String>,
    pub meta: Option<serde_json::Value>,
    /// Set for a `SKILL.md`.
    pub skill: Option<Box<rmcp::model::Skill>>,
}

#[doc(hidden)]
#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

/// The fn with its arguments bound, waiting for the stages between validation and the run.
pub(crate) type Prepared =
    Box<dyn FnOnce(Dependencies) -> BoxFuture<'static, Result<Output>> + Send>;

type Decode = Box<dyn Fn(&str) -> serde_json::Result<Prepared> + Send + Sync>;
type Completer = Box<dyn Fn(String, Ctx) -> BoxFuture<'static, Result<Vec<String>>> + Send + Sync>;

/// A link-time registry entry.
pub struct RegistryEntry(pub fn() -> Procedure);

inventory::collect!(RegistryEntry);

impl Procedure {
    /// A procedure whose arguments are the fields of `A`.
    ///
    /// ```
    /// use omni_mcp::{Danger, Procedure, prelude::*};
    ///
    /// #[data]
    /// struct Greeting {
    ///     name: String,
    /// }
    ///
    /// let greet = Procedure::new("greet", async |input: Greeting, _ctx| {
    ///     Ok(format!("Hello, {}!", input.name))
    /// })
    /// .description("Greet someone.")
    /// .danger(Danger::Read);
    /// assert_eq!(greet.tool_name(), "greet");
    /// ```
    #[track_caller]
    pub fn new<A, R, F, Fut>(name: impl Into<String>, run: F) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize + JsonSchema + 'static,
        F: FnOnce(A, Ctx) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future<Output = Result<R>> + Send + 'static,
    {
        let run =
            move |arguments, dependencies: Dependencies| run(arguments, dependencies.ctx().clone());
        Self::with_dependencies(name.into(), run, identity).borrows::<Ctx>()
    }

    /// As [`new`](Self::new), for a fn that borrows from the server. `into_result` makes a `Result` of
    /// what it returns, so that no wrapping future is compiled per procedure.
    #[track_caller]
    pub(crate) fn with_dependencies<A, R, F, Fut>(
        name: String,
        run: F,
        into_result: fn(Fut::Output) -> Result<R>,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize + JsonSchema + 'static,
        F: FnOnce(A, Dependencies) -> Fut + Clone + Send + Sync + 'static,
        Fut: Future + Send + 'static,
    {
        let decode: Decode = Box::new(move |text| {
            let (arguments, run) = (serde_json::from_str(text)?, run.clone());
            Ok(Box::new(move |dependencies| {
                Box::pin(async move {
                    Output::encode_value(into_result(run(arguments, dependencies).await)?)
                })
            }))
        });
        Self::from_erased(name, InputSchema::derive::<A>, ReturnType::of::<R>(), decode)
    }

    #[track_caller]
    fn from_erased(
        name: String,
        derive_input: fn() -> InputSchema,
        return_type: ReturnType,
        decode: Decode,
    ) -> Self {
        Self {
            meta: Meta { name, ..Meta::default() },
            location: Location::caller(),
            dependencies: Vec::new(),
            mutable_dependencies: Vec::new(),
            completers: Vec::new(),
            derive_input,
            input: OnceLock::new(),
            return_type,
            output: OnceLock::new(),
            decode,
            page_settings: PageSettings::DEFAULT,
            extensions: ResourceExtensions::default(),
        }
    }

    /// Declares that the fn needs a `T`, which a closure gets from [`Ctx::get_dependency`]. Start-up
    /// then checks that the server has one, and its provider runs before the fn.
    #[must_use]
    pub fn borrows<T: ?Sized + 'static>(mut self) -> Self {
        self.dependencies.push(Dependency::of::<T>());
        self
    }

    /// Declares a `&mut T` parameter.
    #[doc(hidden)]
    #[must_use]
    pub fn borrows_mut<T: Send + 'static>(mut self) -> Self {
        self.mutable_dependencies.push(Dependency::of::<T>());
        self
    }

    /// Every option that the procedure declares.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// The name as written, such as `order.create`.
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    /// The name that MCP clients see, such as `order_create`.
    pub fn tool_name(&self) -> String {
        self.meta.name.replace('.', "_")
    }

    /// The part of the name before its last dot.
    pub fn namespace(&self) -> Option<&str> {
        self.meta.name.rsplit_once('.').map(|(namespace, _)| namespace)
    }

    /// Whether `name` is its name or its tool name.
    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.name() == name || self.tool_name() == name
    }

    /// Whether it is in `namespace`, or in one nested in it.
    pub(crate) fn is_in_namespace(&self, namespace: &str) -> bool {
        self.meta.name.strip_prefix(namespace).is_some_and(|rest| rest.starts_with('.'))
    }

    pub(crate) fn is_read(&self) -> bool {
        self.meta.danger == Some(Danger::Read)
    }

    pub(crate) fn is_exposed(&self, surface: Surface) -> bool {
        surface == Surface::InProcess
            || self.meta.expose.as_ref().is_none_or(|surfaces| surfaces.contains(&surface))
    }

    pub(crate) fn location(&self) -> &'static Location<'static> {
        self.location
    }

    pub(crate) fn dependencies(&self) -> &[Dependency] {
        &self.dependencies
    }

    pub(crate) fn mutable_dependencies(&self) -> &[Dependency] {
        &self.mutable_dependencies
    }

    pub(crate) fn may_need_confirmation(&self) -> bool {
        self.meta.confirm.is_some() || self.takes::<Approval>()
    }

    /// What the `confirm` option requires before the fn starts.
    pub(crate) fn get_confirm_requirement(&self) -> Option<ApprovalRequirement> {
        let level = match self.meta.confirm? {
            Confirm::Required => ApprovalLevel::Confirmation,
            Confirm::Strict => ApprovalLevel::StrictConfirmation,
        };
        Some(ApprovalRequirement { level, preview: None })
    }

    pub(crate) fn takes<T: 'static>(&self) -> bool {
        self.dependencies.iter().any(|dependency| dependency.id == TypeId::of::<T>())
    }

    pub(crate) fn requests_input(&self) -> bool {
        self.takes::<Ask>()
    }

    /// Whether an anonymous caller is rejected.
    pub(crate) fn needs_user(&self) -> bool {
        !self.meta.scopes.is_empty() || self.takes::<User>()
    }

    pub(crate) fn completers(&self) -> &[(String, Completer)] {
        &self.completers
    }

    pub(crate) fn input(&self) -> &InputSchema {
        self.input.get_or_init(self.derive_input)
    }

    pub(crate) fn return_type(&self) -> &ReturnType {
        &self.return_type
    }

    /// `None` for text, content and `()`.
    pub(crate) fn output(&self) -> Option<&OutputSchema> {
        self.output
            .get_or_init(|| self.return_type.schema.map(|derive| OutputSchema::new(derive())))
            .as_ref()
    }

    pub(crate) fn decode_arguments(&self, arguments: &str) -> serde_json::Result<Prepared> {
        self.page_settings.apply_during(|| (self.decode)(arguments))
    }

    /// Also returns the text that was decoded, which is borrowed if it needed no repair.
    pub(crate) fn validate_and_decode<'a>(
        &self,
        arguments: &'a str,
        validation: Option<ValidationResult>,
        policy: RepairPolicy,
    ) -> Result<(Prepared, Cow<'a, str>)> {
        // The checks for dropped values deserialize too, and must accept the same cursors.
        self.page_settings.apply_during(|| {
            self.input().decode_with_policy(arguments, validation, policy, &self.decode)
        })
    }

    pub(crate) fn set_max_page_bytes(&mut self, max_bytes: usize) {
        self.page_settings = PageSettings::new(self.name(), max_bytes);
    }
}

impl fmt::Debug for Procedure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Procedure").field("meta", &self.meta).finish_non_exhaustive()
    }
}
