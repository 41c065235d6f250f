//! Tests whether serde enforces the limits of the earlier variants of an untagged enum.
//!
//! A `u8` or a `Uuid` rejects what its schema rejects, so serde goes on to the next variant. A
//! `#[schemars(range(max = 5))]` is unknown to serde. The schema does not tell the two apart.
//!
//! The text is cut after the first value that violates a limit, and deserialized as sent and with
//! the poison in place of that value. The errors before that value are the same in both, and there
//! are none after it, so the errors that differ are the type's own rejections of the value.

use super::{
    budget::Budget,
    context::{Ancestor, Context, build_context},
    finding::Problem,
    trace::{Cause, Tracer},
    variant_order::has_overlapping_variants,
};
use crate::schema::{
    document::{Json, PathSegment, Type},
    model::{Model, ShapeId, Variant},
    repair::{self, Limits},
};

/// Fails if serde would read `json` as a variant of the shape `id` whose limits it violates.
pub(super) fn check_earlier_limits<'a>(
    model: &'a Model,
    tracer: Tracer,
    ancestors: &[Ancestor<'a>],
    (id, json): (ShapeId, Json<'a>),
    budget: &mut Budget,
) -> Result<(), Problem<'a>> {
    if !has_overlapping_variants(&model[id]) {
        return Ok(());
    }
    let matches = |variant, limits| repair::is_valid_variant(model, (id, variant), json, limits);
    let variants = model[id].variants();
    // Otherwise the shape belongs to a variant of the parent that `json` violates too.
    let Some(valid_index) = variants.clone().position(|variant| matches(variant, Limits::Enforced))
    else {
        return Ok(());
    };
    for (index, variant) in variants.clone().enumerate().take(valid_index) {
        if !matches(variant, Limits::Ignored) {
            continue;
        }
        let violation = Violation::find(model, variant, json);
        let expected_count = (variants.clone().take(index + 1))
            .map(|variant| violation.count_violated_variants(model, (id, variant), 0))
            .sum::<usize>()
            .max(1);
        let mut rejection_count = 0;
        for context in [Context::Minimal, Context::Fields] {
            if rejection_count < expected_count {
                let (before, _) = build_context(model, ancestors, context);
                rejection_count = violation.count_rejections(tracer, ancestors, &before, budget)?;
            }
        }
        if rejection_count < expected_count {
            return Err(Problem::LimitBypassed);
        }
    }
    Ok(())
}

/// The first value in `root` that violates a limit of its own.
struct Violation<'a> {
    root: Json<'a>,
    path: Vec<PathSegment<'a>>,
    value: Json<'a>,
}

impl<'a> Violation<'a> {
    fn find(model: &'a Model, mut variant: &'a Variant, root: Json<'a>) -> Self {
        let (mut path, mut value) = (Vec::new(), root);
        let find_invalid_child = |variant: &Variant, parent: Json<'a>| {
            parent.children().find_map(|(segment, child)| {
                let mut shapes = variant.get_child_shapes(segment);
                let id = shapes.find(|&id| !repair::is_valid_value(model, id, child))?;
                let variant = model[id].variants().find(|variant| {
                    repair::is_valid_variant(model, (id, variant), child, Limits::Ignored)
                })?;
                Some((segment, child, variant))
            })
        };
        while let Some((segment, child, child_variant)) = find_invalid_child(variant, value) {
            path.push(segment);
            (value, variant) = (child, child_variant);
        }
        Self { root, path, value }
    }

    /// The variants below `variant`, which is at `depth` on the path, whose limits the value violates.
    fn count_violated_variants(
        &self,
        model: &Model,
        (id, variant): (ShapeId, &Variant),
        depth: usize,
    ) -> usize {
        let Some(&segment) = self.path.get(depth) else {
            let matches =
                |limits| repair::is_valid_variant(model, (id, variant), self.value, limits);
            return usize::from(matches(Limits::Ignored) && !matches(Limits::Enforced));
        };
        // One variant for each level, which keeps the time linear in a recursive type.
        let is_parent = |variant: &&Variant| {
            self.path
                .get(depth + 1)
                .is_none_or(|&next| variant.get_child_shapes(next).next().is_some())
        };
        let limit = if depth + 1 == self.path.len() { usize::MAX } else { 1 };
        (variant.get_child_shapes(segment))
            .flat_map(|id| model[id].variants().filter(is_parent).map(move |child| (id, child)))
            .take(limit)
            .map(|child| self.count_violated_variants(model, child, depth + 1))
            .sum()
    }

    /// `before` is the text that precedes `root`.
    fn count_rejections(
        &self,
        tracer: Tracer,
        ancestors: &[Ancestor],
        before: &str,
        budget: &mut Budget,
    ) -> Result<usize, Problem<'a>> {
        let opening = &self.root.text()[..self.value.span().start - self.root.span().start];
        let path = ancestors.iter().map(|ancestor| &ancestor.segment).chain(&self.path);
        let closing: String = (path.rev())
            .map(|segment| if matches!(segment, PathSegment::Key(_)) { '}' } else { ']' })
            .collect();
        let sent =
            budget.run_trace(tracer, &[before, opening, self.value.text(), &closing], &[])?;
        let poisoned = budget.run_trace(tracer, &[before, opening], &[&closing])?;
        // The items of a list may raise custom errors, and a tuple that is cut has the wrong length.
        let is_rejection = |cause: &Cause| match self.value.kind() {
            Type::List => *cause == Cause::InvalidLength,
            Type::Object => false,
            _ => matches!(cause, Cause::Custom(_)),
        };
        let causes = sent.causes.iter().zip(&poisoned.causes);
        Ok(causes.filter(|(sent, poisoned)| is_rejection(sent) && sent != poisoned).count())
    }
}
