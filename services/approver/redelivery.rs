//! The commands that steer a delivery after its approval. A restored database has the draft and
//! may lack its task, which is then made again from today's config.

use uuid::Uuid;

use super::gate::{Decision, Gate};
use crate::{
    contract::Names,
    domain::{Action, Command, Digest, Draft, RefusalCode, Status, Step},
    ledger::{Ledger, effects, fixed_request::FixedRequest},
    store::{
        Db, events, held_sends, send_order,
        tasks::{self, Change, Delivery, JobName, NewTask},
    },
};

impl Gate<'_> {
    pub async fn prepare_step(&mut self, ledger: &mut Ledger, key: Digest, id: Uuid, step: Step) -> Decision {
        if !matches!(step, Step::Cancel | Step::Retry) {
            return Ok(Ok(()));
        }
        self.save_deliveries(ledger).await?;
        let draft = ledger.record(key).draft(id).cloned();
        if let (Step::Retry, Some(failed @ Draft { status: Status::Failed, .. })) = (step, &draft)
            && let Some(later) = send_order::overtaken_by(ledger.db(), failed).await?
        {
            return Ok(Err(
                RefusalCode::Superseded.because(format!("the later send {later} has already left"))
            ));
        }
        match (step, tasks::delivery_of(ledger.db(), id).await?, draft) {
            (Step::Cancel, Delivery::Arrived, _) => {
                Ok(Err(RefusalCode::InFlight.because("the send has just been delivered")))
            }
            (Step::Cancel, Delivery::UnderWay, _) => {
                ledger.record(key).under_way.push(id);
                Ok(Ok(()))
            }
            (Step::Retry, Delivery::Missing, Some(draft)) if draft.status == Status::Failed => {
                self.add_task(ledger.db(), &draft).await
            }
            _ => Ok(Ok(())),
        }
    }

    /// Publishes a held send again, which the broker refuses if it has it, and lets its delivery go on.
    pub async fn release(&mut self, ledger: &mut Ledger, key: Digest, id: Uuid, by: &str) -> Decision {
        self.save_deliveries(ledger).await?;
        let is_held = held_sends::contains(ledger.db(), id).await?;
        let held = ledger.record(key).draft(id).filter(|draft| is_held && draft.status == Status::Approved);
        let Some(draft) = held.cloned() else {
            return Ok(Err(RefusalCode::NotHeld.because("the draft's send is not held")));
        };
        let (delivery, now) = (tasks::delivery_of(ledger.db(), id).await?, ledger.now);
        if delivery == Delivery::Arrived {
            let reason = Some("it had been delivered, and only the report was lost".to_owned());
            let sent = Command {
                draft: id,
                revision: None,
                by: by.to_owned(),
                action: Action::Step(Step::Sent),
                reason,
                usage: None,
                may_have_arrived: false,
            };
            return Ok(ledger.record(key).decide(&sent, &self.config.kind(&draft.kind).policy, now));
        }
        if let Err(refusal) = self.require_unpaused(&draft.kind) {
            return Ok(Err(refusal));
        }
        if delivery == Delivery::Missing
            && let Err(refusal) = self.add_task(ledger.db(), &draft).await?
        {
            return Ok(Err(refusal));
        }
        tasks::change(ledger.db(), JobName::Deliver, Change::AwaitSend, &[id]).await?;
        held_sends::remove(ledger.db(), &[id]).await?;
        let approval = events::approval_of(ledger.db(), &draft).await?;
        ledger
            .messages
            .extend(approval.and_then(|approval| effects::send(&approval, &Names::new(&self.config.prefix))));
        ledger.record(key).release(draft, by, now);
        Ok(Ok(()))
    }

    /// The task waits to be started.
    async fn add_task(&self, db: &mut Db, draft: &Draft) -> Decision {
        if draft.destination.is_none() {
            return Ok(Ok(()));
        }
        let approval = events::approval_of(db, draft).await?;
        let send = approval.as_ref().and_then(|approval| approval.send(&self.config.prefix));
        let Some((destination, send)) = self.config.kind(&draft.kind).destination.as_deref().zip(send) else {
            return Ok(Err(RefusalCode::NoDestination.because("the kind no longer has a destination")));
        };
        let input = match FixedRequest::new(destination, send.data) {
            Ok(request) => Some(request.into_task_input(&send)),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let task = NewTask { draft: draft.id, lane: &draft.kind, delay: None, input };
        tasks::add(db, JobName::Deliver, &[task]).await.map(Ok)
    }
}
