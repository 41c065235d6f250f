//! JSON Schema's equality of values, for `uniqueItems`. Integers of any size compare exactly.

use std::{borrow::Cow, hash::BuildHasher};

use foldhash::{HashMap, HashSet, quality::RandomState};

use super::{Json, Type};

pub(super) fn has_unique_items(list: Json) -> bool {
    let (state, mut hashes) = (RandomState::default(), HashSet::default());
    list.items().enumerate().all(|(index, item)| {
        hashes.insert(hash_value(item, &state))
            || !list.items().take(index).any(|earlier| are_equal(earlier, item))
    })
}

fn hash_value(json: Json, state: &RandomState) -> u64 {
    match json.kind() {
        Type::List => {
            (json.items()).fold(1, |hash, item| state.hash_one((hash, hash_value(item, state))))
        }
        // Addition makes the hash independent of the order of the members.
        Type::Object => json.members().fold(2, |hash: u64, (key, value)| {
            hash.wrapping_add(state.hash_one((key.as_str(), hash_value(value, state))))
        }),
        kind => state.hash_one((kind == Type::String, normalize_scalar(json))),
    }
}

fn are_equal(left: Json, right: Json) -> bool {
    if left.kind() != right.kind() || left.count_nodes() != right.count_nodes() {
        return false;
    }
    match left.kind() {
        Type::List => left.items().zip(right.items()).all(|(left, right)| are_equal(left, right)),
        Type::Object => {
            let values: HashMap<_, _> =
                right.members().map(|(key, value)| (key.as_str(), value)).collect();
            left.members().all(|(key, value)| {
                values.get(&key.as_str()).is_some_and(|&other| are_equal(value, other))
            })
        }
        _ => normalize_scalar(left) == normalize_scalar(right),
    }
}

/// The same text for all notations of one scalar.
fn normalize_scalar(json: Json<'_>) -> Cow<'_, str> {
    let text = json.text();
    if json.kind() == Type::Number
        && (text == "-0" || text.contains(['.', 'e', 'E']))
        && let Ok(number) = text.parse::<f64>()
    {
        // Adding zero turns -0 into 0.
        return (number + 0.0).to_string().into();
    }
    json.as_str().unwrap_or(text).into()
}
