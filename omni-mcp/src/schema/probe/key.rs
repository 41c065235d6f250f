//! Tests whether deserialization reads one key of an object.
//!
//! The object is deserialized as sent, and again with the key repeated at its end. A struct that
//! reads the key rejects the repetition. If that adds an error, the struct was the one that
//! succeeded. If it adds none, no struct reads the key, or only one that failed anyway.

use serde_json::Value;

use super::{
    budget::Budget,
    context::{Ancestor, Context, build_context},
    finding::Problem,
    trace::{Cause, Trace, Tracer},
};
use crate::schema::{
    document::Json,
    model::{Field, Model, ShapeId},
};

pub(super) struct KeyProbe<'a, 'b> {
    model: &'a Model,
    tracer: Tracer,
    ancestors: &'b [Ancestor<'a>],
    shapes: &'b [ShapeId],
    object: Json<'a>,
    /// One for each [`Context`] that has been needed.
    baselines: Vec<Baseline>,
}

/// The text around the object in one context, and the trace of the object as sent.
struct Baseline {
    before: String,
    after: String,
    trace: Trace,
}

impl<'a, 'b> KeyProbe<'a, 'b> {
    pub fn new(
        model: &'a Model,
        tracer: Tracer,
        ancestors: &'b [Ancestor<'a>],
        shapes: &'b [ShapeId],
        object: Json<'a>,
    ) -> Self {
        Self { model, tracer, ancestors, shapes, object, baselines: Vec::new() }
    }

    /// Fails if `key` is dropped. Otherwise returns whether an error in its value would be fatal.
    pub fn check_key(
        &mut self,
        key: Json<'a>,
        value: Json<'a>,
        budget: &mut Budget,
    ) -> Result<bool, Problem<'a>> {
        let (text, name) = (self.object.text(), key.as_str().unwrap_or_default());
        let mut problem = Problem::Ignored(name);
        for (index, context) in
            [Context::Minimal, Context::Fields, Context::Complete].into_iter().enumerate()
        {
            if self.baselines.len() == index {
                let (before, after) = build_context(self.model, self.ancestors, context);
                let trace = budget.run_trace(self.tracer, &[&before, text, &after], &[])?;
                self.baselines.push(Baseline { before, after, trace });
            }
            let Baseline { before, after, trace: baseline } = &self.baselines[index];
            let members = &text[1..text.len() - 1];
            let repeated = budget.run_trace(
                self.tracer,
                &[before, "{", members, ",", key.text(), ":"],
                &["}", after],
            )?;
            let rejection = self.find_hidden_rejection(name, baseline, &repeated);
            let is_hidden = rejection.is_some();
            let Some(found) = self.compare_traces(name, baseline, &repeated).or(rejection) else {
                return Ok(repeated.failure == Some(Cause::DuplicateField));
            };
            if let Problem::Incomplete { missing_key, .. } = found
                && !self.find_fields(missing_key).any(|field| field.is_required)
            {
                // An enclosing struct rejects the repetition before a flattened one reports its
                // missing key. Only the latter stops at an invalid value for that key.
                let missing_key = Value::from(missing_key).to_string();
                let rest = [",", members, ",", key.text(), ":", value.text(), "}", after];
                let preceded =
                    budget.run_trace(self.tracer, &[before, "{", &missing_key, ":"], &rest)?;
                if count_duplicates(&preceded) >= count_duplicates(&repeated) {
                    return Ok(false);
                }
            }
            if is_hidden || self.find_fields(name).any(|field| field.is_external_tag) {
                // A flattened enum reads only the first occurrence of its key. So does a struct that
                // rejects it.
                let (start, span) = (self.object.span().start, value.span());
                let (head, tail) = (&text[..span.start - start], &text[span.end - start..]);
                let replaced = budget.run_trace(self.tracer, &[before, head], &[tail, after])?;
                if replaced.failure != baseline.failure
                    || replaced.causes.len() > baseline.causes.len()
                {
                    return Ok(false);
                }
            }
            // A smaller context has fewer unrelated errors.
            if matches!(problem, Problem::Ignored(_)) || matches!(found, Problem::Incomplete { .. })
            {
                problem = found;
            }
        }
        Err(problem)
    }

    /// `None` if repeating `key` added an error. Otherwise the reason why `key` is dropped.
    fn compare_traces(
        &self,
        key: &'a str,
        baseline: &Trace,
        repeated: &Trace,
    ) -> Option<Problem<'a>> {
        if baseline.failure != repeated.failure || baseline.causes.len() != repeated.causes.len() {
            return None;
        }
        let is_absent_field =
            |name| self.object.get(name).is_none() && self.find_fields(name).next().is_some();
        let mut problem = Problem::Ignored(key);
        for (original, changed) in baseline.causes.iter().zip(&repeated.causes) {
            match original {
                Cause::Custom(reason)
                    if original == changed && matches!(problem, Problem::Ignored(_)) =>
                {
                    problem = Problem::Rejected { key, reason: reason.clone() };
                }
                _ if original == changed => {}
                &Cause::MissingField(missing_key) if is_absent_field(missing_key) => {
                    problem = Problem::Incomplete { key, missing_key };
                }
                _ => return None,
            }
        }
        Some(problem)
    }

    /// The rejection that `repeated` may hide: a struct that fails leaves the repetition of `key` to
    /// a flattened map, which then adds an error.
    fn find_hidden_rejection(
        &self,
        key: &'a str,
        baseline: &Trace,
        repeated: &Trace,
    ) -> Option<Problem<'a>> {
        let reaches_map = repeated.has_poison() && count_duplicates(repeated) == 0;
        baseline.causes.iter().find_map(|cause| match cause {
            Cause::Custom(reason) if reaches_map && self.find_fields(key).next().is_some() => {
                Some(Problem::Rejected { key, reason: reason.clone() })
            }
            _ => None,
        })
    }

    /// The fields called `name` in any variant.
    fn find_fields(&self, name: &str) -> impl Iterator<Item = &'a Field> {
        let variants = self.shapes.iter().flat_map(|&id| self.model[id].variants());
        variants.filter_map(move |variant| variant.as_object()?.find_field(name))
    }
}

fn count_duplicates(trace: &Trace) -> usize {
    trace.causes.iter().filter(|cause| **cause == Cause::DuplicateField).count()
}
