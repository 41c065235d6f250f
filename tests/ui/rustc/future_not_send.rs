use omni_mcp::procedure;

#[procedure]
async fn count() -> u32 {
    let count = std::rc::Rc::new(1);
    std::future::ready(()).await;
    *count
}

fn main() {}
