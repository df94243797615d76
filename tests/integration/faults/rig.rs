//! The servers behind their proxies, and two replicas of each service, restarted as they die.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{SIGCONT, SIGHUP, SIGSTOP, SIGTERM, kill},
    unistd::Pid,
};

use super::{agents, claimers, workload::PAIRED};
use crate::support::{servers::Server, *};

pub const SERVICES: [&str; 8] =
    ["intake", "projector", "approver", "review", "drafter", "notifier", "sender", "mcp"];
const PATIENCE: Duration = Duration::from_secs(240);

pub struct Replica {
    pub service: &'static str,
    pub url: String,
    log: PathBuf,
    /// Shared by the service's replicas, since only one of them may reach a fail point.
    fail_points: PathBuf,
    command: Command,
    child: Child,
    frozen_until: Option<Instant>,
}

impl Replica {
    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Stops it in good order, and starts the binary under test with the same settings.
    pub fn upgrade(&mut self, system: &System) {
        kill(Pid::from_raw(self.child.id() as i32), SIGTERM).unwrap();
        assert!(self.child.wait().unwrap().success(), "{} did not stop in good order", self.service);
        self.command = as_program(&self.command, system.command(&[]).get_program());
        self.child = self.command.stderr(appending(&self.log)).spawn().unwrap();
    }

    pub fn freeze(&mut self, time: Duration) {
        kill(Pid::from_raw(self.child.id() as i32), SIGSTOP).unwrap();
        self.frozen_until = Some(Instant::now() + time);
    }

    pub fn reload(&self) {
        kill(Pid::from_raw(self.child.id() as i32), SIGHUP).unwrap();
    }

    pub fn arm(&self, point: &str) -> bool {
        File::create_new(self.fail_points.join(point)).is_ok()
    }

