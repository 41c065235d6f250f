use omni_mcp::procedure;

#[procedure]
unsafe fn create() {}

fn main() {}
