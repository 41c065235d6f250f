use omni_mcp::procedure;

struct Sku;

#[procedure]
async fn next() -> omni_mcp::Result<Sku> {
    Ok(Sku)
}

fn main() {}
