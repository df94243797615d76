use std::{
    fs::{self, File},
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::eventually;

/// If this variable is set, the binary may allocate only so many MiB.
pub const MEMORY_CAP: &str = "DRAFTGATE_TEST_MEMORY_MIB";

/// The binary, cut off from the settings and the `dev` of whoever runs the tests.
pub fn draftgate(home: &Path) -> Command {
    let binary = std::env::var_os("DRAFTGATE_BIN").unwrap_or(env!("CARGO_BIN_EXE_draftgate").into());
    let mut command = Command::new(&binary);
    if let Ok(cap) = std::env::var(MEMORY_CAP) {
        // The allocator would otherwise set aside a gigabyte at a time, which counts although it is not used.
        let capped = r#"ulimit -d $(($0 * 1024)) && MIMALLOC_ARENA_RESERVE=32MiB exec "$@""#;
        command = Command::new("/bin/sh");
        command.args(["-c", capped, &cap]).arg(binary);
    }
    let is_kept = |name: &str| ["PATH", "DRAFTGATE_NATS_SERVER", "DRAFTGATE_POSTGRES_BIN"].contains(&name);
    command
        .env_clear()
        .envs(std::env::vars().filter(|(name, _)| is_kept(name)))
        .env("HOME", home)
        .current_dir(home);
    command
}

#[derive(Debug)]
pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub async fn of(mut command: Command, input: &str) -> Self {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let output =
            tokio::task::spawn_blocking(move || command.stdin(stdin).output().unwrap()).await.unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { succeeded: output.status.success(), stdout, stderr }
    }

    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// All output, of a command that must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.succeeded, "{}{}", self.stdout, self.stderr);
        self.stdout + &self.stderr
    }
}

/// A running `serve` or `dev`.
pub struct Process {
    child: Child,
    log: PathBuf,
    pub url: String,
}

impl Process {
    pub fn spawn(mut command: Command, directory: &Path) -> Self {
        let log = directory.join(format!("{}.log", uuid::Uuid::new_v4()));
        let file = File::create(&log).unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { child, log, url: String::new() }
    }

    pub async fn start(command: Command, directory: &Path) -> Self {
        let mut process = Self::spawn(command, directory);
        process.url = eventually("the process listens", async || {
            assert!(process.child.try_wait().unwrap().is_none(), "the process ended at start");
            Some(process.log().split_once("listening on ")?.1.split_once(['\n', '"'])?.0.to_owned())
        })
        .await;
        process
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The most that it has held so far. Only Linux tells.
    pub fn peak_memory_mib(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).ok()?;
        Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()? >> 10)
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        eventually("the process ends", async || self.child.try_wait().unwrap()).await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- log of {}\n{}", self.url, self.log());
        }
    }
}
