//! What happens to a draft after its approval.

use super::{Draft, EventType, KeyRecord, Refusal, RefusalCode, Status, Step, Time, record::Cause};

/// The name under which our sender reports.
pub const SENDER: &str = "draftgate:sender";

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
            (Step::Sent | Step::PartlySent, Sent) => return Ok(()),
            // A send can be cancelled while it is on its way, and the log tells what happened.
            (Step::Sent | Step::PartlySent, Approved | Failed | Cancelled) => (EventType::Sent, Sent),
            (Step::Attempted, status @ (Approved | Cancelled)) => (EventType::Attempted, status),
            (Step::Failed, Approved) => (EventType::Failed, Failed),
            // A last attempt whose report comes after the cancellation still leaves its doubt.
            (Step::Failed, Cancelled) if cause.may_have_arrived => (EventType::Attempted, Cancelled),
            (Step::Retry, Failed) => (EventType::Retried, Approved),
            (Step::Cancel, Approved | Failed) => {
                self.cancel(Draft { reason: cause.reason.map(str::to_owned), ..draft }, cause, now);
                return Ok(());
            }
            (Step::Retry, status) => {
                return Err(RefusalCode::NotFailed
                    .because(format!("only a failed send can be retried, and this draft is {status}")));
            }
            (_, status) => return Err(RefusalCode::NotApproved.because(format!("the draft is {status}"))),
        };
        let reason = match status {
            Sent if matches!(step, Step::Sent) => None,
            // A late report does not change why it was cancelled.
            Cancelled => draft.reason.clone(),
            _ => cause.reason.map(str::to_owned),
        };
        let may_have_arrived = status != Sent && (draft.may_have_arrived || cause.may_have_arrived);
        self.record(event_type, Some(Draft { status, reason, may_have_arrived, ..draft }), cause, now);
        Ok(())
    }

    fn cancel(&mut self, draft: Draft, cause: Cause<'_>, now: Time) {
        let cause = Cause { may_have_arrived: self.under_way.contains(&draft.id), ..cause };
        let may_have_arrived = draft.may_have_arrived || cause.may_have_arrived;
        let cancelled = Draft { status: Status::Cancelled, may_have_arrived, ..draft };
        self.record(EventType::Cancelled, Some(cancelled), cause, now);
    }

    /// Cancels the loaded drafts that our sender has yet to deliver, and gives the last of them.
    pub(super) fn cancel_undelivered(&mut self, cause: Cause<'_>, now: Time) -> Option<&Draft> {
        let is_undelivered = |draft: &&Draft| {
            draft.destination.is_some() && matches!(draft.status, Status::Approved | Status::Failed)
        };
        let undelivered: Vec<Draft> = self.drafts.iter().filter(is_undelivered).cloned().collect();
        let last = undelivered.last()?.id;
        for draft in undelivered {
            self.cancel(Draft { reason: Some("its source withdrew it".into()), ..draft }, cause, now);
        }
        self.draft(last)
    }
}
