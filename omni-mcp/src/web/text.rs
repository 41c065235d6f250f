//! Renders untrusted text and JSON so that a reader sees all of it, in its real order.

use maud::{Html, Output, ToHtml, html};

use crate::{
    invisible::INVISIBLE_CHARACTER,
    schema::{Document, Json},
};

/// No integer type has more digits, so a procedure receives a longer number as a float.
const MAX_INTEGER_LENGTH: usize = 40;

/// Deeper values are shown as JSON text, because indentation would push them off a phone's screen.
const MAX_LIST_DEPTH: usize = 5;

/// Text in which each invisible character is replaced with its highlighted code point.
pub(super) struct VisibleText<'a>(pub &'a str);

impl ToHtml for VisibleText<'_> {
    fn append_html_to(&self, output: &mut Output) {
        output.push_already_escaped("<bdi>");
        let mut offset = 0;
        let matches = INVISIBLE_CHARACTER.find_iter(self.0);
        for invisible in matches.filter(|found| !matches!(found.as_str(), "\t" | "\n")) {
            output.push(&self.0[offset..invisible.start()]);
            for character in invisible.as_str().chars() {
                output.push(html! { mark { (format!("U+{:04X}", u32::from(character))) } });
            }
            offset = invisible.end();
        }
        output.push(&self.0[offset..]);
        output.push_already_escaped("</bdi>");
    }
}

/// Renders the JSON object `arguments` as nested lists, with each number as it is written.
pub(super) fn render_arguments(arguments: &str) -> Html {
    match Document::parse(arguments) {
        Ok(document) if document.root().text() == "{}" => html! { p.muted { "None" } },
        Ok(document) => render_value(document.root(), 0),
        Err(_) => html! { code { (VisibleText(arguments)) } },
    }
}

fn render_value(value: Json, depth: usize) -> Html {
    let text = value.text();
    html! {
        @if let Some(string) = value.as_str() {
            code.string { (VisibleText(string)) }
        } @else if depth >= MAX_LIST_DEPTH && text.starts_with(['{', '[']) {
            code { (VisibleText(text)) }
        } @else if value.members().len() > 0 {
            dl.tree {
                @for (key, member) in value.members() {
                    div {
                        dt { (VisibleText(key.as_str().unwrap_or_default())) }
                        dd { (render_value(member, depth + 1)) }
                    }
                }
            }
        } @else if value.items().len() > 0 {
            ol.tree { @for item in value.items() { li { (render_value(item, depth + 1)) } } }
        } @else {
            code { (text.split_whitespace().collect::<String>()) }
            @if let Some(float) = text.parse::<f64>().ok().filter(|_| text.len() > MAX_INTEGER_LENGTH) {
                " " mark { "≈ " (format!("{float:?}")) }
            }
        }
    }
}
