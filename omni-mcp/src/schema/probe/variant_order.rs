//! Predicts from the model where serde selects an earlier variant of an untagged enum than the
//! schema does.

use crate::schema::{
    document::Json,
    model::{Kind, Model, Shape, ShapeId, Variant},
    repair::{self, Limits},
};

/// Whether serde selects among `variants` by trying each.
pub(super) fn is_ambiguous<'m>(mut variants: impl Iterator<Item = &'m Variant> + Clone) -> bool {
    variants.clone().nth(1).is_some() && variants.any(|variant| variant.is_untagged)
}

/// Whether the order of the variants of `shape` can matter.
pub(super) fn has_overlapping_variants(shape: &Shape) -> bool {
    let is_number = |variant: &&Variant| matches!(variant.kind, Kind::Integer | Kind::Number);
    let is_text = |variant: &&Variant| matches!(variant.kind, Kind::String | Kind::Decimal);
    is_ambiguous(shape.variants().filter(|variant| variant.is_container()))
        || is_ambiguous(shape.variants().filter(is_number))
        || is_ambiguous(shape.variants().filter(is_text))
}

/// Whether `number` is an integer that a float among `shapes` would round, although a later integer
/// variant holds it exactly.
pub(super) fn is_rounded_by_earlier_float(model: &Model, shapes: &[ShapeId], number: Json) -> bool {
    let Ok(integer) = number.text().parse::<i128>() else { return false };
    let magnitude = integer.unsigned_abs();
    let bit_count =
        u128::BITS.saturating_sub(magnitude.leading_zeros() + magnitude.trailing_zeros());
    if bit_count <= f32::MANTISSA_DIGITS {
        return false;
    }
    let variants = shapes.iter().flat_map(|&id| model[id].variants().map(move |it| (id, it)));
    let mut valid = variants
        .filter(|&variant| repair::is_valid_variant(model, variant, number, Limits::Enforced))
        .map(|(_, variant)| variant);
    let rounds = |float: &Variant| float.range.is_some() || bit_count > f64::MANTISSA_DIGITS;
    valid.next().is_some_and(|first| matches!(first.kind, Kind::Number) && rounds(first))
        && valid.any(|later| matches!(later.kind, Kind::Integer))
}

/// Whether a struct that precedes every list in the shape `id` accepts `list` as its fields.
pub(super) fn is_read_as_struct(model: &Model, id: ShapeId, list: Json) -> bool {
    let is_list = |variant: &Variant| matches!(variant.kind, Kind::List(_) | Kind::Any);
    let earlier = model[id].variants().take_while(|variant| !is_list(variant));
    let structs =
        earlier.filter(|variant| variant.is_untagged_newtype).filter_map(Variant::as_object);
    structs.filter(|object| object.is_struct()).any(|object| {
        let mut items = list.items();
        object.fields.iter().all(|field| match items.next() {
            Some(item) => repair::is_valid_value(model, field.shape, item),
            None => model[field.shape].annotations.contains_key("default"),
        }) && items.next().is_none()
    })
}
