//! Cuts a large batch into two that share no key. Committed side by side, one is weighed while Postgres writes the
//! other. A key always falls into the same half, so its messages keep their order.

use tokio::{sync::mpsc, task::JoinSet};

use super::{Projector, fetch::Fetched};
use crate::{domain::Item, ledger::projection::Arrival};

/// Below this many items, a second transaction costs more than it saves.
const LEAST_ITEMS: usize = 300;

/// A half waits only for the same half of the batch before it. A batch that stays whole waits for both.
pub(super) async fn run(projector: Projector, mut batches: mpsc::Receiver<Vec<Fetched>>) {
    let mut running = [JoinSet::new(), JoinSet::new()];
    while let Some(batch) = batches.recv().await {
        let Some(sides) = sides(&batch) else {
            finish(&mut running).await;
            projector.clone().settle(batch).await;
            continue;
        };
        let mut halves = [Vec::new(), Vec::new()];
        std::iter::zip(sides, batch).for_each(|(side, fetched)| halves[side].push(fetched));
        for (half, running) in std::iter::zip(halves, &mut running).filter(|(half, _)| !half.is_empty()) {
            std::mem::take(running).join_all().await;
            running.spawn(projector.clone().settle(half));
        }
    }
    finish(&mut running).await;
}

async fn finish(running: &mut [JoinSet<()>; 2]) {
    for half in std::mem::take(running) {
        half.join_all().await;
    }
}

/// Gives each message's half, unless the batch is small or one of its messages belongs to neither half alone.
fn sides(batch: &[Fetched]) -> Option<Vec<usize>> {
    let arrivals = || batch.iter().map(|(_, arrival)| arrival);
    let items: usize = arrivals().map(|arrival| arrival.items.len()).sum();
    (items >= LEAST_ITEMS).then(|| arrivals().map(side).collect())?
}

fn side(arrival: &Arrival) -> Option<usize> {
    // The parts of a snapshot all write to their run.
    if arrival.message.snapshot.is_some() {
        return None;
    }
    let proposals = arrival.items.iter().filter_map(Item::proposal);
    let mut sides = proposals.map(|proposal| usize::from(proposal.key.0[0] >= 128));
    let side = sides.next().unwrap_or(0);
    sides.all(|other| other == side).then_some(side)
}
