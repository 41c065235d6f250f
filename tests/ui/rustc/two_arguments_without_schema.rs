use omni_mcp::procedure;

struct Sku;
struct Db;

#[procedure]
async fn create(_sku: Sku, _db: Db) {}

fn main() {}
