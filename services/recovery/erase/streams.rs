//! Reads each stream whole, since a pruned draft has left nothing in the database to look it up by.

use std::collections::BTreeSet;

use futures_util::TryStreamExt;

use super::target::{ErasureStep, ErasureTarget};
use crate::{
    broker::{Broker, Outgoing},
    contract::Stream,
    domain::Digest,
    support::terminal::progress,
};

#[derive(Default)]
pub struct ErasureReport {
    /// No event from before the erasure still waits in the outbox.
    pub is_published: bool,
    pub erased: u64,
    /// The entity's messages that must stay until they are worked.
    pub unworked: u64,
    /// Stuck messages move, so one of the entity's may have been missed.
    pub stuck: u64,
    /// The receipts of other messages that hold its id.
    pub mentions: BTreeSet<Digest>,
}

pub(super) async fn erase(target: &mut ErasureTarget<'_>, broker: &Broker) -> anyhow::Result<ErasureReport> {
    let (mut report, progress) = (ErasureReport::default(), progress("messages read"));
    // Events first: they name the drafts and receipts that the other streams are searched for.
    for stream in [Stream::Events, Stream::Sends, Stream::Commands, Stream::Intake] {
        let worked = match stream {
            Stream::Commands | Stream::Intake => broker.acknowledged_up_to(stream).await?,
            _ => u64::MAX,
        };
        let sequences = broker.existing_stream(stream).await?.state.sequences();
        let (mut messages, mut first_kept) = (broker.scan(stream, sequences.clone()), None);
        while let Some(message) = messages.try_next().await? {
            let (sequence, address) = (message.seq, message.subject.clone());
            progress.inc(1);
            let finding = match stream {
                Stream::Events => target.in_event(&message),
                Stream::Intake => target.in_intake(&broker.as_intake(message)),
                _ => target.in_send_or_command(&message),
            };
            match finding {
                ErasureStep::Unrelated => first_kept = first_kept.or(Some(sequence)),
                ErasureStep::Mention(receipt) => _ = report.mentions.insert(receipt),
                _ if sequence > worked => report.unworked += 1,
                ErasureStep::Delete | ErasureStep::Replace(_) => {
                    if let ErasureStep::Replace(blank) = finding {
                        broker
                            .publish(&Outgoing {
                                subject: address,
                                payload: blank.into(),
                                ..Outgoing::default()
                            })
                            .await?;
                    }
                    broker.erase_message(stream, sequence).await?;
                    report.erased += 1;
                }
            }
        }
        if stream == Stream::Events {
            let whole_from = broker.events_whole_from(*sequences.start()).await?;
            broker.note_events_replaced(whole_from..first_kept.unwrap_or(sequences.end() + 1)).await?;
        }
    }
    progress.finish_and_clear();
    Ok(report)
}
