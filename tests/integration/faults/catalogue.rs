//! The faults, and the lists of them that each run strikes.

use super::rig::SERVICES;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Link {
    Postgres,
    Nats,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Kill(&'static str),
    /// SIGSTOP for up to a second.
    Pause(&'static str),
    /// SIGSTOP, often past its leases and its ack wait.
    Freeze(&'static str),
    Crash(&'static str, &'static str),
    /// The config changes, and every replica builds its services anew.
    Reload,
    Cut(Link),
    Stall(Link),
    HalfOpen(Link),
    KillPostgres,
    /// Of the node with this number.
    KillNats(usize),
    KillLeader(&'static str),
    FillStream(&'static str),
    DeleteConsumer(&'static str, &'static str),
}

const COMMIT: &[&str] = &["before-commit", "after-commit"];
const PUBLISH: &[&str] = &["before-publish", "after-publish"];
const EVENTS: &[&str] = &["before-publishing-events", "after-publishing-events", "after-clearing-events"];
const MESSAGES: &[&str] =
    &["before-publishing-messages", "after-publishing-messages", "after-clearing-messages"];
const RESULT: &[&str] = &["before-storing-result", "after-storing-result"];
const FAIL_POINTS: &[(&str, &[&[&str]])] = &[
    ("intake", &[PUBLISH]),
    ("review", &[PUBLISH, COMMIT, &["after-claiming"], RESULT]),
    ("projector", &[COMMIT, &["after-ack"], EVENTS]),
    ("approver", &[COMMIT, &["before-ack", "after-ack"], EVENTS, MESSAGES]),
    ("drafter", &[COMMIT, RESULT, MESSAGES]),
    ("notifier", &[RESULT]),
    ("mcp", &[PUBLISH]),
    ("sender", &[COMMIT, RESULT, MESSAGES]),
];
pub const STREAMS: [&str; 4] = ["INTAKE", "COMMANDS", "EVENTS", "SENDS"];

impl Fault {
    fn catalogue() -> Vec<Self> {
        let mut faults = vec![Self::KillPostgres, Self::KillNats(0), Self::Reload];
        faults.extend(
            SERVICES
                .into_iter()
                .flat_map(|service| [Self::Kill, Self::Pause, Self::Freeze].map(|fault| fault(service))),
        );
        for (service, points) in FAIL_POINTS {
            faults.extend(points.concat().into_iter().map(|point| Self::Crash(service, point)));
        }
        faults.extend(
            [Link::Postgres, Link::Nats]
                .into_iter()
                .flat_map(|link| [Self::Cut(link), Self::Stall(link), Self::HalfOpen(link)]),
        );
        faults.extend(STREAMS.map(Self::FillStream));
        faults
    }

    /// Those that hold up only some of the work. A dead approver holds up every command until its lease ends.
    pub fn brief() -> Vec<Self> {
        let is_brief = |fault: &Self| match *fault {
            Self::Kill(service) | Self::Crash(service, _) => service != "approver",
            Self::Pause(_) | Self::Cut(_) | Self::Reload => true,
            _ => false,
        };
        Self::catalogue().into_iter().filter(is_brief).collect()
    }

    /// So many faults: the whole catalogue once for each 300, each consumer deleted once, and brief ones for the rest.
    pub fn long_run(count: usize) -> Vec<Self> {
        let mut faults = Self::catalogue().repeat((count / 300).max(1));
        faults.extend([
            Self::DeleteConsumer("INTAKE", "projector"),
            Self::DeleteConsumer("COMMANDS", "approver"),
        ]);
        faults.extend(Self::brief().into_iter().cycle().take(count.saturating_sub(faults.len())));
        faults
    }

    pub fn sample() -> Vec<Self> {
        vec![
            Self::Crash("intake", "after-publish"),
            Self::Crash("projector", "before-commit"),
            Self::Crash("projector", "before-commit"),
            Self::Crash("projector", "after-commit"),
            Self::Crash("approver", "after-publishing-messages"),
            Self::Crash("sender", "before-storing-result"),
            Self::Crash("review", "after-storing-result"),
            Self::Freeze("sender"),
            Self::Kill("review"),
            Self::Kill("mcp"),
            Self::Reload,
            Self::Cut(Link::Nats),
            Self::HalfOpen(Link::Postgres),
            Self::FillStream("SENDS"),
            Self::KillPostgres,
            Self::KillNats(0),
        ]
    }

    pub fn for_a_cluster() -> Vec<Self> {
        let mut faults = STREAMS.map(Self::KillLeader).repeat(2);
        faults.extend([
            Self::Crash("approver", "after-publishing-messages"),
            Self::Crash("projector", "after-commit"),
            Self::Cut(Link::Nats),
        ]);
        faults
    }
}
