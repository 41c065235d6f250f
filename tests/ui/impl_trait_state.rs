use omni_mcp::procedure;

#[procedure]
async fn create(_log: &impl Send) {}

fn main() {}
