use omni_mcp::procedure;

#[procedure]
async fn create<T: Send>(_item: T) {}

fn main() {}
