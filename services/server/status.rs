//! One look at the whole system, for `draftgate status` and for the gauges.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;

use super::reload::NOTE_INTERVAL;
use crate::{
    broker::Broker,
    config::Config,
    contract::{Backlog, GatewayState, RefusedConfig, RefusedWebhook, Stream, SystemStatus},
    domain::Visibility,
    store::{
        self, Db, blocks, claims, copies, event_outbox,
        gateways::{self, StoredGateway},
        held_sends, message_outbox, overview, pauses,
        recovery_notes::{self, Note},
        scheduled_sends, snapshots, stuck_messages,
    },
};

const REFUSAL_SHOWN_FOR: TimeDelta = TimeDelta::days(1);
const REFUSALS_TIMEOUT: Duration = Duration::from_secs(1);

/// Reads the system's status. It leaves out what needs an unreachable broker, since it is most wanted during
/// an outage.
pub async fn read(config: &Config, db: &mut Db, broker: &Broker) -> store::Result<SystemStatus> {
    let (backlog, refused_webhooks, refused_config) =
        tokio::join!(backlog(broker), refused_webhooks(config, broker), refused_config(broker));
    let mut polls = Vec::new();
    for (name, _) in config.sources.iter().filter(|(_, source)| backlog.is_some() && source.poll.is_some()) {
        polls.extend(broker.poll_state(name).await.ok().map(|stored| stored.state));
    }
    let gateways = gateways::named(db, &Vec::from_iter(config.gateways.keys().map(String::as_str))).await?;
    let state =
        |StoredGateway { name, checked_at, error, tools }| GatewayState { name, checked_at, tools, error };
    let totals = overview::totals(db).await?;
    Ok(SystemStatus {
        backlog,
        oldest_queued_event: event_outbox::oldest(db).await?,
        oldest_queued_message: message_outbox::oldest(db).await?,
        oldest_queued_copy: copies::oldest(db).await?,
        stuck_messages: stuck_messages::current(db).await?,
        pending_drafts: totals.pending,
        oldest_pending_draft: totals.oldest_pending,
        failed_sends: totals.failed,
        retried_sends: overview::retried_sends(db, &Visibility::Everything).await?,
        unwritten_drafts: overview::unwritten_drafts(db, &Visibility::Everything).await?,
        refused_webhooks,
        refused_config,
        failed_notifications: totals.failed_cards,
        invalid_items: totals.invalid,
        held_sends: held_sends::count(db).await?,
        blocked_recipients: blocks::count(db).await?,
        scheduled_sends: scheduled_sends::count(db).await?,
        claims: claims::counts(db).await?,
        database_is_behind: recovery_notes::get(db, Note::Behind).await?.is_some(),
        pauses: pauses::all(db).await?,
        polls,
        snapshots: snapshots::latest(db, &Vec::from_iter(config.sources.keys().map(String::as_str))).await?,
        gateways: gateways.into_iter().map(state).collect(),
    })
}

/// Lists the recent refusals, or none while the broker does not answer.
pub async fn refused_webhooks(config: &Config, broker: &Broker) -> Vec<RefusedWebhook> {
    let reads = join_all(config.sources.keys().map(|source| broker.last_refused_webhook(source)));
    let found = tokio::time::timeout(REFUSALS_TIMEOUT, reads).await.unwrap_or_default();
    found
        .into_iter()
        .flatten()
        .flatten()
        .filter(|refused| Utc::now() - refused.at < REFUSAL_SHOWN_FOR)
        .collect()
}

/// Gives the last refusal of a config, if its process still repeats it.
pub async fn refused_config(broker: &Broker) -> Option<RefusedConfig> {
    let last = tokio::time::timeout(REFUSALS_TIMEOUT, broker.last_refused_config()).await.ok()?.ok()?;
    last.filter(|refused| Utc::now() < refused.at + 3 * NOTE_INTERVAL)
}

async fn backlog(broker: &Broker) -> Option<Backlog> {
    let unworked = async |stream| {
        broker.consumer_info(stream).await.ok()?.map(|info| info.num_pending + info.num_ack_pending)
    };
    Some(Backlog { intake: unworked(Stream::Intake).await?, commands: unworked(Stream::Commands).await? })
}
