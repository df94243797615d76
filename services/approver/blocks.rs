//! Blocks a recipient. Only the leading approver approves, so a send is either approved before the block and
//! cancelled by it, or refused after it.

use super::gate::Gate;
use crate::{
    domain::{Actor, Digest, Draft, Refusal},
    ledger::{Ledger, blocks},
    store,
};

impl Gate<'_> {
    /// Gives how many sends it cancelled. The ledger must hold the recipient's undelivered drafts.
    pub async fn set_blocked(
        &mut self,
        ledger: &mut Ledger,
        recipient: Digest,
        is_blocked: bool,
        by: &Actor,
    ) -> store::Result<Result<u64, Refusal>> {
        let now = ledger.now;
        if let Err(refusal) = ledger.record(recipient).set_blocked(is_blocked, by, now) {
            return Ok(Err(refusal));
        }
        self.known_blocks.insert(recipient, is_blocked);
        self.unblocked.clear();
        if !is_blocked {
            return Ok(Ok(0));
        }
        let undelivered: Vec<Draft> =
            ledger.records().flat_map(|record| record.undelivered_to(recipient)).cloned().collect();
        let mut cancelled = 0;
        for draft in undelivered {
            // One that has just been delivered is left to its report.
            if self.prepare_cancel(ledger, draft.key, draft.id).await?.is_ok() {
                ledger.record(draft.key).cancel_blocked(draft, by, now);
                cancelled += 1;
            }
        }
        Ok(Ok(cancelled))
    }

    pub async fn refusal_if_blocked(
        &self,
        ledger: &mut Ledger,
        draft: &Draft,
    ) -> store::Result<Option<Refusal>> {
        if self.unblocked.contains(&(draft.id, draft.revision)) {
            return Ok(None);
        }
        blocks::refusal_of(ledger.db(), draft, |key| self.known_blocks.get(&key).copied()).await
    }
}
