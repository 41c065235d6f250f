use omni_mcp::procedure;

#[procedure]
async fn größe() {}

fn main() {}
