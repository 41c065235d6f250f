use omni_mcp::procedure;

struct Db;

#[procedure]
async fn create<'a>(_db: &'a Db) {}

fn main() {}
