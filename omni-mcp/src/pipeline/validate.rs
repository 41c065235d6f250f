//! The validate stage.

use std::borrow::Cow;

use super::CallRequest;
use crate::{auth::Surface, error::Result, procedure::Prepared, schema::RepairPolicy};

/// Binds the arguments to the fn. Later stages see them as repaired.
pub(super) fn decode_arguments(request: &mut CallRequest) -> Result<Prepared> {
    if matches!(request.arguments.trim(), "" | "null") {
        "{}".clone_into(&mut request.arguments);
    }
    let (prepared, decoded_text) = repair_and_decode(request)?;
    if let Cow::Owned(repaired) = decoded_text {
        request.arguments = repaired;
    }
    Ok(prepared)
}

pub(super) fn repair_and_decode(request: &CallRequest) -> Result<(Prepared, Cow<'_, str>)> {
    let CallRequest { procedure, arguments, validation, .. } = request;
    let is_from_model = request.caller.info.surface() == Surface::Mcp && request.parent.is_none();
    let policy = RepairPolicy {
        drops_client_keys: is_from_model,
        treats_empty_string_as_absent: is_from_model && procedure.is_read(),
    };
    procedure.validate_and_decode(arguments, *validation, policy)
}
