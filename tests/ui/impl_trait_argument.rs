use omni_mcp::procedure;

#[procedure]
async fn create(_sku: impl Into<String>) {}

fn main() {}
