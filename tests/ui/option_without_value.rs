use omni_mcp::procedure;

#[procedure(deprecated)]
async fn create() {}

fn main() {}
