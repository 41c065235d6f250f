use omni_mcp::procedure;

#[procedure(name = "order.create_a_new_order_for_the_customer_who_is_signed_in_right_now")]
async fn create() {}

fn main() {}
