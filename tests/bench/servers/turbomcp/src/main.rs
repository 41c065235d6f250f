//! turbomcp at its fastest: one thread, its SIMD codec, non-blocking pipes.

use tokio::{io::BufReader, net::unix::pipe::OpenOptions};
use turbomcp::{DefaultCodec, LegacySessionAdapter, http::HttpConfig, prelude::*};
use turbomcp_transport_stdio::LineTransport;

#[derive(Clone)]
struct Shop;

macro_rules! define {
    ($($name:ident($input:path { $($field:ident: $kind:ty),* }) -> $output:ty = $body:ident, $_danger:tt, $about:tt;)*) => {
        #[server(name = "shop", version = "1.0.0")]
        impl Shop {$(
            #[tool(description = $about)]
            async fn $name(&self, $($field: $kind),*) -> Json<$output> {
                type Input = $input;
                Json(shop::$body(Input { $($field),* }))
            }
        )*}
    };
}
shop::tools!(define);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let service = Shop.into_server().build();
    if let Some(address) = shop::http::address() {
        shop::http::serve(&address, turbomcp::http::router(service, HttpConfig::new())).await?;
    } else {
        let input = BufReader::new(OpenOptions::new().open_receiver("/proc/self/fd/0")?);
        let output = OpenOptions::new().open_sender("/proc/self/fd/1")?;
        let transport = LineTransport::new(input, output, DefaultCodec::default());
        turbomcp::serve(transport, LegacySessionAdapter::new(service)).await?;
    }
    Ok(())
}
