//! A private Postgres or nats-server on loopback, which cannot outlive this process.
//!
//! The tests and the benchmark include this file, so it imports nothing else of ours.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::Write,
    net::{Ipv4Addr, TcpStream},
    os::{
        fd::AsRawFd,
        unix::{
            fs::{OpenOptionsExt, chown},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context as _, bail, ensure};
use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User},
};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const INSTALL_HINT: &str =
    "install it with `apt-get install nats-server postgresql` or `brew install nats-server postgresql@17`";

pub struct Server {
    pub name: &'static str,
    command: Vec<OsString>,
    log: PathBuf,
    port: u16,
    /// Postgres says in this file when it has finished recovery.
    status_file: Option<PathBuf>,
    account: Option<Account>,
    child: Option<Child>,
}

/// Postgres refuses to run as root. The account that runs it instead may be unable to enter the
/// folders above its data, such as `/root`, so it reaches its folder through an open descriptor.
struct Account {
    user: User,
    folder: File,
}

impl Account {
    fn for_folder(folder: &Path) -> anyhow::Result<Option<Self>> {
        if !Uid::effective().is_root() {
            return Ok(None);
        }
        let user = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
        let user =
            user.context("Postgres will not run as root, and there is no user `postgres` or `nobody`")?;
        chown(folder, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        let folder = File::open(folder)?;
        fcntl(&folder, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(Some(Self { user, folder }))
    }

    fn path_to(&self, folder: &Path) -> PathBuf {
        match cfg!(target_os = "linux") {
            true => format!("/proc/self/fd/{}", self.folder.as_raw_fd()).into(),
            false => folder.to_owned(),
        }
    }
}

fn command_as(account: Option<&Account>, program: impl Into<OsString>) -> Command {
    let mut command = Command::new(program.into());
    // In a group of its own, Ctrl-C does not stop it before our services have finished.
    command.process_group(0).current_dir("/");
    if let Some(Account { user, .. }) = account {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

impl Server {
    /// Prepares Postgres with the user `draftgate`. Each of `settings` is `name=value`.
    pub fn postgres(directory: &Path, port: u16, password: &str, settings: &[&str]) -> anyhow::Result<Self> {
        let folder = directory.join("postgres");
        fs::create_dir_all(&folder)?;
        let account = Account::for_folder(&folder)?;
        let reachable = account.as_ref().map_or_else(|| folder.clone(), |account| account.path_to(&folder));
        let major = fs::read_to_string(folder.join("data/PG_VERSION")).ok();
        let programs = postgres_programs(major.as_deref().map(str::trim))?;
        if major.is_none() {
            init_database(&programs, &folder, &reachable, password, account.as_ref())?;
        }
        let mut command = vec![programs.join("postgres").into(), "-D".into(), reachable.join("data").into()];
        let port_setting = format!("port={port}");
        for setting in
            [&port_setting, "listen_addresses=127.0.0.1", "unix_socket_directories="].iter().chain(settings)
        {
            command.extend(["-c".into(), setting.into()]);
        }
        let status_file = Some(folder.join("data/postmaster.pid"));
        Self {
            name: "Postgres",
            command,
            log: directory.join("postgres.log"),
            port,
            status_file,
            account,
            child: None,
        }
        .started()
    }

    /// Prepares nats-server, with `settings` added to its config file.
    pub fn nats(directory: &Path, port: u16, settings: &str) -> anyhow::Result<Self> {
        let program = env::var_os("DRAFTGATE_NATS_SERVER").map(PathBuf::from).or_else(|| {
            search_path()
                .chain(["/usr/sbin".into()])
                .map(|folder| folder.join("nats-server"))
                .find(|path| path.is_file())
        });
        let program = program.with_context(|| format!("cannot find nats-server; {INSTALL_HINT}"))?;
        let config = directory.join("nats.conf");
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&config)?;
        writeln!(file, "listen: \"127.0.0.1:{port}\"\nmax_payload: 8MB\n{settings}")?;
        let command = vec![
            program.into(),
            "-c".into(),
            config.into(),
            "-js".into(),
            "-sd".into(),
            directory.join("nats").into(),
        ];
        Self {
            name: "nats-server",
            command,
            log: directory.join("nats.log"),
            port,
            status_file: None,
            account: None,
            child: None,
        }
        .started()
    }

    fn started(mut self) -> anyhow::Result<Self> {
        // After a crash of ours, the last run's server may still be shutting down.
        let deadline = Instant::now() + Duration::from_secs(5);
        while let Err(error) = self.start() {
            ensure!(Instant::now() < deadline, error);
            thread::sleep(Duration::from_millis(500));
        }
        Ok(self)
    }

    /// Returns once the server takes connections.
    pub fn start(&mut self) -> anyhow::Result<()> {
        self.stop();
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut command = command_as(self.account.as_ref(), "sh");
        command.args(["-c", &tether(self.account.as_ref()), "draftgate-tether"]).args(&self.command);
        self.child = Some(command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).spawn()?);
        let deadline = Instant::now() + START_TIMEOUT;
        while !self.is_ready() {
            if !self.is_running() || Instant::now() > deadline {
                let log = fs::read_to_string(&self.log).unwrap_or_default();
                let mut last_lines: Vec<&str> = log.lines().rev().take(3).collect();
                last_lines.reverse();
                bail!(
                    "{} did not start; {} ends with:\n{}",
                    self.name,
                    self.log.display(),
                    last_lines.join("\n")
                );
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn is_ready(&self) -> bool {
        match &self.status_file {
            None => TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok(),
            Some(path) => fs::read_to_string(path).is_ok_and(|status| {
                status.lines().next().and_then(|pid| pid.parse().ok()) == self.pid()
                    && status.trim_end().ends_with("ready")
            }),
        }
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    pub fn is_running(&mut self) -> bool {
        if self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None))) {
            return true;
        }
        // The server is forgotten at once, since another process may now take its id.
        self.child.take().iter_mut().for_each(dismiss_watcher);
        false
    }

    pub fn stop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        dismiss_watcher(&mut child);
        _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGINT);
        _ = child.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A script that becomes the server, beside a watcher that stops it when our end of the pipe closes
/// unannounced, as it does even after `kill -9`.
fn tether(account: Option<&Account>) -> String {
    let pipe = if account.is_some_and(|account| account.folder.as_raw_fd() == 9) { 8 } else { 9 };
    format!(r#"exec {pipe}<&0 </dev/null; (read -r line <&{pipe} || kill -INT $$) & exec "$@" {pipe}<&-"#)
}

fn dismiss_watcher(child: &mut Child) {
    if let Some(mut pipe) = child.stdin.take() {
        _ = pipe.write_all(b"\n");
    }
}

/// Builds the cluster aside and renames it, so that an interrupted first start leaves nothing half made.
fn init_database(
    programs: &Path,
    folder: &Path,
    reachable: &Path,
    password: &str,
    account: Option<&Account>,
) -> anyhow::Result<()> {
    _ = fs::remove_dir_all(folder.join("new"));
    let password_file = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&password_file, password)?;
    if let Some(Account { user, .. }) = account {
        chown(&password_file, Some(user.uid.as_raw()), None)?;
    }
    let output = command_as(account, programs.join("initdb"))
        .args(["--username=draftgate", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--pwfile"])
        .arg(reachable.join(password_file.path().file_name().unwrap_or_default()))
        .arg(reachable.join("new"))
        .output()
        .context("cannot run initdb")?;
    ensure!(output.status.success(), "initdb failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(fs::rename(folder.join("new"), folder.join("data"))?)
}

/// The folder of Postgres's programs: that of the data's own major version if it can be told, else
/// the one on the PATH, else the newest.
pub fn postgres_programs(major: Option<&str>) -> anyhow::Result<PathBuf> {
    if let Some(folder) = env::var_os("DRAFTGATE_POSTGRES_BIN") {
        return Ok(folder.into());
    }
    let installed = |major: String| {
        ["/usr/lib/postgresql/", "/opt/homebrew/opt/postgresql@", "/usr/local/opt/postgresql@", "/usr/pgsql-"]
            .map(|start| PathBuf::from(format!("{start}{major}/bin")))
    };
    let newest_first = (15..40).rev().map(|major: u32| major.to_string()).flat_map(installed);
    let mut folders =
        major.map(str::to_owned).into_iter().flat_map(installed).chain(search_path()).chain(newest_first);
    // Links are followed, since a folder on the PATH may link to only some of the programs.
    let found =
        folders.find_map(|folder| Some(fs::canonicalize(folder.join("postgres")).ok()?.parent()?.to_owned()));
    found.with_context(|| format!("cannot find Postgres 15 or later; {INSTALL_HINT}"))
}

fn search_path() -> impl Iterator<Item = PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>().into_iter()
}
