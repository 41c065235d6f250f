use omni_mcp::procedure;

#[procedure(scopes = "orders:write")]
async fn create() {}

fn main() {}
