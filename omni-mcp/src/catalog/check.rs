//! Startup validation of the registered procedures.

use std::any::TypeId;

use foldhash::{HashMap, HashMapExt};
use serde_json::Value;

use super::{MetaTool, TOKEN_ARGUMENT, template::Template};
use crate::{
    auth::{User, is_scope_text},
    procedure::{Approval, Ask, Ctx, Kind, Procedure},
    schema::RepairPolicy,
};

/// The dependencies that the builder has registered: state, providers and an authenticator.
pub(crate) struct AvailableDependencies<'a> {
    pub has_value: &'a dyn Fn(TypeId) -> bool,
    /// Each transaction type, and whether it is on the store's database.
    pub transaction_providers: &'a [(TypeId, bool)],
    pub authenticates: bool,
}

pub(super) fn validate_procedures(
    procedures: &[Procedure],
    available: &AvailableDependencies,
) -> Vec<String> {
    let mut problems = Vec::new();
    let mut procedures_by_key = HashMap::with_capacity(procedures.len());
    for procedure in procedures {
        let mut messages = procedure.input().lint_schema();
        messages.extend(validate_name(procedure));
        messages.extend(find_name_conflicts(procedure, &mut procedures_by_key));
        messages.extend(find_missing_dependencies(procedure, available));
        messages.extend(validate_transactions(procedure, available));
        messages.extend(validate_approval(procedure));
        messages.extend(validate_app_options(procedure));
        messages.extend(validate_access(procedure, available));
        messages.extend(validate_examples(procedure));
        messages.extend(validate_return_type(procedure));
        messages.extend(validate_arguments(procedure));
        let location = format_location(procedure);
        problems.extend(
            messages.iter().map(|problem| format!("{location}: `{}`: {problem}", procedure.name())),
        );
    }
    problems
}

pub(super) fn find_meta_tool_conflicts(procedures: &[Procedure]) -> impl Iterator<Item = String> {
    let has_reserved_name = |it: &&Procedure| {
        it.meta().kind == Kind::Tool && MetaTool::from_name(&it.tool_name()).is_some()
    };
    procedures.iter().filter(has_reserved_name).map(|procedure| {
        format!(
            "{}: `{}`: --tool-search reserves this name; rename it",
            format_location(procedure),
            procedure.name()
        )
    })
}

fn validate_app_options(procedure: &Procedure) -> Option<String> {
    let meta = procedure.meta();
    if meta.kind != Kind::Tool && (meta.ui.is_some() || meta.app_only) {
        return Some("only a tool can have `ui` or `app_only`".to_owned());
    }
    let origin = meta.ui.as_ref()?.find_invalid_origin()?;
    Some(format!("its view allows {origin:?}, expected an origin such as https://api.example.com"))
}

fn format_location(procedure: &Procedure) -> String {
    format!("{}:{}", procedure.location().file(), procedure.location().line())
}

fn validate_name(procedure: &Procedure) -> Option<String> {
    let is_valid_segment = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    (procedure.name().len() > 64 || !procedure.name().split('.').all(is_valid_segment)).then(|| {
        "invalid name: expected at most 64 ASCII letters, digits, `_` and `-`, with `.` between segments".to_owned()
    })
}

fn find_name_conflicts<'a>(
    procedure: &'a Procedure,
    procedures_by_key: &mut HashMap<(&'static str, String), &'a Procedure>,
) -> Vec<String> {
    let keys = match &procedure.meta().kind {
        Kind::Tool => vec![("tool name", procedure.tool_name())],
        Kind::Prompt => vec![("prompt name", procedure.tool_name())],
        Kind::Resource(uri) => vec![("resource name", procedure.tool_name()), ("URI", uri.clone())],
    };
    let find_conflict = |(key_kind, name): (&'static str, String)| {
        let other = procedures_by_key.insert((key_kind, name.clone()), procedure)?;
        Some(format!(
            "duplicate {key_kind} `{name}`, already used by `{}` at {}",
            other.name(),
            format_location(other)
        ))
    };
    keys.into_iter().filter_map(find_conflict).collect()
}

fn find_missing_dependencies(
    procedure: &Procedure,
    available: &AvailableDependencies,
) -> Vec<String> {
    let built_in =
        [TypeId::of::<Ctx>(), TypeId::of::<User>(), TypeId::of::<Ask>(), TypeId::of::<Approval>()];
    (procedure.dependencies().iter())
        .filter(|dependency| !built_in.contains(&dependency.id) && !dependency.accepted_types.into_iter().any(available.has_value))
        .map(|dependency| {
            let name = dependency.type_name;
            let hint = if name.starts_with("dyn ") { format!(" with an `Arc<{name}>`") } else { String::new() };
            format!("no value is registered for parameter type `&{name}`; call `Builder::state` or `Builder::provide`{hint}")
        })
        .collect()
}

