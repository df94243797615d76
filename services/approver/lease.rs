//! Makes one approver the leader, so that commands are applied in one order. The others stand by.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use uuid::Uuid;

use crate::store::{self, Db, Store, approver_lease};

/// How long commands wait after the leader has died.
const DURATION: Duration = Duration::from_secs(5);
const RENEW_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Lease {
    store: Store,
    holder: Uuid,
    /// `None` once another approver is known to have taken it.
    renewed_at: Mutex<Option<Instant>>,
}

impl Lease {
    pub fn new(store: Store) -> Self {
        Self { store, holder: Uuid::new_v4(), renewed_at: Mutex::default() }
    }

    /// Returns whether this approver leads now.
    pub async fn take(&self) -> store::Result<bool> {
        let take = async { approver_lease::take(&mut *self.store.db().await?, self.holder, DURATION).await };
        Ok(self.note(store::in_time(take).await?))
    }

    /// Returns whether this approver still leads. In a transaction, none can take over until it ends.
    pub async fn renew(&self, db: &mut Db) -> store::Result<bool> {
        Ok(self.note(approver_lease::renew(db, self.holder, DURATION).await?))
    }

    /// As [`Self::renew`], between batches. It asks the database only if no batch has just done so.
    pub async fn keep(&self) -> store::Result<bool> {
        let renewed_at = *self.renewed_at.lock().expect("no holder of the lock panics");
        match renewed_at {
            None => Ok(false),
            Some(time) if time.elapsed() < RENEW_EVERY => Ok(true),
            Some(_) => store::in_time(async { self.renew(&mut *self.store.db().await?).await }).await,
        }
    }

    /// Spares the next leader the wait. If it fails, the lease runs out by itself.
    pub async fn give_up(&self) {
        let end =
            async { approver_lease::renew(&mut *self.store.db().await?, self.holder, Duration::ZERO).await };
        _ = store::promptly(end).await;
    }

    fn note(&self, is_held: bool) -> bool {
        *self.renewed_at.lock().expect("no holder of the lock panics") = is_held.then(Instant::now);
        is_held
    }
}
