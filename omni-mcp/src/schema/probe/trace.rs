//! Runs a type's `Deserialize` with an error type that records each error that is constructed,
//! including those that an untagged enum or a flattened `Option` discards.

use std::{
    cell::{Cell, RefCell},
    fmt::{self, Display},
};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, MapAccess, SeqAccess,
    Unexpected, Visitor, value::MapAccessDeserializer,
};

use crate::schema::document::{Document, Items, Json, Members, Type};

/// A value that no type accepts: JSON has no bytes, and these are not UTF-8.
const POISON: &[u8] = b"\xff";

thread_local! {
    /// The constructors of `de::Error` take no context.
    static CAUSES: RefCell<Vec<Cause>> = const { RefCell::new(Vec::new()) };
}

/// The reason for one error.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cause {
    MissingField(&'static str),
    DuplicateField,
    UnknownField,
    Poison {
        /// Whether a `PathBuf` was expected in its place.
        is_path: bool,
    },
    /// A string of digits where an integer was expected, as in the key of a buffered map.
    NumericString,
    /// An `i128` or a `u128` in buffered content.
    WideInteger,
    InvalidLength,
    /// Any other error in the structure of a value.
    Mismatch,
    /// A message from a hand-written `Deserialize` or a `try_from`.
    Custom(Box<str>),
}

/// The result of one deserialization.
pub(super) struct Trace {
    /// All errors in order, including `failure`.
    pub causes: Vec<Cause>,
    pub failure: Option<Cause>,
    /// Whether the poison was skipped, and therefore not buffered.
    pub is_poison_skipped: bool,
}

impl Trace {
    pub fn has_poison(&self) -> bool {
        self.causes.iter().any(|cause| matches!(cause, Cause::Poison { .. }))
    }
}

/// The `Deserialize` of an argument type.
#[derive(Clone, Copy)]
pub(in crate::schema) struct Tracer(fn(TraceDeserializer) -> Option<TraceError>);

impl Tracer {
    pub fn new<T: DeserializeOwned>() -> Self {
        Self(|deserializer| T::deserialize(deserializer).err())
    }

    /// Deserializes `text`, with [`POISON`] in place of the value at `poison_offset`.
    pub(super) fn trace_text(self, text: &str, poison_offset: Option<usize>) -> Trace {
        let Ok(document) = Document::parse(text) else {
            let failure = Some(Cause::Mismatch);
            return Trace { causes: Vec::new(), failure, is_poison_skipped: false };
        };
        let poison = Poison { offset: poison_offset, is_skipped: Cell::new(false) };
        let outer_causes = CAUSES.take();
        let error =
            self.0(TraceDeserializer { json: document.root(), poison: &poison, is_key: false });
        Trace {
            causes: CAUSES.replace(outer_causes),
            failure: error.map(|error| error.0),
            is_poison_skipped: poison.is_skipped.get(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
struct TraceError(Cause);

impl TraceError {
    fn record_cause(cause: Cause) -> Self {
        CAUSES.with_borrow_mut(|causes| causes.push(cause.clone()));
        Self(cause)
    }

    fn from_message(message: String) -> Self {
        let serde_prefixes = ["data did not match any variant", "no variant of enum"];
        Self::record_cause(match message.as_str() {
            "i128 is not supported" | "u128 is not supported" => Cause::WideInteger,
            _ if serde_prefixes.iter().any(|prefix| message.starts_with(prefix)) => Cause::Mismatch,
            _ => Cause::Custom(message.into()),
        })
    }
}

impl de::Error for TraceError {
    fn custom<T: Display>(message: T) -> Self {
        Self::from_message(message.to_string())
    }

    fn invalid_type(actual: Unexpected, expected: &dyn Expected) -> Self {
        let is_integer_type = || {
            let name = fmt::from_fn(|formatter| expected.fmt(formatter)).to_string();
            (name.strip_prefix(['i', 'u']))
                .is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok())
        };
        Self::record_cause(match actual {
            Unexpected::Bytes(POISON) => Cause::Poison { is_path: false },
            Unexpected::Str(text) if text.parse::<i128>().is_ok() && is_integer_type() => {
                Cause::NumericString
            }
            _ => Cause::Mismatch,
        })
    }

    fn invalid_value(actual: Unexpected, expected: &dyn Expected) -> Self {
        Self::record_cause(match actual {
            Unexpected::Bytes(POISON) => {
                Cause::Poison { is_path: expected.to_string() == "path string" }
            }
            _ => Cause::Custom(format!("expected {expected}").into()),
        })
    }

    fn invalid_length(_: usize, _: &dyn Expected) -> Self {
        Self::record_cause(Cause::InvalidLength)
    }

    fn unknown_variant(_: &str, _: &'static [&'static str]) -> Self {
        Self::record_cause(Cause::Mismatch)
    }

    fn unknown_field(_: &str, _: &'static [&'static str]) -> Self {
        Self::record_cause(Cause::UnknownField)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::record_cause(Cause::MissingField(field))
    }

    fn duplicate_field(_: &'static str) -> Self {
        Self::record_cause(Cause::DuplicateField)
    }
}

struct Poison {
    offset: Option<usize>,
    is_skipped: Cell<bool>,
}

/// Reads lists and objects from the tape, and delegates scalars to `serde_json`.
#[derive(Clone, Copy)]
struct TraceDeserializer<'de> {
    json: Json<'de>,
    poison: &'de Poison,
    is_key: bool,
}

