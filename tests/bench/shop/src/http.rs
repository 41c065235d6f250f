//! The command line and listener of the servers that are built on axum.

use std::io;

use axum::{Router, serve::ListenerExt};
use tokio::net::TcpListener;

/// The address in `serve --http ADDRESS`. Without one a server speaks on stdio.
pub fn address() -> Option<String> {
    std::env::args().nth(3)
}

pub async fn serve(address: &str, router: Router) -> io::Result<()> {
    let listener = TcpListener::bind(address).await?.tap_io(|stream| _ = stream.set_nodelay(true));
    axum::serve(listener, router).await
}
