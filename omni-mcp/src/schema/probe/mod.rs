//! Ensures that a derived `Deserialize` delivers every value that passes validation.
//!
//! serde takes the first variant of an untagged enum that deserializes, ignoring the keys that it
//! lacks, and turns any error in a flattened `Option` into `None`. Neither is visible in the schema
//! or in the result, so `trace` observes the deserialization itself. `unread` checks a call, `lint`
//! checks a type at start-up, and `cost` bounds the time that serde takes.

mod budget;
mod context;
mod cost;
mod finding;
mod key;
mod limits;
mod lint;
mod map_keys;
mod sample;
mod trace;
mod unread;
mod variant_order;

use std::ptr;

use anyhow::anyhow;
use foldhash::{HashMap, HashSet};
pub(super) use lint::{lint_type, may_have_problems};
use map_keys::KeyType;
use trace::Cause;
pub(super) use trace::Tracer;

use super::{
    document::{Document, Json},
    model::Model,
    validation_error,
};
use crate::error::{Error, Result};

/// The checks that the calls of one type need.
pub(super) struct DecodeGuard {
    tracer: Tracer,
    objects: SuspectObjects,
    may_drop_values: bool,
    has_recursive_union: bool,
}

/// The addresses of the object variants that can lose a value although no union is involved.
#[derive(Default)]
struct SuspectObjects {
    /// Those that may contain a flattened `Option`.
    buffered: HashSet<usize>,
    /// Maps whose keys are not strings.
    parsed_key_maps: HashMap<usize, KeyType>,
}

impl DecodeGuard {
    pub fn new(model: &Model, tracer: Tracer) -> Self {
        let mut objects = SuspectObjects::default();
        let mut may_drop_values = false;
        sample::visit_shapes(model, |path, shape| {
            may_drop_values |= variant_order::has_overlapping_variants(shape);
            for variant in shape.variants() {
                let Some(object) = variant.as_object() else { continue };
                may_drop_values |= object.is_unspecified;
                if object.fields.iter().any(|field| !field.is_required)
                    && is_buffered(model, tracer, path)
                {
                    objects.buffered.insert(ptr::from_ref(variant).addr());
                }
                if object.rest.is_some()
                    && let Some(key_type) = KeyType::detect(model, tracer, path)
                {
                    objects.parsed_key_maps.insert(ptr::from_ref(variant).addr(), key_type);
                }
            }
        });
        may_drop_values |= !(objects.buffered.is_empty() && objects.parsed_key_maps.is_empty());
        let has_recursive_union = cost::has_recursive_union(model);
        Self { tracer, objects, may_drop_values, has_recursive_union }
    }

    /// Runs `decode` on `text`, which is valid against the schema, unless serde would take too long.
    /// Returns the error of `decode`, or fails if the decoded value lacks a part of `text`.
    pub fn run_decode(
        &self,
        model: &Model,
        text: &str,
        decode: &mut dyn FnMut(&str) -> Option<serde_json::Error>,
    ) -> Result<Option<serde_json::Error>> {
        if !(self.may_drop_values || self.has_recursive_union) {
            return Ok(decode(text));
        }
        let document = Document::parse(text)?;
        if self.has_recursive_union && cost::exceeds_limit(model, document.root()) {
            return Err(validation_error::from_excessive_cost());
        }
        let error = decode(text);
        if error.is_none() && self.may_drop_values {
            self.check_values_are_read(model, document.root())?;
        }
        Ok(error)
    }

    fn check_values_are_read(&self, model: &Model, root: Json) -> Result<()> {
        let result = unread::find_unread_value(model, self.tracer, &self.objects, root);
        result.map_err(|finding| finding.into_error(model))
    }

    /// An internal error, if `text` failed to decode because of the type and not the caller.
    pub fn find_type_error(&self, text: &str) -> Option<Error> {
        let problem = lint::describe_unsupported_type(&self.tracer.trace_text(text, None))?;
        Some(anyhow!("the arguments are valid, but {problem}").into())
    }
}

/// Whether serde buffers the object at `path`, as it does for a struct with a flattened field.
fn is_buffered(model: &Model, tracer: Tracer, path: &[sample::Step]) -> bool {
    let trace = sample::trace_unknown_key(model, tracer, path);
    !trace.is_poison_skipped && trace.failure != Some(Cause::UnknownField)
}