type JsonDeserializer<'de> = serde_json::Deserializer<serde_json::de::StrRead<'de>>;

impl<'de> TraceDeserializer<'de> {
    fn is_poison(self) -> bool {
        self.poison.offset == Some(self.json.span().start)
    }

    /// As in `serde_json`, a number or a boolean is read from the content of a key.
    fn create_delegate(self, unquotes_key: bool) -> JsonDeserializer<'de> {
        let content = (self.is_key && unquotes_key).then(|| self.json.as_str()).flatten();
        JsonDeserializer::from_str(content.unwrap_or(self.json.text()))
    }

    fn iterate_members(self) -> Children<'de, Members<'de>> {
        Children { children: self.json.members(), current: self }
    }
}

macro_rules! implement_methods {
    ($unquotes_key:literal: $($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, TraceError> {
            match self.json.kind() {
                _ if self.is_poison() => visitor.visit_bytes(POISON),
                Type::List => {
                    visitor.visit_seq(Children { children: self.json.items(), current: self })
                }
                Type::Object => visitor.visit_map(self.iterate_members()),
                _ => (self.create_delegate($unquotes_key).$method($($name,)* visitor))
                    .map_err(de::Error::custom),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for TraceDeserializer<'de> {
    type Error = TraceError;

    implement_methods! { true:
        deserialize_bool() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
    }

    implement_methods! { false:
        deserialize_any() deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf() deserialize_unit() deserialize_seq()
        deserialize_map() deserialize_identifier()
        deserialize_unit_struct(name: &'static str)
        deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, TraceError> {
        if self.json.kind() == Type::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, TraceError> {
        // Only `serde_json` can produce a `RawValue`.
        if name.starts_with("$serde_json::") && !self.is_poison() {
            let mut delegate = self.create_delegate(false);
            return delegate.deserialize_newtype_struct(name, visitor).map_err(de::Error::custom);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, TraceError> {
        if self.json.kind() == Type::Object {
            return visitor.visit_enum(MapAccessDeserializer::new(self.iterate_members()));
        }
        if self.is_poison() {
            return visitor.visit_bytes(POISON);
        }
        (self.create_delegate(false).deserialize_enum(name, variants, visitor))
            .map_err(de::Error::custom)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, TraceError> {
        self.poison.is_skipped.update(|is_skipped| is_skipped || self.is_poison());
        visitor.visit_unit()
    }
}

struct Children<'de, I> {
    children: I,
    /// At first the parent, and then the value of the last key.
    current: TraceDeserializer<'de>,
}

impl<'de> SeqAccess<'de> for Children<'de, Items<'de>> {
    type Error = TraceError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, TraceError> {
        let Some(json) = self.children.next() else { return Ok(None) };
        seed.deserialize(TraceDeserializer { json, ..self.current }).map(Some)
    }
}

impl<'de> MapAccess<'de> for Children<'de, Members<'de>> {
    type Error = TraceError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, TraceError> {
        let Some((key, value)) = self.children.next() else { return Ok(None) };
        self.current.json = value;
        seed.deserialize(TraceDeserializer { json: key, is_key: true, ..self.current }).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, TraceError> {
        seed.deserialize(self.current)
    }
}
