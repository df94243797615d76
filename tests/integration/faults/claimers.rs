//! Workflows that claim sends. Some report late, twice or never, and each writes down what it did.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::task::JoinSet;

use super::{rig::Rig, workload::post};
use crate::support::*;

pub const KINDS: [&str; 2] = ["claimed", "claimed_once"];
pub const TIMEOUT: Duration = Duration::from_secs(2);
const TOKEN: &str = "claimer-token";
const CLAIMERS_OF_A_KIND: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Conduct {
    Reports,
    Vanishes,
    Declines,
    ReportsLate,
    ReportsTwice,
    Extends,
}

/// Each kind's claims take these in turn, so that even a short run meets them all.
const CONDUCTS: [Conduct; 7] = {
    use Conduct::*;
    [Vanishes, ReportsLate, Reports, Declines, ReportsTwice, Extends, Reports]
};

pub struct Claim {
    /// The answer that gave it.
    pub claimed: Value,
    pub conduct: Conduct,
    /// The status of each answer to `sent`.
    pub sent: Vec<u16>,
}

impl Claim {
    pub fn was_acted_on(&self) -> bool {
        self.conduct != Conduct::Declines
    }
}

pub fn config() -> String {
    let destination = format!("claimed_by = 'claimer', timeout = '{}s'", TIMEOUT.as_secs());
    format!(
        "[sources.claimer]\ntoken = '{TOKEN}'
         [kinds.claimed]\ndestination = {{ {destination} }}
         [kinds.claimed_once]\ndestination = {{ {destination}, at_most_once = true }}"
    )
}

struct Shared {
    http: reqwest::Client,
    review: Vec<String>,
    is_ending: AtomicBool,
    claims: Mutex<Vec<Claim>>,
    offers: Mutex<HashMap<String, usize>>,
}

pub struct Claimers(Arc<Shared>, JoinSet<()>);

impl Claimers {
    pub fn start(rig: &Rig) -> Self {
        let shared = Arc::new(Shared {
            http: http_client(),
            review: rig.urls("review"),
            is_ending: AtomicBool::new(false),
            claims: Mutex::default(),
            offers: Mutex::default(),
        });
        let mut tasks = JoinSet::new();
        for kind in KINDS {
            let turn = Arc::new(AtomicUsize::new(0));
            for _ in 0..CLAIMERS_OF_A_KIND {
                tasks.spawn(shared.clone().claim(kind, turn.clone()));
            }
        }
        Self(shared, tasks)
    }

    pub async fn finish(self) -> Vec<Claim> {
        self.0.is_ending.store(true, Ordering::Relaxed);
        self.1.join_all().await;
        std::mem::take(&mut self.0.claims.lock().unwrap())
    }
}

impl Shared {
    async fn claim(self: Arc<Self>, kind: &'static str, turn: Arc<AtomicUsize>) {
        while !self.is_ending.load(Ordering::Relaxed) {
            let (status, claimed) = self.post("/v1/claims", json!({"kind": kind, "wait": "1s"})).await;
            if status == 204 {
                continue;
            }
            assert_eq!(status, 200, "{claimed}");
            // The wait before the next attempt doubles each time, so no send is let down more than twice.
            let conduct = match self.count_offer(text(&claimed["send"]["id"])) {
                ..3 => CONDUCTS[turn.fetch_add(1, Ordering::Relaxed) % CONDUCTS.len()],
                _ => Conduct::Reports,
            };
            let route = |verb| format!("/v1/claims/{}/{verb}", text(&claimed["claim"]));
            match conduct {
                Conduct::Declines => _ = self.post(&route("failed"), json!({"retry": true})).await,
                Conduct::Extends => _ = self.post(&route("extend"), json!({})).await,
                Conduct::ReportsLate => tokio::time::sleep(TIMEOUT * 2).await,
                Conduct::Reports | Conduct::Vanishes | Conduct::ReportsTwice => {}
            }
            let reports = match conduct {
                Conduct::Vanishes | Conduct::Declines => 0,
                Conduct::ReportsTwice => 2,
                _ => 1,
            };
            let mut sent = Vec::new();
            for _ in 0..reports {
                sent.push(self.post(&route("sent"), json!({"result": claimed["claim"]})).await.0);
            }
            self.claims.lock().unwrap().push(Claim { claimed, conduct, sent });
        }
    }

    /// Returns how often the send has now been handed out.
    fn count_offer(&self, send: &str) -> usize {
        *self.offers.lock().unwrap().entry(send.to_owned()).and_modify(|count| *count += 1).or_insert(1)
    }

    async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        post(&self.http, &self.review, path, TOKEN, "", &body).await
    }
}
