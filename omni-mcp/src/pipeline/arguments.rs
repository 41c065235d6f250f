//! Reads arguments as they were written. A `serde_json::Value` would round a long number, and
//! a confirmation of one amount would then match another.

use crate::{
    digest::hash_text,
    schema::{Document, Json},
};

/// Removes the argument `name` if it is there. The inner value is `None` unless it is a string.
#[expect(clippy::option_option, reason = "absent and not a string are different results")]
pub(super) fn take_string(arguments: &mut String, name: &str) -> Option<Option<String>> {
    let document = Document::parse(arguments.as_str()).ok()?;
    let taken = document.root().get(name)?.as_str().map(str::to_owned);
    let others = document.root().members().filter(|(key, _)| key.as_str() != Some(name));
    let others: Vec<_> = others.map(|(key, value)| [key.text(), value.text()].join(":")).collect();
    *arguments = format!("{{{}}}", others.join(","));
    Some(taken)
}

/// Equal for arguments that differ only in key order, spacing or the spelling of a value.
pub(super) fn compute_digest(arguments: &str) -> String {
    let mut canonical = String::with_capacity(arguments.len());
    write_canonical(parse_validated(arguments).root(), &mut canonical);
    hash_text(&canonical)
}

pub(super) fn parse_validated(arguments: &str) -> Document<&str> {
    Document::parse(arguments).expect("validation has parsed them")
}

fn write_canonical(json: Json, out: &mut String) {
    let text = json.text();
    if let Some(string) = json.as_str() {
        out.push_str(&serde_json::to_string(string).expect("a string serializes"));
    } else if text.starts_with(['{', '[']) {
        let mut members: Vec<_> = json.members().collect();
        members.sort_by_key(|(key, _)| key.as_str());
        let entries = json.items().map(|item| (None, item));
        let entries = entries.chain(members.into_iter().map(|(key, value)| (Some(key), value)));
        out.push_str(&text[..1]);
        for (index, (key, value)) in entries.enumerate() {
            if index > 0 {
                out.push(',');
            }
            if let Some(key) = key {
                write_canonical(key, out);
                out.push(':');
            }
            write_canonical(value, out);
        }
        out.push_str(&text[text.len() - 1..]);
    } else if let Some(float) = text.parse::<f64>().ok().filter(|_| text.contains(['.', 'e', 'E']))
    {
        // `Debug` is the shortest exact form. Clients differ on whether 5.0 keeps its point.
        out.push_str(format!("{float:?}").trim_end_matches(".0"));
    } else {
        out.push_str(text);
    }
}
