use omni_mcp::procedure;

#[procedure]
struct Order;

fn main() {}
