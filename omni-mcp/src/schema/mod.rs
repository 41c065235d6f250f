//! JSON Schemas of procedures: derivation, validation, argument repair and the advertised forms.
//!
//! `model` normalizes a schema. `closed`, `portable` and `form` each generate a schema from the
//! model, and `repair` uses the model to coerce invalid arguments. `probe` checks that serde
//! delivers all of the valid arguments.

mod closed;
mod derive;
mod describe;
mod description;
mod document;
mod finite;
mod form;
mod input;
mod keywords;
mod lint;
mod model;
mod number_range;
mod output;
mod pattern;
mod portable;
mod probe;
mod references;
mod repair;
mod secrets;
mod string_length;
mod suggest;
mod validation_error;
mod validator;
mod walk;

pub(crate) use derive::derive_output;
#[cfg(any(feature = "stdio", feature = "http"))]
pub(crate) use document::Type as JsonType;
pub(crate) use document::{Document, Json};
pub(crate) use finite::Finite;
pub(crate) use form::downgrade_form;
pub(crate) use input::{InputSchema, ValidationResult};
pub(crate) use output::OutputSchema;
pub(crate) use repair::RepairPolicy;
pub(crate) use suggest::suggest_names;
