//! The input is a template, a newline and a URI. No extracted variable may allow path traversal.
#![no_main]

#[path = "../../../omni-mcp/src/catalog/template.rs"]
#[allow(dead_code)]
mod template;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path},
};

use template::Template;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((text, uri)) = input.split_once('\n') else { return };
    let Ok(template) = Template::parse(text) else { return };
    let Some(arguments) = template.extract_arguments(uri) else { return };
    let arguments: BTreeMap<String, String> = serde_json::from_str(&arguments).unwrap();
    let (variables, has_query) =
        (template.variables().collect::<BTreeSet<_>>(), text.contains("{?"));
    assert!(arguments.keys().all(|name| variables.contains(name.as_str())));
    assert!(has_query || arguments.len() == variables.len());
    for value in arguments.values() {
        assert!(has_query || !value.is_empty());
        assert!(Path::new(value).components().all(|part| part != Component::ParentDir));
        assert!(
            Path::new(value).is_relative() || text.to_ascii_lowercase().starts_with("file://{+")
        );
    }
});
