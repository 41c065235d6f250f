use omni_mcp::prompt;

#[prompt(confirm)]
async fn create() {}

fn main() {}
