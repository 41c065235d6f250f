//! The supervisor's side of a worker process.
//!
//! A worker writes one line, its start-up report, and waits for an empty line. On stdio, MCP
//! follows on the same pipes. It shuts down when its stdin closes.

use std::{
    ffi::OsString,
    io,
    path::Path,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, Command},
    sync::{mpsc, watch},
};
use tokio_util::sync::CancellationToken;

use crate::{error::Result, spawn::spawn_task};

/// The worker for new requests, if one is running.
pub(super) type ActiveWorker = watch::Receiver<Option<Arc<Worker>>>;

/// A running server. Dropping it shuts the server down, so each request in flight holds an `Arc`.
pub(super) struct Worker {
    /// Counts up from 1 over all workers.
    pub generation: u64,
    #[cfg_attr(
        not(feature = "http"),
        expect(dead_code, reason = "it describes the HTTP listener")
    )]
    pub report: StartupReport,
    pub exit_token: CancellationToken,
    /// Unbounded, because a worker stops reading while its output is unread.
    input: mpsc::UnboundedSender<Vec<u8>>,
}

/// What the HTTP proxy needs to know of a worker.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct StartupReport {
    /// The loopback port.
    pub port: u16,
    pub mcp_path: String,
    pub max_request_bytes: usize,
}

pub(super) struct WorkerOutput {
    pub generation: u64,
    /// `None` after the last line.
    pub line: Option<Vec<u8>>,
}

pub(super) struct Launcher {
    arguments: Vec<OsString>,
    /// The file whose text the consoles of all workers show.
    errors_path: TempPath,
    last_generation: AtomicU64,
    output: mpsc::Sender<WorkerOutput>,
    shutdown_token: CancellationToken,
}

impl Worker {
    /// A line for a worker that has exited is lost. The end of its output reports that.
    pub fn send_line(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        _ = self.input.send(line);
    }
}

impl Launcher {
    pub fn new(
        mut arguments: Vec<OsString>,
        output: mpsc::Sender<WorkerOutput>,
        shutdown_token: CancellationToken,
    ) -> io::Result<Self> {
        let errors_path = NamedTempFile::with_prefix("omni-mcp-dev-")?.into_temp_path();
        arguments.extend(["--dev-worker".into(), errors_path.as_os_str().to_owned()]);
        Ok(Self { arguments, errors_path, last_generation: 0.into(), output, shutdown_token })
    }

    /// Sets the text that the console shows. An empty one hides it.
    pub fn write_errors(&self, errors: &str) {
        if let Err(error) = std::fs::write(&self.errors_path, errors) {
            tracing::warn!(%error, "cannot pass the build errors to the console");
        }
    }

    /// Starts `executable`, and waits for its report. Dropping the future kills the process.
    pub async fn start_worker(&self, executable: &Path) -> Result<Worker> {
        let copy = cfg!(windows).then(|| copy_executable(executable)).transpose()?;
        let mut child = Command::new(copy.as_deref().unwrap_or(executable))
            .args(&self.arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", executable.display()))?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut lines = BufReader::new(stdout).split(b'\n');
        let Some(line) = lines.next_segment().await? else {
            return Err(format!("it ended with {}", child.wait().await?).into());
        };
        let report = match serde_json::from_slice::<Result<StartupReport, String>>(&line)? {
            Ok(report) => report,
            Err(cause) => return Err(child.wait().await.map(|_| cause)?.into()),
        };

        let generation = self.last_generation.fetch_add(1, Ordering::Relaxed) + 1;
        let (input, input_receiver) = mpsc::unbounded_channel();
        let worker = Worker { generation, report, exit_token: CancellationToken::new(), input };
        worker.send_line(Vec::new());
        spawn_task(write_input(input_receiver, stdin, self.shutdown_token.clone()).map(drop));
        let (output, exit_token) = (self.output.clone(), worker.exit_token.clone());
        spawn_task(async move {
            while let Ok(line @ Some(_)) = lines.next_segment().await {
                _ = output.send(WorkerOutput { generation, line }).await;
            }
            if let Ok(status) = child.wait().await
                && !status.success()
            {
                tracing::warn!("a server ended with {status}");
            }
            drop(copy);
            exit_token.cancel();
            _ = output.send(WorkerOutput { generation, line: None }).await;
        });
        Ok(worker)
    }
}

async fn write_input(
    mut input: mpsc::UnboundedReceiver<Vec<u8>>,
    mut stdin: ChildStdin,
    shutdown_token: CancellationToken,
) -> io::Result<()> {
    loop {
        tokio::select! {
            biased;
            line = input.recv() => match line {
                Some(line) => stdin.write_all(&line).await?,
                None => return Ok(()),
            },
            () = shutdown_token.cancelled() => return Ok(()),
        }
    }
}

/// On Windows, Cargo cannot replace an executable that is running.
fn copy_executable(executable: &Path) -> io::Result<TempPath> {
    let copy = NamedTempFile::with_suffix(std::env::consts::EXE_SUFFIX)?.into_temp_path();
    std::fs::copy(executable, &copy).map(|_| copy)
}
