use omni_mcp::data;

#[data(inputs)]
struct Order;

fn main() {}
