use omni_mcp::procedure;

struct Sku;

#[procedure]
async fn create(_sku: Sku, _qty: u32) {}

fn main() {}
