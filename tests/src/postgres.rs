//! A dedicated PostgreSQL server for one test.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command},
    thread::sleep,
    time::Duration,
};

use omni_mcp::store::PostgresStore;
use sqlx::PgPool;
use tempfile::TempDir;

/// The password of the user `shop`.
pub const PASSWORD: &str = "correct-horse-battery";

/// A server on a loopback port, which stops when it is dropped.
pub struct Postgres {
    process: Child,
    port: u32,
    directory: TempDir,
    settings: Vec<String>,
}

impl Postgres {
    /// Each of `settings` is `name=value`.
    pub fn start(settings: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("password"), PASSWORD).unwrap();
        let output = build_program_command("initdb", directory.path())
            .args(["--username=shop", "--pwfile=password", "--auth=password"])
            .args(["--no-sync", "--no-locale", "--encoding=UTF8"])
            .output()
            .expect("PostgreSQL is installed");
        assert!(output.status.success(), "{output:?}");
        let settings: Vec<_> = settings.iter().map(|setting| format!("--{setting}")).collect();
        let (process, port) = std::iter::repeat_with(super::choose_port)
            .take(20)
            .find_map(|port| Some((spawn_server(port, directory.path(), &settings)?, port)))
            .expect("PostgreSQL starts on some port");
        Self { process, port, directory, settings }
    }

    /// The connection URL, with the password.
    pub fn url(&self) -> String {
        format!("postgres://shop:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// A pool that connects on first use.
    pub fn create_pool(&self) -> PgPool {
        PgPool::connect_lazy(&self.url()).unwrap()
    }

    /// A store with a pool of its own.
    pub fn create_store(&self) -> PostgresStore {
        PostgresStore::new(self.create_pool())
    }

    /// Stops the server without flushing its buffers.
    pub fn crash_server(&mut self) {
        if self.process.try_wait().unwrap().is_none() {
            Command::new("kill").args(["-QUIT", &self.process.id().to_string()]).status().unwrap();
            self.process.wait().unwrap();
        }
    }

    /// Starts the server again, on the same port and data.
    pub fn restart_server(&mut self) {
        self.process = spawn_server(self.port, self.directory.path(), &self.settings)
            .expect("the port is still free");
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash_server();
    }
}

/// Returns `None` if the process exits, for example because `port` is in use.
fn spawn_server(port: u32, directory: &Path, settings: &[String]) -> Option<Child> {
    let log = directory.join("log");
    let mut process = build_program_command("postgres", directory)
        .args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "--shared_buffers=16MB"])
        .args(settings)
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    while process.try_wait().unwrap().is_none() {
        if fs::read_to_string(&log).unwrap().contains("ready to accept connections") {
            return Some(process);
        }
        sleep(Duration::from_millis(10));
    }
    None
}

fn build_program_command(name: &str, directory: &Path) -> Command {
    // Debian keeps the server's programs out of `PATH`.
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let program = versions.map(|version| version.unwrap().path().join("bin").join(name)).max();
    let mut command = Command::new(program.unwrap_or_else(|| PathBuf::from(name)));
    command.current_dir(directory).env("PGDATA", directory.join("data"));
    // PostgreSQL refuses to run as root.
    #[cfg(unix)]
    {
        use std::os::unix::{fs::MetadataExt, process::CommandExt};
        const NOBODY: u32 = 65534;
        if fs::metadata(directory.join("password")).unwrap().uid() == 0 {
            std::os::unix::fs::chown(directory, Some(NOBODY), Some(NOBODY)).unwrap();
            command.uid(NOBODY).gid(NOBODY);
        }
    }
    command
}