fn validate_transactions(procedure: &Procedure, available: &AvailableDependencies) -> Vec<String> {
    let (meta, mut problems, mut joins_store) = (procedure.meta(), Vec::new(), false);
    let dependencies = procedure.mutable_dependencies();
    for (index, dependency) in dependencies.iter().enumerate() {
        if dependencies[..index].iter().any(|earlier| earlier.id == dependency.id) {
            problems.push(format!(
                "two parameters have the type `&mut {}`; remove one",
                dependency.type_name
            ));
        }
        match available.transaction_providers.iter().rfind(|(id, _)| *id == dependency.id) {
            Some((_, is_on_store)) => joins_store |= is_on_store,
            None => problems.push(format!(
                "no transaction is registered for parameter type `&mut {}`; call `Builder::provide_transaction`",
                dependency.type_name
            )),
        }
    }
    if meta.atomic && !joins_store {
        problems.push(
            "`atomic` needs a `&mut PgTransaction<'static>` parameter and the store of \
             `Builder::use_postgres`, which `--store` must not replace"
                .to_owned(),
        );
    }
    if meta.atomic && meta.task.is_some() {
        problems.push(
            "a task records its id before its fn commits, so it cannot be `atomic`".to_owned(),
        );
    }
    problems
}

fn validate_approval(procedure: &Procedure) -> Option<String> {
    let meta = procedure.meta();
    let message = if meta.confirm.is_some() {
        "`confirm` and an `&Approval` parameter would each ask the user; remove one"
    } else {
        meta.task.map(
            |_| "a task cannot pause for `&Approval`; use `confirm`, which precedes the task",
        )?
    };
    procedure.takes::<Approval>().then(|| message.to_owned())
}

fn validate_access(procedure: &Procedure, available: &AvailableDependencies) -> Option<String> {
    let meta = procedure.meta();
    let is_valid_scope = |scope: &str| !scope.is_empty() && is_scope_text(scope);
    if let Some(scope) = meta.scopes.iter().find(|scope| !is_valid_scope(scope)) {
        return Some(format!(
            "the scope {scope:?} must be printable ASCII without spaces, quotes or backslashes"
        ));
    }
    let is_exposed = meta.expose.as_ref().is_none_or(|surfaces| !surfaces.is_empty());
    (procedure.needs_user() && is_exposed && !available.authenticates).then(|| {
        "`scopes` or a `&User` parameter requires a user, but the server has no authenticator; \
         add `.authenticate(..)`, `--tokens-file` or `--jwt-issuer`"
            .to_owned()
    })
}

fn validate_examples(procedure: &Procedure) -> impl Iterator<Item = String> {
    procedure.meta().examples.iter().filter_map(|example| {
        match procedure.validate_and_decode(example, None, RepairPolicy::default()) {
            Ok((_, accepted)) if accepted == *example => None,
            // Models copy examples, so an example must be valid without repair.
            Ok((_, repaired)) => Some(format!(
                "the example {example} does not match the input schema; write {repaired}"
            )),
            Err(error) => Some(format!(
                "the example {example} does not match the input schema: {}",
                error.message()
            )),
        }
    })
}

fn validate_return_type(procedure: &Procedure) -> Option<String> {
    let return_type = procedure.return_type();
    let inner = return_type.type_name.trim_start_matches("core::option::Option<");
    if inner.starts_with("core::result::Result<") {
        return Some(
            "the return type has a nested `Result`, whose `Err` would be sent as a success; flatten it"
                .to_owned(),
        );
    }
    let is_prompt_type =
        return_type.is_text() || return_type.is_content() || return_type.is_messages();
    (procedure.meta().kind == Kind::Prompt && !is_prompt_type).then(|| {
        "a prompt must return `String`, `Content`, `Message`, `Vec<Content>` or `Vec<Message>`"
            .to_owned()
    })
}

/// Checks `confirm`, `task`, the completers and the URI template against the kind and input schema.
fn validate_arguments(procedure: &Procedure) -> Vec<String> {
    let meta = procedure.meta();
    if meta.kind == Kind::Tool && !procedure.may_need_confirmation() {
        return Vec::new();
    }
    let schema = Value::from(procedure.input().to_portable());
    let has_argument = |name: &str| schema["properties"].get(name).is_some();
    let mut problems = Vec::new();
    if procedure.may_need_confirmation() && has_argument(TOKEN_ARGUMENT) {
        problems.push(format!(
            "`confirm` reserves the argument name `{TOKEN_ARGUMENT}`; rename the parameter"
        ));
    }
    if meta.kind != Kind::Tool && (procedure.may_need_confirmation() || meta.task.is_some()) {
        problems.push("only a tool can have `confirm` or `task`, or take `&Approval`".to_owned());
    }
    for (name, _) in procedure.completers().iter().filter(|(name, _)| !has_argument(name)) {
        problems.push(format!("a completer is registered for unknown argument `{name}`"));
    }
    let Kind::Resource(uri) = &meta.kind else { return problems };
    match Template::parse(uri) {
        Err(problem) => problems.push(problem),
        Ok(template) => {
            for name in template.variables().filter(|name| !has_argument(name)) {
                problems.push(format!(
                    "URI variable `{{{name}}}` has no parameter; add a parameter `{name}`"
                ));
            }
            let required =
                schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            for name in
                required.filter(|name| !template.variables().any(|variable| variable == *name))
            {
                problems.push(format!(
                    "required parameter `{name}` has no URI variable; add `{{{name}}}` to `uri`"
                ));
            }
        }
    }
    problems
}
