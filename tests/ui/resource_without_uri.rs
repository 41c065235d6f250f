use omni_mcp::resource;

#[resource]
async fn readme() {}

fn main() {}
