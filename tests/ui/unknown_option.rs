use omni_mcp::procedure;

#[procedure(dangr = "write")]
async fn create() {}

fn main() {}
