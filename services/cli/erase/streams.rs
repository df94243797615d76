//! Reads each stream whole, since a pruned draft has left nothing in the database to look it up by.

use futures_util::TryStreamExt;
use serde::Deserialize;
use uuid::Uuid;

use super::Subject;
use crate::{
    cli::output::progress,
    common::{
        broker::{Broker, Outgoing, StoredMessage, Stream},
        config::Config,
        domain::{CloudEvent, Draft, EventData, json},
        mapping::{self, Item},
    },
};

#[derive(Default)]
pub(super) struct Report {
    pub erased: u64,
    /// The entity's messages that must stay until they are worked.
    pub unworked: u64,
    /// Other messages that hold its id.
    pub mentions: u64,
}

enum Finding {
    Unrelated,
    Mention,
    Delete,
    /// An event stays in the stream, blanked, or a restore would find a hole.
    Replace(String),
}

pub(super) async fn erase(
    subject: &mut Subject<'_>,
    broker: &Broker,
    config: &Config,
) -> anyhow::Result<Report> {
    let (mut report, progress) = (Report::default(), progress("messages read"));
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
                Stream::Events => subject.in_event(&message),
                Stream::Intake => subject.in_intake(message, broker, config),
                _ => subject.in_send_or_command(&message),
            };
            match finding {
                Finding::Unrelated => first_kept = first_kept.or(Some(sequence)),
                Finding::Mention => report.mentions += 1,
                _ if sequence > worked => report.unworked += 1,
                Finding::Delete | Finding::Replace(_) => {
                    if let Finding::Replace(blank) = finding {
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

impl Subject<'_> {
    fn is_named(&self, entity: &str, source: &str) -> bool {
        entity == self.entity && self.source.is_none_or(|wanted| wanted == source)
    }

    fn owns(&self, draft: &Draft) -> bool {
        self.keys.contains(&draft.key) || self.is_named(&draft.entity, &draft.source)
    }

    fn in_event(&mut self, message: &StoredMessage) -> Finding {
        let is_ours = |event: &CloudEvent<EventData>| {
            self.keys.contains(&event.data.key.id)
                || event.data.draft.as_ref().is_some_and(|draft| self.owns(draft))
        };
        let Some(event) = message.json().filter(is_ours) else { return Finding::Unrelated };
        self.keys.insert(event.data.key.id);
        self.drafts.extend(event.data.draft.as_ref().map(|draft| draft.id));
        self.receipts.extend(event.data.receipt);
        match event.data.clone().without_text() {
            blank if blank == event.data => Finding::Unrelated,
            blank => Finding::Replace(json::to_string(&CloudEvent { data: blank, ..event })),
        }
    }

    fn in_send_or_command(&self, message: &StoredMessage) -> Finding {
        #[derive(Deserialize)]
        struct Either {
            draft: Option<Uuid>,
            data: Option<Draft>,
        }
        match message.json() {
            Some(Either { draft: Some(id), .. }) if self.drafts.contains(&id) => Finding::Delete,
            Some(Either { data: Some(draft), .. }) if self.owns(&draft) => Finding::Delete,
            _ => Finding::Unrelated,
        }
    }

    fn in_intake(&self, stored: StoredMessage, broker: &Broker, config: &Config) -> Finding {
        let message = broker.as_intake(stored);
        let is_ours = |item: &Item| match item {
            Item::Proposal(proposal) => self.is_named(&proposal.name.entity, &message.source),
            Item::Invalid { entity, .. } => {
                entity.as_ref().is_some_and(|entity| self.is_named(entity, &message.source))
            }
            Item::Ignored(_) => false,
        };
        if self.receipts.contains(&message.receipt) || mapping::map(config, &message).iter().any(is_ours) {
            Finding::Delete
        } else if String::from_utf8_lossy(&message.payload).contains(self.entity) {
            Finding::Mention
        } else {
            Finding::Unrelated
        }
    }
}
