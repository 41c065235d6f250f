use omni_mcp::procedure;

#[procedure]
async fn create(_ids: &[u32]) {}

fn main() {}
