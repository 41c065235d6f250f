use omni_mcp::prelude::*;
use serde_json::Value;

use crate::PIXEL;

/// A text.
#[resource(uri = "test://static-text")]
async fn static_text() -> &'static str {
    "This is the content of the static text resource."
}

/// An image.
#[resource(uri = "test://static-binary", mime_type = "image/png")]
async fn static_binary() -> Vec<u8> {
    PIXEL.to_vec()
}

/// The data of one id.
#[resource(uri = "test://template/{id}/data")]
async fn template(id: String) -> Value {
    json!({ "id": id, "templateTest": true, "data": format!("Data for ID: {id}") })
}

/// A text to subscribe to.
#[resource(uri = "test://watched-resource")]
async fn watched() -> &'static str {
    "Watch this."
}
