//! The ways in which valid arguments fail to reach the fn, and their errors.

use crate::{
    error::Error,
    schema::{document::PathSegment, model::Model, validation_error},
};

pub(super) struct Finding<'a> {
    /// The path of the value, or of the object that has the key.
    pub path: Vec<PathSegment<'a>>,
    pub problem: Problem<'a>,
}

pub(super) enum Problem<'a> {
    /// The key is dropped because `missing_key` is absent.
    Incomplete {
        key: &'a str,
        missing_key: &'static str,
    },
    /// The key is dropped because a hand-written `Deserialize` rejected it or a related value.
    Rejected {
        key: &'a str,
        reason: Box<str>,
    },
    /// The key is dropped because the type that serde selects lacks it.
    Ignored(&'a str),
    /// The key is another spelling of an earlier key.
    EquivalentKey(&'a str),
    /// serde would read the list as a struct.
    ListAsStruct,
    /// serde would select an earlier variant, whose limits the value violates.
    LimitBypassed,
    /// serde would select a float, although a later variant holds the integer exactly.
    Rounded,
    TooCostly,
}

impl Finding<'_> {
    pub fn into_error(mut self, model: &Model) -> Error {
        let (key, message) = match self.problem {
            Problem::TooCostly => return validation_error::from_excessive_cost(),
            Problem::Incomplete { key, missing_key } => {
                (Some(missing_key), format!("missing; it is required when {key:?} is given"))
            }
            Problem::Rejected { key, reason } => {
                let reason = validation_error::format_reason(model, &reason);
                (Some(key), format!("this or a related value was refused{reason}"))
            }
            Problem::Ignored(key) => (
                Some(key),
                "would be ignored, as the object matches a form without this key".into(),
            ),
            Problem::EquivalentKey(key) => (Some(key), "the key is given more than once".into()),
            Problem::LimitBypassed => {
                (None, "would be read as an earlier form, whose limits it exceeds".into())
            }
            Problem::Rounded => (None, "would be read as a float, and rounded".into()),
            Problem::ListAsStruct => {
                (None, "could mean a list, or the fields of an object in order".into())
            }
        };
        self.path.extend(key.map(PathSegment::Key));
        validation_error::from_unread_value(model, &self.path, message)
    }
}
