//! Finds a value in valid arguments that deserialization drops or misreads.

use std::{cell::OnceCell, mem, ptr};

use foldhash::HashSet;

use super::{
    SuspectObjects,
    budget::Budget,
    context::Ancestor,
    finding::{Finding, Problem},
    key::KeyProbe,
    limits::check_earlier_limits,
    trace::Tracer,
    variant_order::{is_ambiguous, is_read_as_struct, is_rounded_by_earlier_float},
};
use crate::schema::{
    describe::deduplicate,
    document::{Json, Type},
    model::{Kind, Model, ShapeId, Variant},
};

pub(super) fn find_unread_value<'a>(
    model: &'a Model,
    tracer: Tracer,
    suspects: &SuspectObjects,
    root: Json<'a>,
) -> Result<(), Finding<'a>> {
    let mut checker = Checker {
        model,
        tracer,
        suspects,
        root,
        ancestors: Vec::new(),
        has_discarded_errors: OnceCell::new(),
        direct_keys: HashSet::default(),
        budget: Budget::for_arguments(root),
    };
    checker.check_value(&[ShapeId::ROOT], root).map_err(|problem| Finding {
        path: checker.ancestors.iter().map(|ancestor| ancestor.segment).collect(),
        problem,
    })
}

struct Checker<'a, 'b> {
    model: &'a Model,
    tracer: Tracer,
    suspects: &'b SuspectObjects,
    root: Json<'a>,
    /// After an error, the ancestors of the value that caused it.
    ancestors: Vec<Ancestor<'a>>,
    has_discarded_errors: OnceCell<bool>,
    /// The keys, by variant, whose errors serde does not discard.
    direct_keys: HashSet<(*const Variant, &'a str)>,
    budget: Budget,
}

impl<'a> Checker<'a, '_> {
    fn check_value(&mut self, shapes: &[ShapeId], json: Json<'a>) -> Result<(), Problem<'a>> {
        let model = self.model;
        let (mut variants, mut is_union) = (Vec::new(), false);
        for &id in shapes {
            let first_index = variants.len();
            variants
                .extend(model[id].variants().filter(|variant| may_accept(model, variant, json)));
            is_union |= is_ambiguous(variants[first_index..].iter().copied());
            if json.kind() == Type::List && is_read_as_struct(model, id, json) {
                return Err(Problem::ListAsStruct);
            }
            check_earlier_limits(
                model,
                self.tracer,
                &self.ancestors,
                (id, json),
                &mut self.budget,
            )?;
        }
        if json.kind() == Type::Number && is_rounded_by_earlier_float(model, shapes, json) {
            return Err(Problem::Rounded);
        }
        if variants.is_empty() {
            return Ok(());
        }
        let get_key_type =
            |variant: &&Variant| self.suspects.parsed_key_maps.get(&ptr::from_ref(*variant).addr());
        if let Some(key) =
            variants.iter().filter_map(get_key_type).find_map(|it| it.find_equivalent_key(json))
        {
            return Err(Problem::EquivalentKey(key));
        }
        self.check_keys(shapes, &variants, is_union, json)?;

        self.ancestors.push(Ancestor::new(json, variants));
        for (segment, child) in json.children() {
            let Some(parent) = self.ancestors.last_mut() else { break };
            (parent.segment, parent.child) = (segment, child);
            let shapes =
                parent.variants.iter().flat_map(|variant| variant.get_child_shapes(segment));
            let shapes = deduplicate(shapes);
            self.check_value(&shapes, child)?;
        }
        self.ancestors.pop();
        Ok(())
    }

    /// Whether serde constructs and discards an error while it deserializes the whole arguments.
    fn has_discarded_errors(&self) -> bool {
        let trace_root = || !self.tracer.trace_text(self.root.text(), None).causes.is_empty();
        *self.has_discarded_errors.get_or_init(trace_root)
    }

    /// Probes the keys of `json` that serde could drop. `variants` are those of `shapes` that it may
    /// select.
    fn check_keys(
        &mut self,
        shapes: &[ShapeId],
        variants: &[&'a Variant],
        is_union: bool,
        json: Json<'a>,
    ) -> Result<(), Problem<'a>> {
        let objects = || variants.iter().filter_map(|variant| variant.as_object());
        let is_unspecified = objects().any(|object| object.is_unspecified);
        let is_buffered =
            |variant: &&Variant| self.suspects.buffered.contains(&ptr::from_ref(*variant).addr());
        let may_be_discarded =
            !is_union && variants.iter().any(is_buffered) && self.has_discarded_errors();
        let (true, Some(first)) =
            (is_union || is_unspecified || may_be_discarded, objects().next())
        else {
            return Ok(());
        };
        let mut probe = KeyProbe::new(self.model, self.tracer, &self.ancestors, shapes, json);
        // The undeclared keys are all read by one map or by none, so the first stands for all.
        let mut checks_undeclared_key = is_union || is_unspecified;
        for (key, value) in json.members() {
            let name = key.as_str().unwrap_or_default();
            let fields = || objects().filter_map(|object| object.find_field(name));
            let is_checked = if fields().next().is_none() {
                mem::take(&mut checks_undeclared_key)
            } else if is_union {
                // serde ignores the tag of a struct, which loses nothing if the tag is its own.
                let tag = first.find_field(name).and_then(|field| self.model.get_tag(field));
                tag.is_none() || tag != value.as_str()
            } else {
                fields().any(|field| !field.is_required)
                    && !self.direct_keys.contains(&(ptr::from_ref(variants[0]), name))
            };
            if !is_checked {
                continue;
            }
            if probe.check_key(key, value, &mut self.budget)? && variants.len() == 1 {
                self.direct_keys.insert((ptr::from_ref(variants[0]), name));
            }
        }
        Ok(())
    }
}

/// Whether serde might read `json` as `variant`. It ignores unknown keys.
fn may_accept(model: &Model, variant: &Variant, json: Json) -> bool {
    match (&variant.kind, json.kind()) {
        (Kind::List(_), Type::List) => true,
        (Kind::Object(object), Type::Object) => {
            (!variant.is_tagged || model.matches_tags(object, json))
                && object.required_names().all(|name| json.get(name).is_some())
        }
        _ => false,
    }
}
