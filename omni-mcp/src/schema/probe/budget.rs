//! Keeps the work of a call's probes proportional to its arguments.

use super::{
    finding::Problem,
    trace::{Trace, Tracer},
};
use crate::schema::document::Json;

/// The probes of a call may deserialize this many bytes, plus `MAX_BYTES_PER_BYTE` for each byte
/// that was sent. Each error counts as `BYTES_PER_ERROR`.
const BASE_BYTES: usize = 16 << 20;
const MAX_BYTES_PER_BYTE: usize = 64;
const BYTES_PER_ERROR: usize = 16;

/// The bytes that the probes of a call may still deserialize.
pub(super) struct Budget(usize);

impl Budget {
    pub fn for_arguments(root: Json) -> Self {
        Self(BASE_BYTES + MAX_BYTES_PER_BYTE * root.text().len())
    }

    /// Traces the concatenation of `head` and, unless `tail` is empty, the poison and `tail`.
    pub fn run_trace(
        &mut self,
        tracer: Tracer,
        head: &[&str],
        tail: &[&str],
    ) -> Result<Trace, Problem<'static>> {
        let mut text = head.concat();
        let poison_offset = (!tail.is_empty()).then_some(text.len());
        text.extend(poison_offset.map(|_| "0").into_iter().chain(tail.iter().copied()));
        let trace = tracer.trace_text(&text, poison_offset);
        let cost = text.len() + BYTES_PER_ERROR * trace.causes.len();
        self.0 = self.0.checked_sub(cost).ok_or(Problem::TooCostly)?;
        Ok(trace)
    }
}
