//! One look at the whole system, for `draftgate status` and for the gauges.

use super::{
    broker::{Broker, Stream},
    config::Config,
    store::{
        self, Db, event_outbox, held_sends, message_outbox, overview, pauses,
        recovery_notes::{self, Note},
    },
    wire::{Backlog, SystemStatus},
};

/// It is most wanted during an outage, so it gives what it can without the broker.
pub async fn read(config: &Config, db: &mut Db, broker: &Broker) -> store::Result<SystemStatus> {
    let backlog = backlog(broker).await;
    let mut polls = Vec::new();
    for (name, _) in config.sources.iter().filter(|(_, source)| backlog.is_some() && source.poll.is_some()) {
        polls.extend(broker.poll_state(name).await.ok().map(|(state, _)| state));
    }
    let totals = overview::totals(db).await?;
    Ok(SystemStatus {
        backlog,
        oldest_queued_event: event_outbox::oldest(db).await?,
        oldest_queued_message: message_outbox::oldest(db).await?,
        pending_drafts: totals.pending,
        oldest_pending_draft: totals.oldest_pending,
        failed_sends: totals.failed,
        failed_notifications: totals.failed_cards,
        invalid_items: totals.invalid,
        held_sends: held_sends::count(db).await?,
        database_is_behind: recovery_notes::get(db, Note::Behind).await?.is_some(),
        pauses: pauses::all(db).await?,
        polls,
    })
}

async fn backlog(broker: &Broker) -> Option<Backlog> {
    let unworked = async |stream| {
        broker.consumer_info(stream).await.ok()?.map(|info| info.num_pending + info.num_ack_pending)
    };
    Some(Backlog { intake: unworked(Stream::Intake).await?, commands: unworked(Stream::Commands).await? })
}
