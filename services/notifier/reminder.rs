//! One reminder in a card's thread, before its draft expires.

use std::{sync::Arc, time::Duration};

use chrono::Utc;

use super::{Notifier, card};
use crate::{
    config::Notify,
    domain::Draft,
    ledger::{
        copies,
        worker::{Job, Next, TaskResult},
    },
    store::{
        self,
        cards::{self, Card},
        copies::Original,
        tasks::{JobName, Task},
    },
};

pub(super) struct Reminder(pub Arc<Notifier>);

/// Returns the time until the reminder, or `None` if none is owed.
pub(super) fn time_until(notify: &Notify, draft: &Draft, card: &Card) -> Option<Duration> {
    let is_owed =
        draft.is_pending() && !draft.is_overdue(Utc::now()) && card.reminded_for != Some(draft.expires_at);
    let due = draft.expires_at - notify.remind_before.filter(|_| is_owed)?.delta();
    Some((due - Utc::now()).to_std().unwrap_or_default())
}

impl Job for Reminder {
    const NAME: JobName = JobName::Remind;

    fn capacity(&self, _: &str) -> usize {
        1
    }

    async fn work(&self, task: &Task) -> store::Result<TaskResult> {
        let (Notifier { config, store, slack, .. }, draft) = (&*self.0, &task.draft);
        let card = self.0.card_of(draft).await?;
        let (Some(notify), Some(slack), Some(card)) =
            (config.notify_of(&draft.kind, &draft.scope), slack, card)
        else {
            return Ok(Next::Done.quietly());
        };
        match time_until(notify, draft, &card) {
            None => return Ok(Next::Done.quietly()),
            // A revision has moved the expiry.
            Some(wait) if !wait.is_zero() => return Ok(Next::After(wait).quietly()),
            Some(_) => {}
        }
        if let Err(failure) = slack.show((&card.channel, None), card::reminder(draft, &card.posted_as)).await
        {
            return store::in_time(self.0.after_failure(task, failure)).await;
        }
        store::in_time(async {
            cards::note_reminder(&mut *store.db().await?, draft.id, draft.expires_at).await
        })
        .await?;
        copies::try_now(store, &self.0.broker, Original::Card(draft.id)).await;
        Ok(Next::Done.quietly())
    }
}
