use omni_mcp::procedure;

#[procedure]
async fn create((_x, _y): (u32, u32)) {}

fn main() {}
