use omni_mcp::prompt;

#[prompt]
async fn create(#[complete] _sku: String) {}

fn main() {}
