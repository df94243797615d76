//! Spares an admin the sends that cannot have left, because they are not yet due.

use std::collections::HashSet;

use chrono::TimeDelta;
use futures_util::TryStreamExt;
use serde::Deserialize;
use uuid::Uuid;

use crate::{
    broker::Broker,
    config::Config,
    contract::{AdminVerb, Names, Stream},
    domain::{Digest, Draft, Recipient, TaskState, Time, Verb},
    ledger::fixed_request::FixedRequest,
    store::{
        self, Db, drafts, events, held_sends, scheduled_sends,
        tasks::{self, Change, JobName, NewTask},
    },
};

/// How far the broker's clock may be behind the database's.
const CLOCK_MARGIN: TimeDelta = TimeDelta::hours(1);

/// Schedules again those of the held sends that are not yet due, and returns the others. A send stays held on any
/// sign that its last events were lost, since they may have called it back or let it leave earlier.
pub(super) async fn schedule(
    db: &mut Db,
    broker: &Broker,
    config: &Config,
    held: Vec<Uuid>,
) -> anyhow::Result<Vec<Uuid>> {
    let mut held: HashSet<Uuid> = HashSet::from_iter(held);
    let (mut waiting, now) = (scheduled_sends::all(db).await?, store::now(db).await?);
    waiting.retain(|send| {
        held.contains(&send.id)
            && config.kind(&send.kind).policy.schedule.other_due(send.times, now).is_none()
    });
    let Some(earliest) = waiting.iter().filter_map(|send| send.times.decided_at).min() else {
        return Ok(Vec::from_iter(held));
    };
    let objections = Objections::since(broker, earliest - CLOCK_MARGIN).await?;
    for send in waiting {
        let Some(draft) = drafts::get(db, send.id).await? else { continue };
        let is_untried = draft.reason.is_none() && !draft.may_have_arrived;
        if is_untried && !objections.concern(&draft) && add_task(db, config, &draft).await? {
            held_sends::remove(db, &[draft.id]).await?;
            held.remove(&draft.id);
        }
    }
    Ok(Vec::from_iter(held))
}

/// The commands that may have stopped a send, or that tell of an attempt.
#[derive(Default)]
struct Objections {
    drafts: HashSet<Uuid>,
    recipients: HashSet<Digest>,
}

impl Objections {
    async fn since(broker: &Broker, earliest: Time) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Target {
            draft: Option<Uuid>,
            key: Option<Digest>,
        }
        let (mut found, block) = (Self::default(), broker.names.admin(AdminVerb::Block));
        let sequences = broker.existing_stream(Stream::Commands).await?.state.sequences();
        let mut commands = broker.scan(Stream::Commands, sequences.rev());
        while let Some(command) = commands.try_next().await?.filter(|command| command.time >= earliest) {
            let Some(Target { draft, key }) = command.json() else { continue };
            let verb = Names::split(&command.subject).1.split('.').next().and_then(|verb| verb.parse().ok());
            if matches!(verb, Some(Verb::Cancel | Verb::Sent | Verb::Failed | Verb::Attempted)) {
                found.drafts.extend(draft);
            }
            found.recipients.extend(key.filter(|_| command.subject == block));
        }
        Ok(found)
    }

    fn concern(&self, draft: &Draft) -> bool {
        self.drafts.contains(&draft.id)
            || Recipient::of(&draft.content()).iter().any(|to| self.recipients.contains(&to.key()))
    }
}

/// Keeps the request that was fixed at approval if the backup has it, and else makes it from today's config.
async fn add_task(db: &mut Db, config: &Config, draft: &Draft) -> store::Result<bool> {
    let input = match tasks::delivery_state(db, draft.id).await? {
        TaskState::UnderWay | TaskState::Arrived => return Ok(false),
        TaskState::Waiting => None,
        TaskState::Missing => {
            let approval = events::approval_of(db, draft).await?;
            let send = approval.as_ref().and_then(|approval| approval.send(&config.prefix));
            let destination = config.kind(&draft.kind).destination.as_deref();
            let destination = destination.filter(|now| Some(now.transport()) == draft.destination);
            let Some((destination, send)) = destination.zip(send) else { return Ok(false) };
            let Ok(request) = FixedRequest::new(destination, send.data) else { return Ok(false) };
            Some(request.into_task_input(&send))
        }
    };
    let task = NewTask { draft: draft.id, lane: &draft.kind, delay: Some(Default::default()), input };
    tasks::add(db, JobName::Deliver, &[task]).await?;
    tasks::change(db, JobName::Deliver, Change::FollowDraft, &[draft.id]).await?;
    Ok(true)
}
