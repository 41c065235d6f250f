//! Under load, a worker thread handles all ready requests before it writes their responses.
//!
//! A socket write runs so much kernel code that it evicts the pipeline from the CPU's caches.
//! Alternating between the two costs a small request about a third more CPU.

use std::{
    cell::Cell,
    future::poll_fn,
    net::SocketAddr,
    task::Poll,
    time::{Duration, Instant},
};

/// Responses that are further apart mean that the thread is idle, or that its requests are too
/// slow to gain from batching.
const MAX_RESPONSE_INTERVAL: Duration = Duration::from_micros(100);

/// Larger responses would evict each other from the caches.
const MAX_BODY_BYTES: u64 = 4096;

thread_local! {
    static LATEST_RESPONSE: Cell<Option<(SocketAddr, Instant)>> = const { Cell::new(None) };
}

/// Lets the other ready connections run before a response of `body_bytes` is written to `peer`.
pub(super) async fn yield_if_busy(peer: SocketAddr, body_bytes: u64) {
    if body_bytes > MAX_BODY_BYTES {
        return;
    }
    let now = Instant::now();
    let mut is_busy =
        LATEST_RESPONSE.replace(Some((peer, now))).is_some_and(|(latest_peer, time)| {
            latest_peer != peer && now - time < MAX_RESPONSE_INTERVAL
        });
    // With `yield_now`, no other thread could take this task over if the next one blocked.
    poll_fn(|cx| {
        if !std::mem::take(&mut is_busy) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
