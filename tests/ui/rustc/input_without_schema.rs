use omni_mcp::procedure;

struct Sku;

#[procedure]
async fn create(#[input] _sku: Sku) {}

fn main() {}
