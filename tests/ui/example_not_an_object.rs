use omni_mcp::procedure;

#[procedure(example = "[1]")]
async fn create() {}

fn main() {}
