//! The servers behind their proxies, two replicas of each service, and the stand-ins for the outside.

use std::{
    ffi::OsString,
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use tokio::sync::RwLock;

use super::{
    catalogue::Link,
    config,
    replica::{Replica, as_program},
    streams,
};
use crate::support::{servers::Server, *};

pub const SERVICES: [&str; 8] =
    ["intake", "projector", "approver", "review", "drafter", "notifier", "sender", "mcp"];
const PATIENCE: Duration = Duration::from_secs(240);

pub struct Layout {
    pub nats_nodes: usize,
    /// This binary migrates and serves in place of the one under test.
    pub released: Option<OsString>,
    /// The first replica of each service passes the proxies by. A fault on a link then parts the replicas,
    /// and the others work on.
    pub is_half_direct: bool,
    pub drafts_expire_after: Duration,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            nats_nodes: 1,
            released: None,
            is_half_direct: false,
            drafts_expire_after: Duration::from_secs(10),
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
    /// A client holds a read lock while it publishes straight to the broker.
    pub publishing: Arc<RwLock<()>>,
    pub destination: StandIn,
    pub tools: McpServer,
    pub runs_release: bool,
    pub started: Instant,
    /// The same moment by the clock that the database uses.
    pub started_at: DateTime<Utc>,
    _outside: StandIn,
    pub system: System,
}

/// How the destination answers the call that has so many before it.
pub fn destination_status(earlier: usize) -> u16 {
    match earlier % 40 {
        9 => 400,
        19 | 39 => 503,
        _ => 200,
    }
}

fn port_of(url: &str) -> u16 {
    url.parse::<url::Url>().unwrap().port().unwrap()
}

impl Rig {
    pub async fn start(layout: Layout) -> Self {
        let mut system = System::prepare_with_own_postgres("").await;
        tune_postgres(&system).await;
        let mut ports = vec![port_of(&system.nats_url)];
        ports.extend((1..layout.nats_nodes).map(|_| free_port()));
        let other_nodes = start_nodes(&mut system, &ports);
        Self { other_nodes, ..Self::build(system, &ports, layout).await }
    }

    /// Runs on whatever servers the system's two URLs name.
    pub async fn on(system: System) -> Self {
        let nats_port = port_of(&system.nats_url);
        Self::build(system, &[nats_port], Layout::default()).await
    }

    async fn build(system: System, nats_ports: &[u16], layout: Layout) -> Self {
        let (started, started_at) = (Instant::now(), Utc::now());
        let destination = StandIn::start(|_, earlier| {
            Reply::status(destination_status(earlier)).after(Duration::from_millis(20))
        })
        .await;
        let outside = StandIn::start(|_, _| {
            Reply::json(
                json!({"choices": [{"message": {"content": "private words"}, "finish_reason": "stop"}]}),
            )
        })
        .await;
        let mut config = config::released(&destination.url, &outside.url, layout.drafts_expire_after);
        let (tools, mut services) = (McpServer::http().await, SERVICES.to_vec());
        match layout.released {
            None => config = [config, config::since_release(&destination.url, &tools)].join("\n"),
            Some(_) => services.retain(|service| *service != "mcp"),
        }
        system.configure(&config);
        let command = |arguments: &[&str]| {
            let mut command = system.command(arguments);
            command.env("DRAFTGATE_STREAM_REPLICAS", nats_ports.len().to_string());
            as_program(&command, layout.released.as_deref().unwrap_or(command.get_program()))
        };
        until("the streams exist", async || Output::of(command(&["migrate"]), "").await.succeeded).await;
        // So that every outage is longer than the broker remembers an id.
        for name in ["INTAKE", "EVENTS", "SENDS"] {
            let shorten = async || streams::set(&system, name, "duplicate_window", json!(500_000_000)).await;
            eventually("the duplicate window is half a second", shorten).await;
        }

        let postgres_port = port_of(&system.database_url);
        let to_postgres = Proxy::to(postgres_port).await;
        let to_nats = join_all(nats_ports.iter().copied().map(Proxy::to)).await;
        let database_url =
            system.database_url.replace(&format!(":{postgres_port}/"), &format!(":{}/", to_postgres.port));
        let nats_urls =
            Vec::from_iter(to_nats.iter().map(|proxy| format!("nats://127.0.0.1:{}", proxy.port)));
        let replica = |(index, service)| {
            let (mut command, is_behind_proxies) =
                (command(&[]), index >= services.len() || !layout.is_half_direct);
            if is_behind_proxies {
                command.env("DATABASE_URL", &database_url).env("NATS_URL", nats_urls.join(","));
            }
            Replica::start(command, service, is_behind_proxies, system.directory.path())
        };
        Self {
            replicas: services.repeat(2).into_iter().enumerate().map(replica).collect(),
            to_postgres,
            to_nats,
            other_nodes: Vec::new(),
            publishing: Arc::default(),
            destination,
            tools,
            runs_release: layout.released.is_some(),
            started,
            started_at,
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

    pub fn proxies(&self, link: Link) -> &[Proxy] {
        match link {
            Link::Postgres => std::slice::from_ref(&self.to_postgres),
            Link::Nats => &self.to_nats,
        }
    }

    /// The URLs of the replicas that depend on the link.
    pub fn behind(&self, link: Link) -> Vec<String> {
        let depends = |replica: &&Replica| {
            replica.is_behind_proxies && (link == Link::Nats || replica.service != "intake")
        };
        self.replicas.iter().filter(depends).map(|replica| replica.url.clone()).collect()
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

    /// `rows` is a table, with any condition.
    pub async fn until_there_are(&mut self, what: &str, rows: &str) {
        let first = format!("(SELECT FROM {rows} LIMIT 1) first");
        self.until(what, async |rig| rig.system.count(&first).await > 0).await;
    }

    pub async fn let_pass(&mut self, time: Duration) {
        let end = Instant::now() + time;
        self.until("time has passed", async |_| Instant::now() >= end).await;
    }

    /// How many replicas of the services say that they are ready.
    pub async fn ready(&self, services: &[&str]) -> usize {
        count_ready(
            self.system.http.clone(),
            services.iter().flat_map(|service| self.urls(service)).collect(),
        )
        .await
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

pub async fn count_ready(http: reqwest::Client, urls: Vec<String>) -> usize {
    let ask = |url| http.get(format!("{url}/readyz")).timeout(Duration::from_secs(3)).send();
    let answers = join_all(urls.into_iter().map(ask)).await;
    answers.into_iter().flatten().filter(|answer| answer.status() == 200).count()
}

/// Every restart logs in anew, which with a password would take much of the machine. Frequent checkpoints keep
/// the recovery after a kill short.
async fn tune_postgres(system: &System) {
    system.write("postgres/data/pg_hba.conf", "host all all 127.0.0.1/32 trust");
    for statement in ["ALTER SYSTEM SET checkpoint_timeout = '30s'", "SELECT pg_reload_conf()"] {
        system.sql(statement).await;
    }
}

/// Replaces the system's broker by one that syncs as the shipped config has it, if its version can. Gives the
/// further nodes of a cluster.
fn start_nodes(system: &mut System, ports: &[u16]) -> Vec<Server> {
    let sync =
        if system.nats.is_server_compatible(2, 10, 0) { "jetstream { sync_interval: always }" } else { "" };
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
        let cluster = if ports.len() > 1 { format!("cluster {{ {cluster} }}") } else { String::new() };
        Server::nats(&folder, ports[index], &format!("server_name: node{index}\n{sync}\n{cluster}")).unwrap()
    };
    let mut nodes: Vec<Server> = (0..ports.len()).map(node).collect();
    system.nats_server = nodes.remove(0);
    nodes
}
