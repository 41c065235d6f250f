use omni_mcp::procedure;

#[procedure(example = "{sku: 1}")]
async fn create() {}

fn main() {}
