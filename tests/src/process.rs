use std::{
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    task::JoinHandle,
};

/// Upper bound for every wait. It allows for a loaded machine, so a timeout indicates a hang.
pub(crate) const TEST_TIMEOUT: Duration = Duration::from_mins(1);

const STATE_DIRECTORY_PREFIX: &str = "omni-mcp-test-state-";

/// Builds a command for `binary` without the `OMNI_*` variables of the test process, without a
/// browser, and with a state directory of its own. `XDG_STATE_HOME` sets that on every OS.
pub fn build_command(binary: &str) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("OMNI_"))
    {
        command.env_remove(name);
    }
    // Only the name is kept: most commands store nothing, and so leave nothing behind.
    let state_directory = tempfile::TempDir::with_prefix(STATE_DIRECTORY_PREFIX).unwrap();
    command.env("XDG_STATE_HOME", state_directory.path()).env("BROWSER", "false");
    command.env("RUST_BACKTRACE", "0").kill_on_drop(true);
    command
}

/// Polls `check` until it returns `Some`. Panics with `description` after `TEST_TIMEOUT`.
pub async fn wait_until<T>(description: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            if let Some(value) = check().await {
                return value;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(TEST_TIMEOUT, poll)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting for {description}"))
}

/// A child process with captured stderr. It is killed on drop.
pub struct Process {
    /// The process handle, with its id and pipes.
    pub child: Child,
    log: Arc<Mutex<String>>,
    reader: Option<JoinHandle<()>>,
    /// The directory that [`build_command`] chose, which is deleted on drop.
    state_directory: Option<PathBuf>,
}

impl Process {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let log = Arc::new(Mutex::new(String::new()));
        let shared_buffer = log.clone();
        let reader = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                shared_buffer.lock().unwrap().extend([&line, "\n"]);
            }
        });
        let state_directory = (command.as_std().get_envs())
            .find_map(|(name, value)| value.filter(|_| name == "XDG_STATE_HOME"))
            .filter(|directory| directory.to_string_lossy().contains(STATE_DIRECTORY_PREFIX))
            .map(PathBuf::from);
        Self { child, log, reader: Some(reader), state_directory }
    }

    /// The stderr output captured so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits for a line of stderr that contains `text`, and returns it.
    pub async fn wait_for_log_line(&self, text: &str) -> String {
        wait_until(text, async || {
            let has_ended = self.reader.as_ref().is_none_or(JoinHandle::is_finished);
            let log = self.log();
            let line = log.lines().find(|line| line.contains(text)).map(str::to_owned);
            assert!(
                line.is_some() || !has_ended,
                "the process exited without logging {text:?}:\n{log}"
            );
            line
        })
        .await
    }

    /// Sends a signal, such as `TERM`.
    pub async fn send_signal(&self, name: &str) {
        let id = self.child.id().unwrap().to_string();
        assert!(
            Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, name, &id])
                .status()
                .await
                .unwrap()
                .success()
        );
    }

    /// Waits until the process exits and its stderr is read to EOF.
    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        let status = tokio::time::timeout(TEST_TIMEOUT, self.child.wait())
            .await
            .expect("the process did not exit within TEST_TIMEOUT")
            .unwrap();
        if let Some(reader) = self.reader.take() {
            reader.await.unwrap();
        }
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.start_kill();
        if let Some(directory) = &self.state_directory {
            _ = std::fs::remove_dir_all(directory);
        }
        if std::thread::panicking() {
            eprintln!("--- the server's stderr ---\n{}", self.log());
        }
    }
}

/// A port that is probably free. It is below the ephemeral range, so that the OS does not assign it
/// while its server restarts.
pub fn choose_port() -> u32 {
    static CHOSEN_COUNT: AtomicU32 = AtomicU32::new(0);
    20_000 + (std::process::id() * 128 + CHOSEN_COUNT.fetch_add(1, Ordering::Relaxed)) % 9999
}
