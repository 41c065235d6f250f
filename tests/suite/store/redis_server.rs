//! A dedicated `redis-server` process for one test.

use std::{
    fs,
    process::{Child, Command},
    thread::sleep,
    time::Duration,
};

use omni_mcp::store::RedisStore;
use tempfile::TempDir;

pub const PASSWORD: &str = "correct-horse-battery";

pub struct Redis {
    process: Child,
    pub port: u32,
    directory: TempDir,
    arguments: Vec<String>,
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// `arguments` override the durable defaults.
    pub fn start_with(arguments: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let (process, port) = std::iter::repeat_with(omni_mcp_tests::choose_port)
            .take(20)
            .find_map(|port| Some((spawn_server(port, &directory, &arguments)?, port)))
            .expect("redis-server starts on some port");
        Self { process, port, directory, arguments }
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    pub fn store(&self) -> RedisStore {
        RedisStore::open(&self.url()).unwrap()
    }

    /// Runs `command` with `redis-cli`, and returns the output lines.
    pub fn run_command(&self, command: &[&str]) -> Vec<String> {
        let output = Command::new("redis-cli")
            .env("REDISCLI_AUTH", PASSWORD)
            .args(["-e", "-h", "127.0.0.1", "-p", &self.port.to_string()])
            .args(command)
            .output()
            .unwrap();
        assert!(output.status.success(), "{command:?}: {output:?}");
        let response = String::from_utf8(output.stdout).unwrap();
        response.lines().filter(|line| !line.is_empty()).map(String::from).collect()
    }

    pub fn keys(&self) -> Vec<String> {
        let mut keys = self.run_command(&["KEYS", "*"]);
        keys.sort();
        keys
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Restarts the server after [`kill`](Self::kill). Keys persist, and cached scripts are lost.
    pub fn restart_server(&mut self) {
        self.process = spawn_server(self.port, &self.directory, &self.arguments)
            .expect("the port is still free");
    }

    pub fn suspend_server(&self) {
        self.send_signal("-STOP");
    }

    pub fn resume_server(&self) {
        self.send_signal("-CONT");
    }

    fn send_signal(&self, signal: &str) {
        let pid = self.process.id().to_string();
        assert!(Command::new("kill").args([signal, &pid]).status().unwrap().success());
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Returns `None` if the process exits, for example because `port` is in use.
fn spawn_server(port: u32, directory: &TempDir, arguments: &[String]) -> Option<Child> {
    let log = directory.path().join("log");
    let mut process = Command::new("redis-server")
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--requirepass", PASSWORD])
        .args(["--save", "", "--appendonly", "yes", "--appendfsync", "always"])
        .args(["--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0"])
        .args(["--cluster-port", &omni_mcp_tests::choose_port().to_string()])
        .args(arguments)
        .current_dir(directory)
        .stdout(fs::File::create(&log).unwrap())
        .spawn()
        .expect("redis-server is installed");
    while process.try_wait().unwrap().is_none() {
        if fs::read_to_string(&log).unwrap().contains("Ready to accept connections") {
            return Some(process);
        }
        sleep(Duration::from_millis(10));
    }
    None
}
