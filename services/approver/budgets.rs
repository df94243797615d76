//! Counts a batch's approvals against their budgets, with one read before them and one write after. Only the
//! leading approver spends from these budgets, so nothing changes them in between.

use std::collections::{HashMap, VecDeque};

use crate::{
    domain::{Budget, Digest, Refusal, Time, guards::Exhausted},
    store::{
        self, Db,
        spending::{self, Spent},
    },
};

#[derive(Default)]
pub(super) struct Budgets {
    tallies: HashMap<Digest, Tally>,
    unsaved: Vec<Spent>,
}

struct Tally {
    last_number: i64,
    /// For each of the next uses, when the spending was made that must leave the window first.
    oldest_counted: VecDeque<Option<Time>>,
}

impl Budgets {
    /// Reads what is needed to use each budget as often as it is listed.
    pub async fn prepare(&mut self, db: &mut Db, uses: &[Budget], now: Time) -> store::Result<()> {
        let mut counted: HashMap<Digest, (&Budget, i64)> = HashMap::new();
        for budget in uses {
            counted.entry(budget.id).or_insert((budget, 0)).1 += 1;
        }
        let wanted = Vec::from_iter(counted.into_values());
        self.save(db).await?;
        for ((budget, _), ahead) in wanted.iter().zip(spending::ahead(db, &wanted).await?) {
            let (limit, mut oldest_counted) = (budget.allowance.limit, VecDeque::from(ahead.oldest_counted));
            // Past the limit, it is this batch's own spending that stands in the way.
            oldest_counted.iter_mut().skip(limit.get() as usize).for_each(|time| *time = Some(now));
            self.tallies.insert(budget.id, Tally { last_number: ahead.last_number, oldest_counted });
        }
        Ok(())
    }

    /// Refuses if any of the budgets is used up. An edit can bring in one that was not prepared.
    pub async fn refusal(
        &mut self,
        db: &mut Db,
        budgets: &[Budget],
        now: Time,
    ) -> store::Result<Option<Refusal>> {
        for budget in budgets {
            if self.next_in_the_way(budget).is_none() {
                self.prepare(db, std::slice::from_ref(budget), now).await?;
            }
        }
        let oldest_counted = budgets.iter().map(|budget| self.next_in_the_way(budget).flatten()).collect();
        Ok(Exhausted::among(budgets, oldest_counted, now).map(|exhausted| exhausted.refusal()))
    }

    /// Counts one use of each budget, which [`Self::refusal`] must have let pass.
    pub fn spend(&mut self, budgets: &[Budget], now: Time) {
        for budget in budgets {
            let tally = self.tallies.get_mut(&budget.id).expect("the check has read it");
            tally.oldest_counted.pop_front();
            tally.last_number += 1;
            let expires_at = now + budget.allowance.per.delta();
            self.unsaved.push(Spent { budget: budget.id, number: tally.last_number, at: now, expires_at });
        }
    }

    /// Must come before the commit.
    pub async fn save(&mut self, db: &mut Db) -> store::Result<()> {
        spending::add(db, &std::mem::take(&mut self.unsaved)).await
    }

    fn next_in_the_way(&self, budget: &Budget) -> Option<Option<Time>> {
        self.tallies.get(&budget.id)?.oldest_counted.front().copied()
    }
}
