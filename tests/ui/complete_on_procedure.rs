use omni_mcp::procedure;

#[procedure]
async fn create(#[complete(suggest)] _sku: String) {}

fn main() {}
