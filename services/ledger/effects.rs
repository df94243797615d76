//! The work that events cause, written in the transaction that records them. Nothing else starts
//! work, so replaying a stream repeats none.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use tracing::error;
use uuid::Uuid;

use super::{notices, relay::Unpublished};
use crate::{
    config::Config,
    contract::{CommandMessage, Names},
    domain::{Actor, Draft, Event, EventType, Status, Verb, json, limits},
    store::{
        Db, Result, drafts, events, held_sends,
        message_outbox::{self, QueuedMessage},
        send_order, spent_sends,
        tasks::{self, Change, JobName, NewTask},
    },
};

/// How long a draft must stay still before its card is posted or updated.
const CARD_DELAY: Duration = Duration::from_secs(1);

/// The input of a writing task that a reviewer asked for.
#[derive(Serialize, Deserialize)]
pub struct Redraft {
    pub instruction: Option<String>,
    pub earlier_body: Option<String>,
}

pub(super) async fn write(
    db: &mut Db,
    events: &[Event],
    config: &Config,
    names: &Names,
) -> Result<Unpublished> {
    let mut effects = Effects::default();
    for event in events {
        if let Some(draft) = &event.data.draft {
            effects.messages.extend(send(event, names));
            effects.note_delivery(event.event_type, draft);
            effects.note_writing(event, draft, config);
            effects.note_card(event, draft, config);
            effects.note_auto_approval(event, draft, config, names);
        }
    }

    let Effects { mut messages, writes, cards, deliveries, scheduled, approvals, settled, spent } = effects;
    if !settled.is_empty() {
        held_sends::remove(db, &settled).await?;
        spent_sends::add(db, &spent).await?;
    }
    let mut wakes = Vec::new();
    for (job, new) in [(JobName::Write, writes), (JobName::Notify, cards)] {
        wakes.extend((!new.is_empty()).then_some(job));
        tasks::add(db, job, &new.into_values().collect::<Vec<_>>()).await?;
    }
    notices::queue_for(db, config, events).await?;
    for change in [Change::Remove, Change::Park, Change::Restart] {
        let drafts: Vec<Uuid> =
            deliveries.iter().filter(|(_, wanted)| **wanted == change).map(|(draft, _)| *draft).collect();
        if !drafts.is_empty() {
            tasks::change(db, JobName::Deliver, change, &drafts).await?;
            wakes.extend((change == Change::Restart).then_some(JobName::Deliver));
        }
    }
    if !scheduled.is_empty() {
        tasks::change(db, JobName::Deliver, Change::FollowDraft, &scheduled).await?;
        wakes.push(JobName::Deliver);
    }
    if !deliveries.is_empty() {
        let keys = Vec::from_iter(events.iter().map(|event| event.data.key.id));
        wakes.extend(send_order::start_next(db, &keys).await?);
    }
    messages.extend(approvals.into_values());
    message_outbox::add(db, &messages).await?;
    Ok(Unpublished { events: None, messages, wakes })
}

/// For each draft, only what its last event in the batch asks for.
#[derive(Default)]
struct Effects<'a> {
    messages: Vec<QueuedMessage>,
    writes: BTreeMap<Uuid, NewTask<'a>>,
    cards: BTreeMap<Uuid, NewTask<'a>>,
    deliveries: BTreeMap<Uuid, Change>,
    /// Drafts whose due time has been set.
    scheduled: Vec<Uuid>,
    approvals: BTreeMap<Uuid, QueuedMessage>,
    /// Drafts that need no admin's release any more.
    settled: Vec<Uuid>,
    spent: Vec<&'a Draft>,
}

impl<'a> Effects<'a> {
    fn note_delivery(&mut self, event_type: EventType, draft: &'a Draft) {
        use EventType::{Approved, Released, Rescheduled, Retried};
        if draft.due_at.is_some() && matches!(event_type, Approved | Rescheduled | Retried | Released) {
            self.scheduled.push(draft.id);
        }
        let change = match event_type {
            EventType::Sent | EventType::Cancelled => Change::Remove,
            EventType::Failed => Change::Park,
            Retried => Change::Restart,
            _ => return,
        };
        self.deliveries.extend(draft.destination.map(|_| (draft.id, change)));
        self.settled.push(draft.id);
        self.spent.extend((change == Change::Remove).then_some(draft));
    }

