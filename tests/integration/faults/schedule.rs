//! Strikes faults at a steady pace, whatever earlier ones are still in force, and ends each in its time.

use std::time::{Duration, Instant};

use nix::{
    sys::signal::{SIGKILL, kill},
    unistd::Pid,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::task::JoinHandle;

use super::{
    catalogue::{Fault, Link, STREAMS},
    config,
    replica::Replica,
    rig::{Rig, count_ready},
    streams,
};
use crate::support::{Proxy, eventually, json, servers::Server};

pub struct Schedule {
    random: StdRng,
    /// The mean time from one fault to the next.
    interval: Duration,
    next: Instant,
    outages: Vec<Outage>,
    reloads: u64,
    pub struck: usize,
    /// How many struck while a process was stopped, a server was down or stalled, or a stream was limited.
    pub overlapping: usize,
}

/// A fault that lasts until the schedule ends it.
struct Outage {
    fault: Fault,
    ends: Instant,
    /// How many of the replicas that it has cut off say that they are ready.
    ready: Option<JoinHandle<usize>>,
}

impl Schedule {
    pub fn new(seed: u64, interval: Duration) -> Self {
        let (random, next) = (StdRng::seed_from_u64(seed), Instant::now());
        Self { random, interval, next, outages: Vec::new(), reloads: 0, struck: 0, overlapping: 0 }
    }

    pub fn shuffled(&mut self, mut faults: Vec<Fault>) -> Vec<Fault> {
        faults.shuffle(&mut self.random);
        // A new consumer reads its whole stream again, which late in a long run would take minutes.
        for place in 0..faults.len() {
            if matches!(faults[place], Fault::DeleteConsumer(..)) {
                faults.swap(place, place % 100);
            }
        }
        faults
    }

    /// When the next fault is due, takes the first from the plan that can strike.
    pub async fn strike_one(&mut self, rig: &mut Rig, plan: &mut Vec<Fault>) -> Fault {
        let mut struck = None;
        rig.until("a fault can strike", async |rig| {
            self.end_outages(rig).await;
            if Instant::now() < self.next {
                return false;
            }
            let overlaps = !self.outages.is_empty() || rig.replicas.iter().any(Replica::is_frozen);
            for place in 0..plan.len() {
                if self.strike(plan[place], rig).await.is_some() {
                    struck = Some(plan.remove(place));
                    (self.struck, self.overlapping) =
                        (self.struck + 1, self.overlapping + usize::from(overlaps));
                    break;
                }
            }
            struck.is_some()
        })
        .await;
        // Only a little of the time that a slow strike has cost is made up for.
        let pause = self.interval.mul_f64(self.random.random_range(0.0..2.0));
        self.next = self.next.max(Instant::now() - self.interval * 5) + pause;
        struck.unwrap()
    }

    /// Waits until every fault is over, and every fail point has been reached.
    pub async fn finish(&mut self, rig: &mut Rig) {
        rig.until("the faults are over", async |rig| {
            self.end_outages(rig).await;
            self.outages.is_empty() && rig.replicas.iter().all(Replica::is_undisturbed)
        })
        .await;
    }

    /// Gives `None` if the fault cannot strike now, as when its target is already down.
    async fn strike(&mut self, mut fault: Fault, rig: &mut Rig) -> Option<()> {
        let which = self.random.random_range(0..2);
        let mut time = Duration::from_millis(self.random.random_range(1000..4000));
        if self.outages.iter().any(|outage| outage.fault == fault) {
            return None;
        }
        let mut cut_off = None;
        match fault {
            Fault::Kill(service) => return running(rig, service, which).map(Replica::kill),
            Fault::Pause(service) => return running(rig, service, which)?.freeze_anew(time / 4),
            Fault::Freeze(service) => return running(rig, service, which)?.freeze_anew(time * 4),
            Fault::Crash(service, point) => return running(rig, service, which)?.arm(point),
            Fault::Reload => {
                config::replace_edition(&rig.system, self.reloads);
                self.reloads += 1;
                // The others notice the new file by themselves.
                rig.replicas.iter_mut().filter(|_| self.random.random_bool(0.5)).for_each(Replica::reload);
                return Some(());
            }
            Fault::Cut(link) => return self.open(link, rig).map(|open| open.iter().for_each(Proxy::cut)),
            Fault::HalfOpen(link) => {
                return self.open(link, rig).map(|open| open.iter().for_each(Proxy::leave_half_open));
            }
            Fault::DeleteConsumer(stream, consumer) => {
                self.open(Link::Nats, rig)?;
                return streams::delete_consumer(&rig.system, stream, consumer).await;
            }
            Fault::Stall(link) => {
                self.open(link, rig)?.iter().for_each(|proxy| proxy.set_stalled(true));
                cut_off = Some(link);
            }
            Fault::KillPostgres => {
                crash(rig.system.postgres.as_mut().unwrap());
                // Its backends would go on serving for a moment.
                rig.to_postgres.cut();
                cut_off = Some(Link::Postgres);
            }
            Fault::KillNats(node) => {
                crash(rig.node(node));
                cut_off = Some(Link::Nats);
            }
            Fault::KillLeader(stream) => {
                self.open(Link::Nats, rig)?;
                for stream in STREAMS {
                    streams::healthy_leader(&rig.system, stream).await?;
                }
                let node = streams::healthy_leader(&rig.system, stream).await?;
                crash(rig.node(node));
                (fault, time) = (Fault::KillNats(node), time * 3);
            }
            Fault::FillStream(name) => {
                self.open(Link::Nats, rig)?;
                limit_stream(rig, name).await?;
            }
        }
        let ready = cut_off.map(|link| tokio::spawn(count_ready(rig.system.http.clone(), rig.behind(link))));
        self.outages.push(Outage { fault, ends: Instant::now() + time, ready });
        Some(())
    }

    /// The link's proxies, unless its server is down.
    fn open<'a>(&self, link: Link, rig: &'a Rig) -> Option<&'a [Proxy]> {
        let is_down = self.outages.iter().any(|outage| {
            matches!(
                (outage.fault, link),
                (Fault::KillPostgres, Link::Postgres) | (Fault::KillNats(_), Link::Nats)
            )
        });
        (!is_down).then(|| rig.proxies(link))
    }

    async fn end_outages(&mut self, rig: &mut Rig) {
        for place in (0..self.outages.len()).rev() {
            let Outage { fault, ends, ready } = &mut self.outages[place];
            let fault = *fault;
            if let Some(ready) = ready.take_if(|ready| ready.is_finished()) {
                assert_eq!(ready.await.unwrap(), 0, "replicas say that they are ready during {fault:?}");
            }
            if ready.is_none() && *ends < Instant::now() && self.end(fault, rig).await.is_some() {
                self.outages.remove(place);
            }
        }
    }

    /// Gives `None` if the outage cannot end yet.
    async fn end(&self, fault: Fault, rig: &mut Rig) -> Option<()> {
        match fault {
            Fault::Stall(link) => rig.proxies(link).iter().for_each(|proxy| proxy.set_stalled(false)),
            Fault::KillPostgres => rig.system.postgres.as_mut().unwrap().start().ok()?,
            Fault::KillNats(node) => rig.node(node).start().unwrap(),
            Fault::FillStream(name) => {
                self.open(Link::Nats, rig)?;
                let info = streams::info(&rig.system, name).await?;
                let has_filled = info["state"]["messages"].as_i64() >= info["config"]["max_msgs"].as_i64();
                has_filled.then_some(())?;
                streams::set(&rig.system, name, "max_msgs", json!(-1)).await?;
            }
            _ => unreachable!("{fault:?} does not last"),
        }
        Some(())
    }
}

fn running<'a>(rig: &'a mut Rig, service: &str, which: usize) -> Option<&'a mut Replica> {
    let replica = rig.replicas.iter_mut().filter(|replica| replica.service == service).nth(which)?;
    replica.is_running().then_some(replica)
}

pub fn crash(server: &mut Server) {
    kill(Pid::from_raw(server.pid().unwrap() as i32), SIGKILL).unwrap();
    server.stop();
}

/// Leaves the stream room for only a few more messages. A limit below its count would drop old ones, so all
/// publishers are held still meanwhile.
async fn limit_stream(rig: &mut Rig, name: &str) -> Option<()> {
    streams::count(&rig.system, name).await?;
    let _alone = rig.publishing.clone().write_owned().await;
    rig.replicas.iter_mut().for_each(|replica| replica.freeze(Duration::ZERO));
    let mut last = None;
    loop {
        let count = streams::count(&rig.system, name).await?;
        if last.replace(count) == Some(count) {
            let limit = async || streams::set(&rig.system, name, "max_msgs", json!(count + 5)).await;
            eventually("the stream is limited", limit).await;
            return Some(());
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
