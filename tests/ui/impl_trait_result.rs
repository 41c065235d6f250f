use omni_mcp::procedure;

#[procedure]
async fn name() -> impl ToString {
    1
}

fn main() {}
