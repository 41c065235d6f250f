use omni_mcp::procedure;

#[procedure(name = "order.create" confirm)]
async fn create() {}

fn main() {}
