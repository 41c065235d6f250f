use omni_mcp::data;

#[data]
fn create() {}

fn main() {}
