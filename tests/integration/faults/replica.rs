//! One process of a service, restarted as it dies.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{SIGCONT, SIGHUP, SIGSTOP, SIGTERM, Signal, kill},
    unistd::Pid,
};

use crate::support::*;

pub struct Replica {
    pub service: &'static str,
    pub url: String,
    pub is_behind_proxies: bool,
    log: PathBuf,
    /// Shared by the service's replicas, since only one of them may reach a fail point.
    fail_points: PathBuf,
    command: Command,
    child: Child,
    frozen_until: Option<Instant>,
}

impl Replica {
    /// `command` is the binary with its settings, and as yet no arguments.
    pub fn start(
        mut command: Command,
        service: &'static str,
        is_behind_proxies: bool,
        directory: &Path,
    ) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let log = directory.join(format!("{service}-{address}.log"));
        let fail_points = directory.join(format!("{service}-fail-points"));
        fs::create_dir_all(&fail_points).unwrap();
        command
            .args([
                "serve",
                service,
                "--listen",
                &address,
                "--wait-for-servers",
                "60s",
                "--log-level",
                "debug",
            ])
            .env("DRAFTGATE_FAIL_POINTS", &fail_points)
            .envs(std::env::var("MUTANT").map(|name| ("MUTANT", name)))
            .stderr(appending(&log));
        let (url, child) = (format!("http://{address}"), command.spawn().unwrap());
        Self { service, url, is_behind_proxies, log, fail_points, command, child, frozen_until: None }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// A process that has been waited for is left alone, since another may now have its id.
    fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        }
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Stops it in good order, and starts the binary under test with the same settings.
    pub fn upgrade(&mut self, system: &System) {
        self.signal(SIGTERM);
        assert!(self.child.wait().unwrap().success(), "{} did not stop in good order", self.service);
        self.command = as_program(&self.command, system.command(&[]).get_program());
        self.child = self.command.stderr(appending(&self.log)).spawn().unwrap();
    }

    pub fn freeze(&mut self, time: Duration) {
        self.signal(SIGSTOP);
        self.frozen_until = self.frozen_until.max(Some(Instant::now() + time));
    }

    /// Gives `None` if it is frozen already.
    pub fn freeze_anew(&mut self, time: Duration) -> Option<()> {
        (!self.is_frozen()).then(|| self.freeze(time))
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen_until.is_some_and(|until| until > Instant::now())
    }

    pub fn is_undisturbed(&self) -> bool {
        self.frozen_until.is_none() && self.armed().is_empty()
    }

    pub fn reload(&mut self) {
        self.signal(SIGHUP);
    }

    /// Gives `None` if the fail point is armed already.
    pub fn arm(&self, point: &str) -> Option<()> {
        File::create_new(self.fail_points.join(point)).ok().map(drop)
    }

    fn armed(&self) -> Vec<String> {
        let files = fs::read_dir(&self.fail_points).unwrap();
        files.map(|file| format!("{} {:?}", self.service, file.unwrap().file_name())).collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Restarts it if it has died, and thaws it if its time is up.
    pub fn tend(&mut self) {
        if !self.is_running() {
            (self.child, self.frozen_until) = (self.command.spawn().unwrap(), None);
        } else if self.frozen_until.take_if(|until| *until < Instant::now()).is_some() {
            self.signal(SIGCONT);
        }
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<&str> = log.lines().rev().take(6).collect();
            eprintln!("--- {}, newest first; armed: {:?}\n{}", self.service, self.armed(), last.join("\n"));
        }
    }
}

fn appending(log: &Path) -> File {
    File::options().create(true).append(true).open(log).unwrap()
}

/// The command's arguments and environment, for another binary.
pub fn as_program(command: &Command, program: &OsStr) -> Command {
    let mut other = Command::new(program);
    other.args(command.get_args()).current_dir(command.get_current_dir().unwrap()).env_clear();
    other.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    other
}
