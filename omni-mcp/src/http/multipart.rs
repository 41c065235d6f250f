//! Turns a `multipart/form-data` body into JSON arguments.

use std::{collections::BTreeMap, convert::Infallible};

use axum::{
    body::Body,
    http::{HeaderMap, header::CONTENT_TYPE},
};
use serde_json::{Value, json};

use super::{body::read_with_limits, host::check_form_origin};
use crate::{
    catalog::CatalogEntry,
    error::{Error, Result},
    procedure::File,
    server::Server,
};

pub(super) const MEDIA_TYPE: &str = "multipart/form-data";
const MAX_PARTS: usize = 1000;

/// The schema of the body, if an argument of `tool` is a file or a list of files.
pub(super) fn build_form_schema(tool: &CatalogEntry) -> Option<Value> {
    let mut schema = tool.add_token_argument(tool.input().to_portable());
    let mut has_file = false;
    for property in schema.get_mut("properties")?.as_object_mut()?.values_mut() {
        let value = if property.get("items").is_some() { &mut property["items"] } else { property };
        if File::matches_schema(value) {
            *value = json!({ "type": "string", "format": "binary", "contentMediaType": "application/octet-stream" });
            has_file = true;
        }
    }
    has_file.then_some(schema)
}

/// A part with a file name becomes a [`File`]. Any other is a string, which repair converts to its
/// parameter's type. A repeated name becomes a list. `schema` is from [`build_form_schema`].
pub(super) async fn read_arguments(
    server: &Server,
    schema: Value,
    headers: &HeaderMap,
    body: Body,
) -> Result<String> {
    check_form_origin(server, headers)?;
    let body = read_with_limits(server, body).await?;
    let content_type =
        headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let build_error = |cause: multer::Error| {
        Error::invalid_input(format!("The multipart body is invalid: {cause}."))
    };
    let boundary = multer::parse_boundary(content_type).map_err(build_error)?;
    let mut multipart =
        multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut values_by_name = BTreeMap::<_, Vec<Value>>::new();
    while let Some(part) = multipart.next_field().await.map_err(build_error)? {
        if part.index() == MAX_PARTS {
            return Err(Error::new(
                "too_large",
                format!("The body is over the limit of {MAX_PARTS} parts."),
            ));
        }
        let name = part
            .name()
            .ok_or_else(|| Error::invalid_input("A multipart part has no name."))?
            .to_owned();
        let (file_name, media_type) =
            (part.file_name().map(str::to_owned), part.content_type().map(ToString::to_string));
        let bytes = part.bytes().await.map_err(build_error)?;
        let value = match file_name {
            // A browser sends this for a file input that was left empty.
            Some(file_name) if file_name.is_empty() && bytes.is_empty() => continue,
            // RFC 7578, 4.2: a directory in the name must not be used.
            Some(path) => {
                let file_name = path.rsplit(['/', '\\']).next().unwrap_or_default();
                json!(File::new(file_name, media_type.unwrap_or_default(), bytes))
            }
            None => String::from_utf8(bytes.into())
                .map_err(|cause| {
                    Error::invalid_input(format!("The part {name:?} is not UTF-8: {cause}."))
                })?
                .into(),
        };
        values_by_name.entry(name).or_default().push(value);
    }
    let arguments = values_by_name.into_iter().map(|(name, mut values)| {
        let is_json_list = values[0].as_str().is_some_and(|text| {
            text.starts_with('[')
                && serde_json::from_str::<Vec<serde::de::IgnoredAny>>(text).is_ok()
        });
        let is_list =
            values.len() > 1 || (schema["properties"][&name]["type"] == "array" && !is_json_list);
        (name, if is_list { values.into() } else { values.remove(0) })
    });
    Ok(arguments.collect::<Value>().to_string())
}
