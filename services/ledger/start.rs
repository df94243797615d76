//! Records that delivery attempts begin, many in one transaction. It holds the locks that a cancellation, a
//! withdrawal and a pause also take, so that each of them comes either wholly before an attempt or after its start.

use std::{sync::Arc, time::Duration};

use uuid::Uuid;

use super::blocks;
use crate::{
    config::Config,
    domain::{Draft, Pause, Status, Time},
    store::{
        self, Db, Store, keys, pauses,
        send_order::{self, Standing},
        tasks::{self, Claim, Due},
    },
    support::fail_point,
};

/// The end of the earlier send makes the task due at once, unless it has been tried before.
const TURN_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Start {
    pub claim: Claim,
    /// Only what its approval has fixed is read from this copy.
    pub draft: Draft,
}

/// Why an attempt does not begin.
pub(super) enum Obstacle {
    Paused,
    Held,
    /// The draft is no longer approved, or the claim is lost.
    Gone,
    Blocked,
    OvertakenBy(Uuid),
    WindowClosed {
        now: Time,
        opening: Time,
    },
    /// It waits for its time or for its key's earlier send, and has been put back.
    NotYet(Duration),
}

/// Begins each attempt, or gives its obstacle.
pub(super) async fn record(
    store: Store,
    config: Arc<Config>,
    starts: Vec<Start>,
) -> store::Result<Vec<Option<Obstacle>>> {
    let mut transaction = store.begin_batch(starts.len()).await?;
    let db = &mut *transaction;
    let now = keys::lock(db, &Vec::from_iter(starts.iter().map(|start| start.draft.key))).await?;
    let pauses = pauses::lock(db, false).await?;
    let standings =
        send_order::standings(db, &Vec::from_iter(starts.iter().map(|start| start.draft.id))).await?;
    let recipients = Vec::from_iter(starts.iter().map(|start| blocks::recipient_keys(&start.draft)));
    let blocked = blocks::any_blocked(db, &recipients).await?;

    let moment = Moment { config: &config, pauses, now };
    let (mut obstacles, mut free) = (Vec::new(), Vec::new());
    for (start, is_blocked) in starts.iter().zip(blocked) {
        let obstacle = moment.obstacle(db, &start.draft, standings.get(&start.draft.id), is_blocked).await?;
        match obstacle {
            None => free.push(&start.claim),
            // The task is put back under the key's lock, so that a new due time or the end of the earlier
            // send finds it waiting.
            Some(Obstacle::NotYet(pause)) => {
                _ = tasks::give_back(db, &start.claim, Due::After(pause)).await?
            }
            Some(_) => {}
        }
        obstacles.push(obstacle);
    }
    let begun = tasks::begin_deliveries(db, &free).await?;
    for (Start { claim, .. }, obstacle) in starts.iter().zip(&mut obstacles) {
        if !begun.contains(&(claim.draft, claim.token)) {
            obstacle.get_or_insert(Obstacle::Gone);
        }
    }
    if !begun.is_empty() {
        fail_point::pass("before-commit");
    }
    transaction.commit().await?;
    if !begun.is_empty() {
        fail_point::pass("after-commit");
    }
    Ok(obstacles)
}

/// What holds for all attempts of a batch.
struct Moment<'a> {
    config: &'a Config,
    pauses: Vec<Pause>,
    now: Time,
}

impl Moment<'_> {
    async fn obstacle(
        &self,
        db: &mut Db,
        draft: &Draft,
        standing: Option<&Standing>,
        is_blocked: bool,
    ) -> store::Result<Option<Obstacle>> {
        let now = self.now;
        if self.pauses.iter().any(|pause| pause.covers(&draft.kind)) {
            return Ok(Some(Obstacle::Paused));
        }
        if standing.is_some_and(|standing| standing.is_held) {
            return Ok(Some(Obstacle::Held));
        }
        let Some(standing) = standing.filter(|standing| standing.status == Status::Approved) else {
            return Ok(Some(Obstacle::Gone));
        };
        // A block cancels such sends, but a restore can bring back one whose cancellation was lost.
        if is_blocked {
            return Ok(Some(Obstacle::Blocked));
        }
        if standing.is_followed
            && let Some(later) = send_order::overtaken_by(db, draft).await?
        {
            return Ok(Some(Obstacle::OvertakenBy(later)));
        }
        if let Some(wait) = standing.due_at.filter(|due| *due > now).and_then(|due| (due - now).to_std().ok())
        {
            return Ok(Some(Obstacle::NotYet(wait)));
        }
        let opening = self.config.kind(&draft.kind).policy.schedule.next_open(now);
        if opening > now {
            return Ok(Some(Obstacle::WindowClosed { now, opening }));
        }
        Ok(standing.is_behind.then_some(Obstacle::NotYet(TURN_PAUSE)))
    }
}
