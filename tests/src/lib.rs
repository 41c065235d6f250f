//! Test harness: starts server processes and sends requests to them.
//!
//! Every function panics on an unexpected result, which fails the calling test.
#![allow(clippy::missing_panics_doc)]

mod client;
mod http;
#[cfg(doctest)]
mod manual;
pub mod postgres;
mod process;
mod stdio;
pub mod wire;

pub use client::{Client, PROTOCOL_VERSIONS, TestClient};
pub use http::{HttpResponse, HttpServer};
pub use process::{Process, build_command, choose_port, wait_until};
pub use stdio::StdioServer;
