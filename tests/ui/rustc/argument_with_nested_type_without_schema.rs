use omni_mcp::procedure;

struct Sku;

#[procedure]
async fn create(_skus: Vec<Sku>) {}

fn main() {}
