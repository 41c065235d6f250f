use omni_mcp::procedure;

struct Sku;

#[procedure]
async fn next() -> Sku {
    Sku
}

fn main() {}
