use omni_mcp::prompt;

struct Db;

#[prompt]
async fn create(#[complete(suggest)] _db: &Db) {}

fn main() {}
