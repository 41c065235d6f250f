use omni_mcp::{data, prompt};

#[data]
struct Order {
    id: u32,
}

#[prompt]
async fn create(#[input] #[complete(suggest)] _order: Order) {}

fn main() {}
