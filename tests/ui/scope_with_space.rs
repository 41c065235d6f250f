use omni_mcp::procedure;

#[procedure(scopes = ["orders:read orders:write"])]
async fn create() {}

fn main() {}
