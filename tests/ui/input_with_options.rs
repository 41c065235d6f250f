use omni_mcp::{data, procedure};

#[data]
struct Order {
    id: u32,
}

#[procedure]
async fn create(#[input(flatten)] _order: Order) {}

fn main() {}
