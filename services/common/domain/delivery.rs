//! What happens to a draft after its approval.

use super::{Draft, EventType, KeyRecord, Refusal, RefusalCode, Status, Step, Time, record::Cause};

impl KeyRecord {
    pub(super) fn step(
        &mut self,
        draft: Draft,
        step: Step,
        cause: Cause<'_>,
        now: Time,
    ) -> Result<(), Refusal> {
        use Status::{Approved, Cancelled, Failed, Sent};
        let needs_our_sender = matches!(step, Step::Retry | Step::Cancel);
        if needs_our_sender && draft.destination.is_none() && matches!(draft.status, Approved | Failed) {
            return Err(RefusalCode::NoDestination
                .because("your own consumer delivers this send, and it cannot be called back"));
        }
        let (event_type, status) = match (step, draft.status) {
            (Step::Sent, Sent) => return Ok(()),
            // A withdrawal can cancel a send that is already on its way, and the log tells what happened.
            (Step::Sent, Approved | Failed | Cancelled) => (EventType::Sent, Sent),
            (Step::Attempted, status @ (Approved | Cancelled)) => (EventType::Attempted, status),
            (Step::Failed, Approved) => (EventType::Failed, Failed),
            (Step::Retry, Failed) => (EventType::Retried, Approved),
            (Step::Cancel, Approved | Failed) => (EventType::Cancelled, Cancelled),
            (Step::Retry, status) => {
                return Err(RefusalCode::NotFailed
                    .because(format!("only a failed send can be retried, and this draft is {status}")));
            }
            (_, status) => return Err(RefusalCode::NotApproved.because(format!("the draft is {status}"))),
        };
        let reason = cause.reason.filter(|_| status != Sent).map(str::to_owned);
        self.record(event_type, Some(Draft { status, reason, ..draft }), cause, now);
        Ok(())
    }

    /// Cancels the loaded drafts that our sender has yet to deliver, and gives the last of them.
    pub(super) fn cancel_undelivered(&mut self, cause: Cause<'_>, now: Time) -> Option<&Draft> {
        let is_undelivered = |draft: &&Draft| {
            draft.destination.is_some() && matches!(draft.status, Status::Approved | Status::Failed)
        };
        let undelivered: Vec<Draft> = self.drafts.iter().filter(is_undelivered).cloned().collect();
        let last = undelivered.last()?.id;
        for draft in undelivered {
            let cancelled =
                Draft { status: Status::Cancelled, reason: Some("its source withdrew it".into()), ..draft };
            self.record(EventType::Cancelled, Some(cancelled), cause, now);
        }
        self.draft(last)
    }
}
