//! The confirmation form of MCP elicitation.

use serde_json::{Value, json};

use crate::procedure::{Answer, InputRequest, InputRequests, InputResponses};

/// The key of the confirmation form among a round's input requests, and the name of its one field.
pub(crate) const CONFIRMATION_KEY: &str = "confirm";

pub(super) fn build_form(message: &str) -> InputRequests {
    // Without a default some clients preselect `true`, so that Enter alone would confirm. With
    // this one, a client that submits the defaults unseen confirms nothing either.
    let schema = json!({
        "type": "object",
        "properties": { CONFIRMATION_KEY: { "type": "boolean", "title": "Run it", "default": false } },
        "required": [CONFIRMATION_KEY],
    });
    InputRequests::from([(CONFIRMATION_KEY.to_owned(), InputRequest::build_form(message, schema))])
}

/// Whether the user confirmed; `None` if `responses` has no response to the form.
pub(super) fn parse_response(responses: &InputResponses) -> Option<bool> {
    let is_confirmed = |content: &Value| Some(content[CONFIRMATION_KEY] == true);
    let answer = Answer::parse_response(responses.get(CONFIRMATION_KEY)?, is_confirmed)?;
    Some(answer == Answer::Accepted(true))
}
