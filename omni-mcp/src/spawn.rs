use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;

/// `tokio::spawn` with the type of `future` erased. It compiles about 180 functions for each type.
pub(crate) fn spawn_task(future: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    tokio::spawn(Box::pin(future) as BoxFuture<'static, ()>)
}
