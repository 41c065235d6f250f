//! Write an async fn once; serve it as an MCP tool, a REST endpoint and a shell command.
//!
//! ```no_run
//! use omni_mcp::prelude::*;
//!
//! #[data]
//! struct Order {
//!     id: String,
//! }
//!
//! /// Create an order. Call it when the user wants to buy something.
//! #[procedure(name = "order.create", danger = "write", confirm)]
//! async fn create_order(
//!     /// Stock-keeping unit, such as "KB-204".
//!     sku: String,
//!     #[schemars(range(min = 1))] qty: u32,
//! ) -> Result<Order> {
//!     Ok(Order { id: format!("O_{sku}_{qty}") })
//! }
//!
//! omni_mcp::main!();
//! ```
//!
//! [`procedure`](macro@procedure) describes a fn, [`main!`] makes the program, and [`Builder`] sets the
//! server up. Every call, on every surface, goes through one pipeline that validates,
//! authorizes, limits and confirms it. The manual is in the repository's `docs` directory.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod auth;
mod call_metrics;
mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod digest;
mod error;
#[cfg(feature = "http")]
mod http;
#[cfg(any(feature = "cli", feature = "http"))]
mod invisible;
#[cfg(any(feature = "http", feature = "jwt"))]
mod loopback;
mod macros;
mod mcp;
mod overload;
mod panic;
mod pipeline;
mod procedure;
mod schema;
mod server;
mod skills;
mod spawn;
pub mod store;
mod sync;
pub mod testing;
#[cfg(feature = "http")]
mod web;

pub use auth::{AuthInfo, Surface, Tokens, User};
#[cfg(feature = "jwt")]
pub use auth::{Jwt, JwtProvider};
pub use error::{Error, Result};
#[cfg(feature = "cli")]
pub use macros::clap;
pub use macros::{data, procedure, procedures, prompt, resource};
pub use mcp::McpHandler;
pub use pipeline::{
    ApprovalKind, ApprovalRequest, ApprovalStatus, Call, CallOutcome, ConfirmationRequired,
    Decision, InputRequired, Next, TaskStarted,
};
pub use procedure::{
    Answer, AppView, Approval, Ask, Confirm, Content, Ctx, Danger, File, Kind, Level, Message,
    Meta, Output, Page, PageRequest, Preview, PreviewField, Procedure, Root, Sampled, Sampling,
    Task, Unanswered,
};
pub use server::{Builder, Server};
pub use skills::Skills;
#[cfg(feature = "postgres")]
pub use sqlx;
pub use store::Rate;
pub use {rmcp, schemars, serde, serde_json};

/// What nearly every server needs: `use omni_mcp::prelude::*;`.
pub mod prelude {
    pub use serde_json::json;

    pub use crate::{
        Answer, Ask, AuthInfo, Builder, Call, Content, Ctx, Error, Level, Message, Next, Procedure,
        Result, Sampling, Server, User, data, procedure, procedures, prompt, resource,
    };
}
