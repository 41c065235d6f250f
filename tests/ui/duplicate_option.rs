use omni_mcp::procedure;

#[procedure(danger = "read", danger = "write")]
async fn create() {}

fn main() {}
