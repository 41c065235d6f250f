use omni_mcp::procedure;

struct Db(String);

#[procedure]
async fn name(db: &Db) -> Option<&str> {
    Some(&db.0)
}

fn main() {}