    fn note_writing(&mut self, event: &Event, draft: &Draft, config: &'a Config) {
        let is_awaited = draft.is_pending() && draft.awaits_writer();
        let Some(writer) = config.kind(&draft.kind).writer.as_ref().filter(|_| is_awaited) else { return };
        let redraft = match event.event_type {
            EventType::Redrafted => Some(Redraft {
                instruction: event.data.reason.clone(),
                earlier_body: event.data.replaced.clone(),
            }),
            EventType::Created | EventType::Revised => None,
            // What was being written is for an old revision now, and any instruction still stands.
            EventType::Edited | EventType::Reopened => {
                self.writes.entry(draft.id).or_insert(NewTask {
                    draft: draft.id,
                    lane: &writer.model,
                    delay: Some(writer.delay()),
                    input: None,
                });
                return;
            }
            _ => return,
        };
        // A person who asked is waiting, and no burst follows.
        let delay = if event.event_type == EventType::Redrafted { Duration::ZERO } else { writer.delay() };
        self.writes.insert(
            draft.id,
            NewTask {
                draft: draft.id,
                lane: &writer.model,
                delay: Some(delay),
                input: Some(json::to_string(&redraft)),
            },
        );
    }

    fn note_card(&mut self, event: &Event, draft: &Draft, config: &'a Config) {
        let notify = config.notify_of(&draft.kind, &draft.scope);
        let shows_on_card = match event.event_type {
            EventType::NotifyFailed | EventType::WriteFailed => false,
            EventType::Attempted => event.data.may_have_arrived,
            _ => true,
        };
        if let Some(notify) =
            notify.filter(|notify| shows_on_card && (notify.slack.is_some() || notify.webhook.is_some()))
        {
            let lane = notify.slack.as_deref().unwrap_or(&notify.setting);
            self.cards
                .insert(draft.id, NewTask { draft: draft.id, lane, delay: Some(CARD_DELAY), input: None });
        }
    }

    fn note_auto_approval(&mut self, event: &Event, draft: &Draft, config: &Config, names: &Names) {
        // These change nothing that a rule has judged.
        if matches!(event.event_type, EventType::Taken | EventType::GivenBack | EventType::Noted) {
            return;
        }
        self.approvals.remove(&draft.id);
        let is_machine_text = match event.event_type {
            EventType::Created | EventType::Revised => true,
            EventType::Written => {
                event.data.by.as_ref().is_some_and(|by| Actor::from(by.as_str()).is_writer())
            }
            _ => false,
        };
        if is_machine_text
            && draft.status == Status::Pending
            && let Some(rule) = config.auto_approve.iter().find(|rule| rule.admits(draft, &event.data.key))
        {
            // A rule's condition is given every field.
            let fields = CommandMessage {
                shown: CommandMessage::showing(&draft.content()),
                ..CommandMessage::default()
            };
            self.approvals.insert(draft.id, command(names, Verb::Approve, draft, rule.actor(), fields));
        }
    }
}

/// The send that the event releases, if it is an approval.
pub fn send(event: &Event, names: &Names) -> Option<QueuedMessage> {
    event.send(&names.prefix).map(|send| QueuedMessage {
        id: send.data.id,
        is_send: true,
        subject: names.send(&send.data.kind, send.data.id),
        payload: json::to_string(&send).into(),
    })
}

/// Makes the send of an outbox row from the log. A row whose approval is erased or lost is dropped, and the watch
/// for lost sends then holds its draft if need be. One whose approval is damaged waits for the repair.
pub(super) async fn send_again(db: &mut Db, draft: Uuid, names: &Names) -> Result<Option<QueuedMessage>> {
    let approval = match drafts::get(db, draft).await {
        Ok(Some(draft)) => events::approval_of(db, &draft).await,
        missing => missing.map(|_| None),
    };
    let is_intact = |approval: &Event| approval.data.draft.as_ref().is_some_and(|draft| !draft.erased);
    match approval.map(|approval| approval.filter(is_intact)) {
        Ok(Some(approval)) => Ok(send(&approval, names)),
        Ok(None) => message_outbox::discard(db, draft).await.map(|()| None),
        Err(cause) if cause.is_damage() => {
            error!("cannot publish the send of the draft {draft}: {cause}");
            Ok(None)
        }
        Err(cause) => Err(cause),
    }
}

/// A command of our own for the draft's present revision, to be sent through the outbox.
pub fn command(names: &Names, verb: Verb, draft: &Draft, by: Actor, fields: CommandMessage) -> QueuedMessage {
    let id = Uuid::now_v7();
    let message = CommandMessage {
        id: Some(id.to_string()),
        draft: Some(draft.id),
        revision: Some(draft.revision),
        by: Some(limits::clip(&by.to_string(), limits::ACTOR_BYTES)),
        ..fields
    };
    QueuedMessage {
        id,
        is_send: false,
        subject: names.command(verb, &draft.kind),
        payload: json::to_string(&message).into(),
    }
}
