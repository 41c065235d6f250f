use omni_mcp::procedure;

struct Db;

#[procedure]
async fn create(_db: Option<&Db>) {}

fn main() {}
