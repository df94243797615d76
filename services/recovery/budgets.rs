//! Counts restored approvals against today's budgets. Their use needs no copy, since it follows from the log.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::{
    config::Config,
    domain::{CloudEvent, Digest, Draft, EventData, Time},
    store::{self, Db, copies::Uses, events, restored_spending},
};

const EVENTS_AT_A_TIME: usize = 200;

/// The uses that are still within their windows, by budget and draft.
pub(super) struct Spent<'a> {
    config: &'a Config,
    now: Time,
    uses: BTreeMap<(Digest, Uuid), Uses>,
}

impl<'a> Spent<'a> {
    /// Must come before the restore prunes or erases again, which takes approvals or their recipients away.
    pub async fn by_restored_events(db: &mut Db, config: &'a Config) -> anyhow::Result<Self> {
        let mut spent = Self { config, now: store::now(db).await?, uses: BTreeMap::new() };
        for ids in restored_spending::arrived_approvals(db).await?.chunks(EVENTS_AT_A_TIME) {
            for event in events::by_id(db, ids).await? {
                let approval: CloudEvent<EventData> = serde_json::from_str(&event.payload)?;
                approval.data.draft.iter().for_each(|draft| spent.count(draft));
            }
        }
        Ok(spent)
    }

    pub fn count(&mut self, approved: &Draft) {
        let Some(spent_at) = approved.decided_at else { return };
        let mut budgets = self.config.kind(&approved.kind).budgets.for_approving(approved);
        let mut rules = self.config.auto_approve.iter();
        budgets.extend(
            rules
                .find(|rule| approved.decided_by == Some(rule.actor().to_string()))
                .map(|rule| rule.budget()),
        );
        for budget in budgets {
            let expires_at = spent_at + budget.allowance.per.delta();
            if expires_at > self.now {
                self.uses.insert((budget.id, approved.id), Uses { count: 1, spent_at, expires_at });
            }
        }
    }

    pub async fn save(self, db: &mut Db) -> store::Result<()> {
        let uses = Vec::from_iter(self.uses.into_iter().map(|((budget, _), uses)| (budget, uses)));
        restored_spending::add(db, &uses).await
    }
}
