//! A source that hands in one snapshot after another, and waits for none to be applied.

use std::{ops::Range, time::Duration};

use futures_util::{StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tokio::{sync::oneshot, task::JoinHandle};

use super::{
    rig::Rig,
    workload::{PRIVATE, insist, post},
};
use crate::support::*;

pub const KIND: &str = "listed";
const TOKEN: &str = "export-token";
const ENTITIES_AT_A_TIME: usize = 12;

pub struct Snapshot {
    pub run: String,
    pub entities: Vec<String>,
    /// How the run has ended, or null if nothing is known of it.
    pub state: Value,
}

pub fn config(destination: &str) -> String {
    format!(
        "[sources.export]\ntoken = '{TOKEN}'\nmax_vanish = 1.0
         [kinds.{KIND}]\ndestination.webhook = '{destination}/listed/edition-0'"
    )
}

pub struct Exporter(oneshot::Sender<()>, JoinHandle<Vec<Snapshot>>);

impl Exporter {
    pub fn start(rig: &Rig, seed: u64) -> Self {
        let (intake, (end, mut ended)) = (rig.urls("intake"), oneshot::channel::<()>());
        let export = async move {
            let (http, mut random, mut snapshots) =
                (http_client(), SmallRng::seed_from_u64(seed), Vec::new());
            while tokio::time::timeout(Duration::from_secs(1), &mut ended).await.is_err() {
                // Each run drops the oldest entity for good, and some others for a while.
                let number = snapshots.len();
                let listed =
                    (number..number + ENTITIES_AT_A_TIME).filter(|_| random.random_bool(0.9)).collect();
                snapshots.push(hand_in(&http, &intake, number, listed).await);
            }
            snapshots
        };
        Self(end, tokio::spawn(export))
    }

    pub async fn finish(self) -> Vec<Snapshot> {
        drop(self.0);
        self.1.await.unwrap()
    }
}

/// The two halves of the rows and the run's end race each other.
async fn hand_in(http: &reqwest::Client, intake: &[String], number: usize, listed: Vec<usize>) -> Snapshot {
    let call = async |route: String, body: Value| {
        let (status, answer) =
            post(http, intake, &format!("/v1/intake/export/{route}"), TOKEN, "", &body).await;
        assert_eq!(status, 200, "{answer}");
        answer
    };
    let run = text(&call("snapshots".into(), json!({})).await["run"]).to_owned();
    let row = |entity: &usize| {
        let version = (number + entity) / 5;
        json!({"entity": entity, "kind": KIND, "version": version, "body": format!("{PRIVATE} at {version}")})
    };
    let rows = |part: Range<usize>| {
        call(format!("rows?snapshot={run}&first={}", part.start), listed[part].iter().map(row).collect())
    };
    let (half, all) = (listed.len() / 2, listed.len());
    tokio::join!(
        rows(0..half),
        rows(half..all),
        call("snapshots/end".into(), json!({"run": run, "rows": all}))
    );
    Snapshot { run, entities: listed.iter().map(usize::to_string).collect(), state: Value::Null }
}

/// Notes how each run has ended. Once the backlog is worked, none needs long.
pub async fn read_states(rig: &Rig, snapshots: &mut [Snapshot]) {
    let (http, review) = (&rig.system.http, &rig.urls("review"));
    let read = |snapshot: &Snapshot| {
        let path = format!("/v1/snapshots/export?run={}&wait=5s", snapshot.run);
        insist(review, move |url| http.get(format!("{url}{path}")).bearer_auth(TOKEN))
    };
    let reports: Vec<(u16, Value)> = stream::iter(&*snapshots).map(read).buffered(32).collect().await;
    for (snapshot, (_, mut report)) in snapshots.iter_mut().zip(reports) {
        snapshot.state = report["state"].take();
    }
}
