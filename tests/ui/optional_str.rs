use omni_mcp::procedure;

#[procedure]
async fn create(_note: Option<&str>) {}

fn main() {}
