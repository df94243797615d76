//! One transaction for a batch of messages.

use std::collections::HashSet;

use uuid::Uuid;

use super::{Projector, fetch::Arrival};
use crate::common::{
    batch::BatchWork,
    domain::{Digest, Outcome, Proposal, Verdict},
    ledger::Ledger,
    mapping::Item,
    store::{
        self, kept_messages,
        outcomes::{self, NewOutcome},
        seen_events,
    },
    wire::FieldError,
};

impl BatchWork for Projector {
    type Item = Arrival;
    const JOB: &'static str = "project messages";

    async fn commit(&self, arrivals: &[Arrival]) -> store::Result<()> {
        let proposals: Vec<&Proposal> =
            arrivals.iter().flat_map(|arrival| &arrival.items).filter_map(Item::proposal).collect();
        let keys = proposals.iter().map(|proposal| proposal.key).collect();
        let identities: Vec<Digest> = proposals.iter().filter_map(|proposal| proposal.identity).collect();
        let mut ledger = Ledger::open(self.store.begin().await?, keys).await?;
        let mut seen = Seen { all: seen_events::among(ledger.db(), &identities).await?, new: Vec::new() };

        let mut rows = Vec::with_capacity(arrivals.len());
        for arrival in arrivals {
            for (place, item) in (0..).zip(&arrival.items) {
                let (verdict, entity) = match item {
                    Item::Proposal(proposal) => {
                        (self.weigh(proposal, &mut ledger, &mut seen), Some(&proposal.name.entity))
                    }
                    Item::Invalid { error, entity } => (Verdict::invalid(error.to_string()), entity.as_ref()),
                    Item::Ignored(reason) => (Verdict::new(Outcome::Ignored, None).because(*reason), None),
                };
                rows.push(NewOutcome {
                    message: &arrival.message,
                    stream_sequence: arrival.delivery.sequence,
                    entity: entity.map(String::as_str),
                    proposal: item.proposal(),
                    place,
                    verdict,
                });
            }
        }

        let now = ledger.now;
        let invalid = rows
            .iter()
            .filter(|row| row.verdict.outcome == Outcome::Invalid)
            .map(|row| row.message)
            .collect();
        seen_events::add(ledger.db(), &seen.new, now).await?;
        kept_messages::keep(ledger.db(), invalid).await?;
        outcomes::record(ledger.db(), rows).await?;
        let unpublished = ledger.commit(&self.broker.names).await?;

        for arrival in arrivals {
            self.broker.ack(&arrival.delivery).await;
        }
        self.relay.hand_over(unpublished).await;
        Ok(())
    }

    fn set_aside(arrival: &mut Arrival, reason: &str) {
        arrival.items = vec![FieldError::whole(reason).into()];
    }
}

struct Seen {
    all: HashSet<Digest>,
    new: Vec<Digest>,
}

impl Projector {
    fn weigh(&self, proposal: &Proposal, ledger: &mut Ledger, seen: &mut Seen) -> Verdict {
        let policy = &self.config.kind(&proposal.name.kind).policy;
        let seen_before = proposal.identity.is_some_and(|identity| seen.all.contains(&identity));
        let now = ledger.now;
        let verdict = ledger.record(proposal.key).propose(proposal, policy, seen_before, Uuid::now_v7(), now);
        if let Some(identity) = proposal.identity
            && !verdict.outcome.is_provisional()
            && seen.all.insert(identity)
        {
            seen.new.push(identity);
        }
        verdict
    }
}
