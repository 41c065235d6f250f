use omni_mcp::procedure;

#[procedure]
async fn create(_user: Option<&omni_mcp::User>) {}

fn main() {}
