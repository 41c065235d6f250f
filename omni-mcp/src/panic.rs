//! Turns a panic in the application's code into an internal error.

use std::{any::Any, panic::AssertUnwindSafe};

use futures_util::FutureExt;

use crate::error::{Error, Result};

pub(crate) fn catch_panic<T>(
    future: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    AssertUnwindSafe(future)
        .catch_unwind()
        .map(|result| result.unwrap_or_else(|payload| Err(build_panic_error(&*payload))))
}

/// `None` if `hook` panics.
pub(crate) fn catch_sync_panic<T>(hook: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(AssertUnwindSafe(hook)).ok()
}

fn build_panic_error(payload: &(dyn Any + Send)) -> Error {
    let message = payload.downcast_ref::<String>().map(String::as_str);
    let message = message.or(payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", message.unwrap_or("(no message)")).into()
}
