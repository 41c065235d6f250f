//! The body of a worker process.

use std::{
    fs::File,
    io::{Read, Write},
    path::PathBuf,
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{self, BoxFuture},
};

use super::worker::StartupReport;
use crate::{
    auth::{AuthInfo, Surface},
    cli::{app::App, format_cause},
    error::Result,
    mcp::stdio::streams,
    panic::catch_panic,
    server::Server,
};

/// A server that is past every check of its start-up.
struct StartedServer {
    server: Server,
    report: StartupReport,
    /// Serves HTTP until the server shuts down.
    serve_http: BoxFuture<'static, Result<()>>,
}

pub(super) async fn run_worker(app: App<'_>, errors_path: PathBuf, is_stdio: bool) -> Result<()> {
    let (stdin, mut stdout) = (streams::get_original_stdin()?, streams::get_original_stdout()?);
    // On a thread of its own, so that the process ends with the supervisor even if `setup` blocks.
    let acknowledgement = tokio::task::spawn_blocking(move || {
        if !read_byte(&stdin) {
            std::process::exit(1);
        }
        stdin
    });
    let started = catch_panic(start_server(app, errors_path, is_stdio)).await;
    let report = started.as_ref().map(|started| &started.report).map_err(format_cause);
    writeln!(stdout, "{}", serde_json::to_string(&report)?)?;
    // The supervisor logs the error.
    let Ok(StartedServer { server, serve_http, .. }) = started else { return Ok(()) };
    let stdin = acknowledgement.await?;

    let serve_client = async {
        let result =
            if is_stdio { server.serve_stdio().await } else { wait_for_stop(&server, stdin).await };
        server.pipeline.shutdown_token().cancel();
        result
    };
    let (result, http_result) = future::join(serve_client, serve_http).await;
    result.and(http_result)
}

async fn start_server(app: App<'_>, errors_path: PathBuf, is_stdio: bool) -> Result<StartedServer> {
    let builder = app.run_setup().await?.enable_dev_mode(errors_path).sticky_sessions();
    let server =
        builder.list_cache_ttl(Duration::ZERO).resource_cache_ttl(Duration::ZERO).build()?;
    if is_stdio {
        server.check_stdio_token(&AuthInfo::from_env(Surface::Mcp)).await?;
    }
    let (report, serve_http) = cfg_select! {
        feature = "http" => bind_listener(&server).await?,
        _ => (StartupReport::default(), future::ok(()).boxed()),
    };
    server.prepare_to_serve().await?;
    Ok(StartedServer { server, report, serve_http })
}

#[cfg(feature = "http")]
async fn bind_listener(server: &Server) -> Result<(StartupReport, BoxFuture<'static, Result<()>>)> {
    use tracing::{Dispatch, instrument::WithSubscriber};

    let listener = tokio::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    server.check_exposure(&[address])?;
    let report = StartupReport {
        port: address.port(),
        mcp_path: server.settings.http.path.clone(),
        max_request_bytes: server.pipeline.limits().max_request_bytes,
    };
    let server = server.clone();
    let serve = async move {
        server.serve_listener(listener, axum::Router::new(), future::pending()).await
    };
    // The accept loop would log URLs with this port, which clients must not use.
    Ok((report, serve.with_subscriber(Dispatch::none()).boxed()))
}

async fn wait_for_stop(server: &Server, stdin: File) -> Result<()> {
    tokio::select! {
        () = server.install_signal_handlers()? => {}
        _ = tokio::task::spawn_blocking(move || read_byte(&stdin)) => {}
    }
    Ok(())
}

/// Returns `false` at the end of the input.
fn read_byte(mut input: &File) -> bool {
    input.read_exact(&mut [0]).is_ok()
}
