use omni_mcp::procedure;

#[procedure(danger = write)]
async fn create() {}

fn main() {}
