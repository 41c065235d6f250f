//! The schema of a procedure's arguments.

use std::{borrow::Cow, sync::OnceLock};

use anyhow::anyhow;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    closed::{self, SchemaTarget},
    derive,
    document::{Document, Json},
    form, keywords, lint,
    model::Model,
    portable::{self, Direction},
    probe::{DecodeGuard, Tracer},
    repair::{self, RepairPolicy},
    secrets, validation_error,
    validator::Validator,
};
use crate::error::Result;

/// The schema of a procedure's arguments.
pub(crate) struct InputSchema {
    source: Value,
    /// The `Deserialize` of the type from which `source` is derived; `None` if it is hand-written.
    tracer: Option<Tracer>,
    /// Compiled on the first call, because most procedures are listed but never called.
    compiled: OnceLock<Box<CompiledSchema>>,
}

struct CompiledSchema {
    model: Model,
    validator: Result<Validator, String>,
    guard: Option<DecodeGuard>,
    property_names: OnceLock<Vec<String>>,
}

/// The result of [`InputSchema::validate_json`].
#[derive(Clone, Copy)]
pub(crate) struct ValidationResult {
    is_valid: bool,
}

impl InputSchema {
    /// Stores `schema`. The model and the validator are built on first use.
    pub fn new(schema: Value) -> Self {
        Self { source: schema, tracer: None, compiled: OnceLock::new() }
    }

    /// The schema that `T` derives.
    pub fn derive<T: DeserializeOwned + JsonSchema>() -> Self {
        Self { tracer: Some(Tracer::new::<T>()), ..Self::new(derive::derive_input::<T>()) }
    }

    /// `text` with each secret other than `null` replaced by `"********"`. `text` may be invalid or
    /// not JSON: whatever could be a misplaced secret is masked too.
    pub fn mask_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        secrets::mask_secrets(&self.get_or_compile().model, text)
    }

    /// The start-up errors that make this schema unusable for a tool. Each message includes the
    /// fix.
    pub fn lint_schema(&self) -> Vec<String> {
        lint::lint_schema(&self.source, self.tracer)
    }

    /// The schema as derived, with `type: object` at its root, for `schema = "verbatim"`.
    pub fn to_verbatim(&self) -> Map<String, Value> {
        keywords::to_object_schema(&self.source)
    }

    /// The closed schema that validation enforces.
    #[cfg(any(feature = "cli", feature = "http"))]
    pub fn to_enforced(&self) -> Value {
        closed::build_schema(&self.build_model(), SchemaTarget::Documentation)
    }

    /// The schema in the subset of JSON Schema that all clients support.
    pub fn to_portable(&self) -> Map<String, Value> {
        portable::build_object_schema(&self.build_model(), Direction::Input)
    }

    /// The names of the portable schema's properties, in order.
    pub fn get_property_names(&self) -> &[String] {
        self.get_or_compile().property_names.get_or_init(|| {
            let schema = Value::from(self.to_portable());
            schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect()
        })
    }

    /// The `requestedSchema` of an elicitation; an internal error if a form cannot show the type.
    pub fn to_form_schema(&self) -> Result<Value> {
        form::build_schema(&self.build_model())
    }

    /// Validates `arguments` without repairing them.
    pub fn validate_json(&self, arguments: Json) -> ValidationResult {
        let validator = self.get_or_compile().validator.as_ref();
        let is_valid = !arguments.is_in_document_with_duplicate_key()
            && validator.is_ok_and(|validator| validator.0.is_valid(arguments));
        ValidationResult { is_valid }
    }

    /// Validates `text`, repairs it if necessary, and decodes it. Also returns the decoded text,
    /// which is borrowed if it needed no repair.
    pub fn decode_arguments<'a, T>(
        &self,
        text: &'a str,
        decode: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<(T, Cow<'a, str>)> {
        self.decode_with_policy(text, None, RepairPolicy::default(), decode)
    }

    /// Like [`decode_arguments`](Self::decode_arguments), but also applies the repairs in `policy`,
    /// and reuses `validation`, an earlier result of [`validate_json`](Self::validate_json) for `text`.
    pub fn decode_with_policy<'a, T>(
        &self,
        text: &'a str,
        validation: Option<ValidationResult>,
        policy: RepairPolicy,
        decode: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<(T, Cow<'a, str>)> {
        let mut decoded = None;
        let text = self.decode_erased(text, validation, policy, &mut |text| {
            decode(text).map(|value| decoded = Some(value)).err()
        })?;
        Ok((decoded.expect("`decode_erased` succeeds only after `decode` has succeeded"), text))
    }

    fn decode_erased<'a>(
        &self,
        text: &'a str,
        validation: Option<ValidationResult>,
        policy: RepairPolicy,
        decode: &mut dyn FnMut(&str) -> Option<serde_json::Error>,
    ) -> Result<Cow<'a, str>> {
        let CompiledSchema { model, validator, guard, .. } = self.get_or_compile();
        let mut run_decode = |text: &str| match guard {
            Some(guard) => guard.run_decode(model, text, decode),
            None => Ok(decode(text)),
        };
        let validation =
            validation.or_else(|| Some(self.validate_json(Document::parse(text).ok()?.root())));
        if validation.is_some_and(|validation| validation.is_valid) && run_decode(text)?.is_none() {
            return Ok(text.into());
        }
        let validator = (validator.as_ref())
            .map_err(|cause| anyhow!("the schema of the arguments does not compile: {cause}"))?;
        let text = repair_and_validate(model, validator, text, policy)?;
        let Some(cause) = run_decode(&text)? else { return Ok(text.into()) };
        let type_error = guard.as_ref().and_then(|guard| guard.find_type_error(&text));
        Err(type_error
            .unwrap_or_else(|| validation_error::from_decode_error(model, &text, &cause, decode)))
    }

    fn get_or_compile(&self) -> &CompiledSchema {
        self.compiled.get_or_init(|| {
            let model = self.build_model();
            let validator = Validator::new(&closed::build_schema(&model, SchemaTarget::Validator));
            Box::new(CompiledSchema {
                guard: self.tracer.map(|tracer| DecodeGuard::new(&model, tracer)),
                model,
                property_names: OnceLock::new(),
                validator: validator.map_err(|cause| cause.to_string()),
            })
        })
    }

    fn build_model(&self) -> Model {
        Model::for_arguments(&self.source)
    }
}

fn repair_and_validate(
    model: &Model,
    validator: &Validator,
    text: &str,
    policy: RepairPolicy,
) -> Result<String> {
    let text = match text.trim_start_matches('\u{feff}').trim_ascii() {
        "" | "null" | "[]" => "{}",
        text => text,
    };
    let document =
        Document::parse(text).map_err(|cause| validation_error::from_syntax_error(&cause))?;
    let text = repair::repair_arguments(model, document.root(), policy)
        .map_err(|errors| validation_error::from_repair_errors(model, &errors))?
        .into_owned();
    drop(document);
    // Repaired text is validated again, so a bug in repair cannot pass invalid input to a
    // procedure.
    let checked = Document::parse(text.as_str())
        .map_err(|cause| validation_error::from_syntax_error(&cause))?;
    validator
        .0
        .validate(checked.root())
        .map_err(|cause| validation_error::from_validator_error(model, &cause))?;
    Ok(text)
}
