//! `rebuild --from-stream`: brings an empty or older database level with the broker, in one
//! transaction. It holds each delivery that may have happened, and repeats no outside work.

use std::{collections::BTreeMap, ops::RangeInclusive};

use anyhow::bail;
use futures_util::{StreamExt, TryStreamExt};
use uuid::Uuid;

use super::{
    KEYS_AT_A_TIME,
    budgets::Spent,
    compare::{compare, fold, repair},
    copies, lost_sends, pauses, tail, undue_sends,
};
use crate::{
    broker::Broker,
    config::Config,
    contract::Stream,
    domain::{CloudEvent, Digest, Draft, Event, EventData, KeyRecord, KeyState, Pause},
    ledger,
    store::{
        self, Db, Store, drafts, erasure, files, held_sends, keys,
        recovery_notes::{self, Note},
        restoring, stream_positions,
    },
    support::{terminal::progress, visible::count},
};

const MESSAGES_AT_A_TIME: usize = 200;
const HOLD_CAUSE: &str = "the database was restored, and does not know whether it was delivered";

pub struct Restored {
    pub events: u64,
    /// Approvals that were known only from their sends.
    pub adopted: u64,
    /// Recent messages that were handed in again.
    pub handed_in: u64,
    pub held: u64,
    pub files: u64,
    /// Those in force afterwards.
    pub pauses: Vec<Pause>,
}

/// Restores the log from the streams, and calls `warn` for each loss that it continues past.
pub async fn run(
    config: &Config,
    store: &Store,
    broker: &Broker,
    allow_gaps: bool,
    warn: impl Fn(String),
) -> anyhow::Result<Restored> {
    // Sends are read first, so that the events read afterwards include those that came with them.
    let sends = broker.existing_stream(Stream::Sends).await?.state.sequences();
    let events = broker.existing_stream(Stream::Events).await?.state.sequences();
    let mut has_gaps = false;
    let mut refuse = |why: String| match allow_gaps {
        true => {
            has_gaps = true;
            warn(format!("Going on although {why}."));
            Ok(())
        }
        false => bail!(
            "the stream does not reach back far enough: {why}. Nothing was changed. Restore a newer backup first, or accept the loss with --allow-gaps"
        ),
    };

    let mut transaction = store.begin().await?;
    let db = &mut *transaction;
    restoring::begin(db).await?;
    let (position, loss) = (stream_positions::get(db, Stream::Events).await?, broker.events_lost().await?);
    if broker.events_whole_from(*events.start()).await? > position + 1 {
        refuse(format!(
            "it starts at message {}, and the database has followed it only to {position}",
            events.start()
        ))?;
    }
    if let Some(when) = &loss
        && recovery_notes::get(db, Note::EventsLost).await? != loss
    {
        refuse(format!("the broker lost its events at {when}, and the database is from before that"))?;
        recovery_notes::set(db, Note::EventsLost, when).await?;
    }
    stage(db, broker, events.clone(), &warn).await?;
    let restored = restoring::drop_known(db).await?;
    if let restoring::Gaps { keys, example: Some(example) } = restoring::gaps(db).await? {
        refuse(format!("it lacks events of {}, such as {example}", count(keys as u64, "key")))?;
    }
    restoring::append(db).await?;
    let mut spent = Spent::by_restored_events(db, config).await?;
    let copied = copies::restore(db, broker, &warn).await?;
    refold(db, config).await?;
    let adopted = adopt_sends(db, broker, config, sends.clone(), &mut spent).await?;
    if restored + adopted > 0 {
        restoring::drop_stale_work(db).await?;
        let mut held = held_sends::add_undelivered(db, HOLD_CAUSE).await?;
        if !has_gaps {
            held = undue_sends::schedule(db, broker, config, held).await?;
        }
        ledger::notices::queue_for_held(db, config, &held).await?;
    }
    copied.check_cards(db, config).await?;
    let pauses = pauses::restore(db, broker, &warn).await?;
    spent.save(db).await?;
    stream_positions::set(db, Stream::Events, *events.end()).await?;
    stream_positions::set(db, Stream::Sends, *sends.end()).await?;
    lost_sends::hold_all(db, broker, config).await?;
    let tail = tail::find(db, broker).await?;
    let held = held_sends::count(db).await? as u64;
    // This happens before the commit, so that a crash in between repeats the messages and loses none.
    let handed_in = tail::hand_in(broker, tail).await?;
    recovery_notes::clear(db, Note::Behind).await?;
    transaction.commit().await?;

    Ok(Restored { events: restored, adopted, handed_in, held, files: copied.files, pauses })
}

