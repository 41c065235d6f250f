use omni_mcp::procedure;

#[procedure]
async fn create(_sku: &str) {}

fn main() {}