    fn armed(&self) -> Vec<String> {
        let files = fs::read_dir(&self.fail_points).unwrap();
        files.map(|file| format!("{} {:?}", self.service, file.unwrap().file_name())).collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    fn tend(&mut self) {
        if self.child.try_wait().unwrap().is_some() {
            (self.child, self.frozen_until) = (self.command.spawn().unwrap(), None);
        } else if self.frozen_until.take_if(|until| *until < Instant::now()).is_some() {
            kill(Pid::from_raw(self.child.id() as i32), SIGCONT).unwrap();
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

pub struct Rig {
    pub replicas: Vec<Replica>,
    pub to_postgres: Proxy,
    /// One for each node.
    pub to_nats: Vec<Proxy>,
    /// The first node is the system's.
    other_nodes: Vec<Server>,
    pub destination: StandIn,
    pub tools: McpServer,
    pub has_quorums: bool,
    _outside: StandIn,
    pub system: System,
}

fn config(destination: &str, outside: &str) -> String {
    format!(
        "[defaults]\nexpires_after = '10s'
         [kinds.hook]\ndestination = {{ webhook = '{destination}/hook', bearer = 'destination-token' }}
         [kinds.once]\ndestination = {{ webhook = '{destination}/once', at_most_once = true }}
         [kinds.brief]\nexpires_after = '400ms'
         [kinds.written]\nwriter = {{ model = 'm', prompt = '{{{{ subject }}}}' }}\nnotify = {{ webhook = '{outside}' }}
         [models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = '{outside}'\napi_key = 'model-token'
         [users.second]\ntoken = 'second-token'\nrole = 'reviewer'"
    )
}

/// Whether the destination accepts the call that has so many before it.
pub fn destination_takes(earlier: usize) -> bool {
    earlier % 20 != 19
}

fn port_of(url: &str) -> u16 {
    url.parse::<url::Url>().unwrap().port().unwrap()
}

fn appending(log: &Path) -> File {
    File::options().create(true).append(true).open(log).unwrap()
}

/// The command's arguments and environment, for another binary.
fn as_program(command: &Command, program: &OsStr) -> Command {
    let mut other = Command::new(program);
    other.args(command.get_args()).current_dir(command.get_current_dir().unwrap()).env_clear();
    other.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    other
}

impl Rig {
    /// With `released`, that binary migrates and serves in place of the one under test.
    pub async fn start(nats_nodes: usize, released: Option<&OsStr>) -> Self {
        let system = System::prepare_with_own_postgres("").await;
        match (nats_nodes, released) {
            (1, None) => Self::on(system).await,
            _ => Self::build(system, nats_nodes, released).await,
        }
    }

    /// Runs on whatever servers the system's two URLs name.
    pub async fn on(system: System) -> Self {
        Self::build(system, 1, None).await
    }

    async fn build(mut system: System, nats_nodes: usize, released: Option<&OsStr>) -> Self {
        let destination = StandIn::start(|_, earlier| match destination_takes(earlier) {
            false => Reply::status(503),
            true => Reply::status(200).after(Duration::from_millis(20)),
        })
        .await;
        let outside = StandIn::start(|_, _| {
            Reply::json(
                json!({"choices": [{"message": {"content": "private words"}, "finish_reason": "stop"}]}),
            )
        })
        .await;
        let mut config = config(&destination.url, &outside.url);
        let (tools, mut services) = (McpServer::http().await, SERVICES.to_vec());
        // The release has no claims, MCP or quorums.
        let has_quorums = released.is_none();
        if released.is_none() {
            let quorum = format!("[[kinds.{PAIRED}.approval]]\nneeded = 2");
            config = [config, claimers::config(), agents::config(&tools), quorum].join("\n");
        } else {
            services.retain(|service| *service != "mcp");
        }
        system.configure(&config);
        let mut ports = vec![port_of(&system.nats_url)];
        ports.extend((1..nats_nodes).map(|_| free_port()));
        let other_nodes = if nats_nodes > 1 { form_cluster(&mut system, &ports).await } else { Vec::new() };
        let replicas = nats_nodes.to_string();
        let command = |system: &System, arguments: &[&str]| {
            let command = system.command(arguments);
            as_program(&command, released.unwrap_or(command.get_program()))
        };
        until("the streams exist", async || {
            Output::of(command(&system, &["migrate", "--stream-replicas", &replicas]), "").await.succeeded
        })
        .await;
        // So that every outage is longer than the broker remembers an id.
        for name in ["INTAKE", "EVENTS", "SENDS"] {
            let mut config = system.stream(name).await.cached_info().config.clone();
            config.duplicate_window = Duration::from_millis(500);
            system.jetstream().update_stream(config).await.unwrap();
        }

        let postgres_port = port_of(&system.database_url);
        let (to_postgres, to_nats) = (
            Proxy::to(postgres_port).await,
            futures_util::future::join_all(ports.into_iter().map(Proxy::to)).await,
        );
        let nats_urls: Vec<String> =
            to_nats.iter().map(|proxy| format!("nats://127.0.0.1:{}", proxy.port)).collect();
        let replica = |(index, service): (usize, &'static str)| {
            let address = format!("127.0.0.1:{}", free_port());
            let log = system.directory.path().join(format!("replica-{index}.log"));
            let fail_points = system.directory.path().join(format!("{service}-fail-points"));
            fs::create_dir_all(&fail_points).unwrap();
            let mut command = command(
                &system,
                &[
                    "serve",
                    service,
                    "--listen",
                    &address,
                    "--wait-for-servers",
                    "60s",
                    "--log-level",
                    "debug",
                ],
            );
            command
                .env(
                    "DATABASE_URL",
                    system
                        .database_url
                        .replace(&format!(":{postgres_port}/"), &format!(":{}/", to_postgres.port)),
                )
                .env("NATS_URL", nats_urls.join(","))
                .env("DRAFTGATE_STREAM_REPLICAS", &replicas)
                .env("DRAFTGATE_FAIL_POINTS", &fail_points)
                .stderr(appending(&log));
            Replica {
                service,
                url: format!("http://{address}"),
                log,
                fail_points,
                child: command.spawn().unwrap(),
                command,
                frozen_until: None,
            }
        };
        let replicas = services.repeat(2).into_iter().enumerate().map(replica).collect();
        Self {
            replicas,
            to_postgres,
            to_nats,
            other_nodes,
            destination,
            tools,
            has_quorums,
            _outside: outside,
            system,
        }
    }

    pub fn urls(&self, service: &str) -> Vec<String> {
        self.replicas
            .iter()
            .filter(|replica| replica.service == service)
            .map(|replica| replica.url.clone())
            .collect()
    }

    pub fn node(&mut self, index: usize) -> &mut Server {
        if index == 0 { &mut self.system.nats_server } else { &mut self.other_nodes[index - 1] }
    }

    pub fn is_undisturbed(&self) -> bool {
        self.replicas.iter().all(|replica| replica.frozen_until.is_none() && replica.armed().is_empty())
    }

    /// Restarts and thaws replicas while it waits.
    pub async fn until(&mut self, what: &str, mut holds: impl AsyncFnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self).await {
            assert!(Instant::now() < deadline, "timed out waiting until {what}");
            self.replicas.iter_mut().for_each(Replica::tend);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn let_pass(&mut self, time: Duration) {
        let end = Instant::now() + time;
        self.until("time has passed", async |_| Instant::now() >= end).await;
    }

    /// How many replicas of the services say that they are ready.
    pub async fn ready(&self, services: &[&str]) -> usize {
        let ask = async |url: String| {
            let request = self.system.http.get(format!("{url}/readyz")).timeout(Duration::from_secs(3));
            request.send().await.is_ok_and(|response| response.status() == 200)
        };
        let answers =
            futures_util::future::join_all(services.iter().flat_map(|service| self.urls(service)).map(ask))
                .await;
        answers.into_iter().filter(|is_ready| *is_ready).count()
    }

    /// Waits, with no help but restarts, until all is ready and all work is done.
    pub async fn recover(&mut self) {
        self.until("every replica is ready", async |rig| rig.ready(&SERVICES).await == rig.replicas.len())
            .await;
        self.until("the backlog is worked", async |rig| rig.system.is_quiet().await).await;
        self.until("no draft is open", async |rig| {
            rig.system.count("drafts WHERE status = 'pending'").await == 0
        })
        .await;
        let undelivered = "drafts WHERE status = 'approved' AND destination IS NOT NULL";
        self.until("every delivery has ended", async |rig| rig.system.count(undelivered).await == 0).await;
        self.until("the outbox is empty", async |rig| rig.system.is_quiet().await).await;
    }
}

async fn form_cluster(system: &mut System, ports: &[u16]) -> Vec<Server> {
    system.nats_server.stop();
    let route_ports: Vec<u16> = ports.iter().map(|_| free_port()).collect();
    let routes: Vec<String> = route_ports.iter().map(|port| format!("nats://127.0.0.1:{port}")).collect();
    let node = |index: usize| {
        let folder = system.directory.path().join(format!("node-{index}"));
        fs::create_dir(&folder).unwrap();
        let cluster = format!(
            "name: faults, listen: \"127.0.0.1:{}\", no_advertise: true, routes: {routes:?}",
            route_ports[index]
        );
        Server::nats(&folder, ports[index], &format!("server_name: node{index}\ncluster {{ {cluster} }}"))
            .unwrap()
    };
    let mut nodes: Vec<Server> = (0..ports.len()).map(node).collect();
    system.nats_server = nodes.remove(0);
    nodes
}