async fn stage(
    db: &mut Db,
    broker: &Broker,
    sequences: RangeInclusive<u64>,
    warn: impl Fn(String),
) -> anyhow::Result<()> {
    let progress = progress("events read");
    let mut chunks = broker.scan(Stream::Events, sequences).chunks(MESSAGES_AT_A_TIME);
    while let Some(chunk) = chunks.next().await {
        let mut events: Vec<(CloudEvent<EventData>, String)> = Vec::new();
        for message in chunk {
            let message = message?;
            match message.json() {
                Some(event) => events.push((event, String::from_utf8(message.data)?)),
                None => warn(format!("Message {} of the stream is no event, and is skipped.", message.seq)),
            }
        }
        restoring::stage(db, &events).await?;
        progress.inc(events.len() as u64);
    }
    progress.finish_and_clear();
    Ok(())
}

async fn refold(db: &mut Db, config: &Config) -> store::Result<()> {
    let (mut after, progress) = (None, progress("keys restored"));
    loop {
        let chunk = restoring::keys_after(db, after, KEYS_AT_A_TIME).await?;
        let Some(&last) = chunk.last() else { break };
        keys::lock(db, &chunk).await?;
        for removal in restoring::removals(db, &chunk).await? {
            match removal.pruned.is_empty() {
                true => {
                    let drafts = erasure::blank_history(db, removal.key.id, removal.key.sequence).await?;
                    erasure::blank_quotations(db, &drafts).await?
                }
                false => drafts::forget(db, &[removal.key.id], &removal.pruned).await?,
            }
        }
        let (folded, now) = (fold(db, &chunk).await?, store::now(db).await?);
        files::attach(db, &Vec::from_iter(folded.files)).await?;
        let mut records = folded.records;
        records.values_mut().for_each(|record| record.expire_strays(now));
        let differences = compare(db, &chunk, &records).await?;
        repair(db, &differences, &records).await?;
        write_events(db, records, config).await?;
        progress.inc(chunk.len() as u64);
        after = Some(last);
    }
    progress.finish_and_clear();
    Ok(())
}

/// Recovers approvals from their sends. Sends are published apart from events, so one can be in the broker
/// while its approval is not.
async fn adopt_sends(
    db: &mut Db,
    broker: &Broker,
    config: &Config,
    sequences: RangeInclusive<u64>,
    spent: &mut Spent<'_>,
) -> anyhow::Result<u64> {
    let mut adopted = 0;
    let mut chunks = broker.scan(Stream::Sends, sequences).try_chunks(MESSAGES_AT_A_TIME);
    while let Some(chunk) = chunks.try_next().await.map_err(|error| error.1)? {
        let mut sends: Vec<CloudEvent<Draft>> = chunk.iter().filter_map(|message| message.json()).collect();
        let ids: Vec<Uuid> = sends.iter().map(|send| send.data.id).collect();
        let known = drafts::get_all(db, &ids).await?;
        sends.retain(|send| {
            !known.iter().any(|draft| (draft.id, draft.decided_at) == (send.data.id, send.data.decided_at))
        });
        let wanted: Vec<Digest> = sends.iter().map(|send| send.data.key).collect();
        keys::lock(db, &wanted).await?;
        let mut records = fold(db, &wanted).await?.records;
        for send in sends {
            let (key, approved) = (send.data.key, send.data.clone());
            if records.entry(key).or_insert_with(|| KeyRecord::new(KeyState::new(key))).adopt(send) {
                restoring::drop_delivery(db, approved.id).await?;
                spent.count(&approved);
                adopted += 1;
            }
        }
        write_events(db, records, config).await?;
    }
    Ok(adopted)
}

/// Records the events. A running projector or approver then publishes them from the outbox.
async fn write_events(
    db: &mut Db,
    mut records: BTreeMap<Digest, KeyRecord>,
    config: &Config,
) -> store::Result<()> {
    let events: Vec<Event> = records.values_mut().flat_map(KeyRecord::take_events).collect();
    ledger::write(db, &events, config).await.map(drop)
}
