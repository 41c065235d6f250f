//! tower-mcp at its fastest: one thread, no validation, no notifications, compact JSON.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use tower_mcp::{CallToolResult, HttpTransport, McpRouter, StdioTransport, Tool, ToolBuilder};

fn tool<I, O>(name: &str, about: &str, body: fn(I) -> O) -> Tool
where
    I: DeserializeOwned + JsonSchema + Send + Sync + 'static,
    O: Serialize + JsonSchema + 'static,
{
    let handler = move |input| async move {
        let output = body(input);
        // `CallToolResult::json` would indent the text.
        let mut result = CallToolResult::text(serde_json::to_string(&output)?);
        result.structured_content = Some(serde_json::to_value(output)?);
        Ok(result)
    };
    ToolBuilder::new(name).description(about).output_schema_for::<O>().handler(handler).build()
}

macro_rules! define {
    ($($name:ident($input:path { $($_fields:tt)* }) -> $output:ty = $body:ident, $_danger:tt, $about:tt;)*) => {
        fn router() -> McpRouter {
            McpRouter::new()$(.tool(tool::<$input, $output>(stringify!($name), $about, shop::$body)))*
        }
    };
}
shop::tools!(define);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if let Some(address) = shop::http::address() {
        let transport = HttpTransport::new(router()).stamp_server_info(false);
        shop::http::serve(&address, transport.into_router_at("/mcp")).await?;
    } else {
        StdioTransport::without_server_notifications(router()).run().await?;
    }
    Ok(())
}
