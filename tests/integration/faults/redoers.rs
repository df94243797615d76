//! Pairs of reviewers who bring back the same ended draft at once.

use std::{sync::Arc, time::Duration};

use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use tokio::task::JoinSet;

use super::{agents, exporter, reviewers::Giver, workload::Clients};
use crate::support::*;

const PAIRS: u64 = 2;
const ENDS: [&str; 6] = ["rejected", "failed", "cancelled", "expired", "withdrawn", "sent"];

pub fn start(clients: &Arc<Clients>, tasks: &mut JoinSet<()>) {
    for pair in 0..PAIRS {
        tasks.spawn(clients.clone().redo(pair));
    }
}

impl Clients {
    async fn redo(self: Arc<Self>, pair: u64) {
        let mut random = SmallRng::seed_from_u64(self.seed << 8 | pair);
        while self.goes_on() {
            tokio::time::sleep(Duration::from_millis(random.random_range(200..1000))).await;
            let status = *ENDS.choose(&mut random).unwrap();
            let mut page = self.list(&format!("status={status}&limit=3")).await;
            // What agents and the exporter were told is checked as if nobody else touched their keys.
            page.retain(|draft| draft["kind"] != agents::KIND && draft["kind"] != exporter::KIND);
            let Some(old) = page.choose(&mut random) else { continue };
            let redo =
                |by| self.follow_up(by, "redo", old.clone(), json!({"although_sent": status == "sent"}));
            let rival = async {
                if status == "failed" && old["kind"] == "hook" {
                    return self.follow_up(Giver::Second, "retry", old.clone(), json!({})).await.and(None);
                }
                redo(Giver::Second).await
            };
            let (first, second) = tokio::join!(redo(Giver::Support), rival);
            if let Some(new) = first.or(second) {
                self.decide(Giver::Support, new, 0.0, &mut random).await;
                // The old draft is still on someone's screen.
                redo(Giver::Second).await;
            }
        }
    }
}
