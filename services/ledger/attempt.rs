//! One attempt to deliver an approved draft: whether it may begin, and what follows from its result.

use std::{sync::Arc, time::Duration};

use chrono::Utc;

use super::{
    effects,
    fixed_request::{FixedRequest, Request},
    start::{self, Obstacle, Start},
    worker::{Next, TaskResult, retry_delay},
};
use crate::{
    config::{Config, Destination},
    contract::{CommandMessage, Names},
    domain::{Actor, BLOCKED, DeliveryResult, Draft, Time, Verb, limits},
    store::{
        self, Db, Store,
        message_outbox::{self, QueuedMessage},
        tasks::{self, Task},
    },
    support::combiner::Combiner,
};

/// How long to wait for a config that can deliver the task, as during a rolling deploy.
const CONFIG_PAUSE: Duration = Duration::from_secs(30);
/// A release makes the task due at once, so this only covers one that came while it was claimed.
const HELD_PAUSE: Duration = Duration::from_secs(30);
/// The approver gives a postponed send its new time, so this only covers an approver that is down.
const WINDOW_PAUSE: Duration = Duration::from_secs(30);

/// What is known after an attempt.
pub enum Attempt {
    /// It arrived, for every recipient that it ever will.
    Delivered(String, Option<DeliveryResult>),
    /// It did not arrive, and will not.
    Refused(String, Option<DeliveryResult>),
    /// It did not arrive, and may next time.
    Deferred(String, Option<Duration>),
    /// It may have arrived.
    Unknown(String, Option<Duration>),
    /// It was answered, but the answer does not tell. Another attempt would only do it again.
    Unclear(String, Option<DeliveryResult>),
}

impl Attempt {
    pub fn of_another_type() -> Self {
        Self::Refused("the kind's destination is of another type than at approval".into(), None)
    }

    pub fn result(&self) -> &'static str {
        match self {
            Self::Delivered(..) => "delivered",
            Self::Refused(..) => "refused",
            Self::Deferred(..) => "deferred",
            Self::Unknown(..) | Self::Unclear(..) => "unknown",
        }
    }
}

pub struct Attempts {
    config: Arc<Config>,
    names: Arc<Names>,
    store: Store,
    starts: Combiner<Start, Option<Obstacle>>,
}

/// An attempt that is under way.
pub struct Begun<'a> {
    pub fixed: FixedRequest,
    pub destination: &'a Destination,
    /// Who reports its result.
    pub by: Actor,
}

impl Attempts {
    pub fn new(config: Arc<Config>, names: Arc<Names>, store: Store) -> Self {
        let (shared_store, shared_config) = (store.clone(), config.clone());
        let record =
            move |starts| store::in_time(start::record(shared_store.clone(), shared_config.clone(), starts));
        Self { config, names, store, starts: Combiner::start("begin attempts", record) }
    }

    /// Records that an attempt has begun, or says what becomes of a task that may not be attempted now.
    pub async fn begin(&self, task: &Task) -> store::Result<Result<Begun<'_>, TaskResult>> {
        match self.check(task) {
            Ok(begun) => Ok(self.record_start(task, begun.destination).await?.map(|()| begun)),
            Err(verdict) => Ok(Err(verdict)),
        }
    }

    /// Finds the task's request and its destination.
    pub fn read(&self, task: &Task) -> Result<Begun<'_>, TaskResult> {
        let Some(fixed) =
            task.input.as_deref().and_then(|input| serde_json::from_str::<FixedRequest>(input).ok())
        else {
            return Err(self.fail(task, "its stored request cannot be read"));
        };
        let Some(destination) = self.config.kind(&task.draft.kind).destination.as_deref() else {
            return Err(self.wait_for_config(task));
        };
        Ok(Begun { fixed, destination, by: Actor::Sender })
    }

    /// Ends a task whose last attempt was never reported, or that is past its deadline.
    pub fn check(&self, task: &Task) -> Result<Begun<'_>, TaskResult> {
        let begun = self.read(task)?;
        if task.was_in_flight {
            let cause = match begun.fixed.request {
                Request::Claim(_) => "the claim lapsed with no report",
                _ => "the sender stopped during the attempt",
            };
            return Err(self.judge(task, task.attempts, &begun, Attempt::Unknown(cause.into(), None)));
        }
        if let Some(limit) =
            begun.destination.send_within.filter(|limit| task.queued_at + limit.delta() < Utc::now())
        {
            let reason = format!("it was not delivered within {limit}, and may no longer be true");
            return Err(self.fail(task, &reason));
        }
        Ok(begun)
    }

    /// Attempts that begin together share a transaction. If that fails, each is tried alone.
    async fn record_start(
        &self,
        task: &Task,
        destination: &Destination,
    ) -> store::Result<Result<(), TaskResult>> {
        let start = || Start { claim: task.claim.clone(), draft: task.draft.clone() };
        let obstacle = match self.starts.ask(start()).await {
            Some(obstacle) => obstacle,
            None => store::in_time(start::record(self.store.clone(), self.config.clone(), vec![start()]))
                .await?
                .remove(0),
        };
        Ok(Err(match obstacle {
            None => return Ok(Ok(())),
            Some(Obstacle::Paused) => Next::After(Duration::ZERO).quietly(),
            Some(Obstacle::Held) => Next::After(HELD_PAUSE).quietly(),
            Some(Obstacle::Gone) => Next::Parked.quietly(),
            Some(Obstacle::Blocked) => self.fail(task, BLOCKED),
            Some(Obstacle::OvertakenBy(later)) => {
                self.fail(task, &format!("the later send {later} has already left"))
            }
            Some(Obstacle::WindowClosed { now, opening }) => {
                self.postponement(task, destination, now, opening)
            }
            Some(Obstacle::NotYet(pause)) => Next::After(pause).quietly(),
        }))
    }

    /// Says what becomes of a task whose window has closed since it became due, as during a pause or retries.
    fn postponement(&self, task: &Task, destination: &Destination, now: Time, opening: Time) -> TaskResult {
        let wait = (opening - now).to_std().unwrap_or_default();
        if let Some(limit) = destination.send_within.filter(|limit| task.queued_at + limit.delta() < opening)
        {
            let reason = format!("its window has closed, so it cannot be delivered within {limit}");
            return self.fail(task, &reason);
        }
        let report = effects::command(
            &self.names,
            Verb::Postponed,
            &task.draft,
            Actor::Sender,
            CommandMessage::default(),
        );
        Next::After(wait.min(WINDOW_PAUSE)).reporting(report)
    }

    /// Says what follows from attempt `number`, and makes the command that reports it.
    pub fn judge(&self, task: &Task, number: i32, begun: &Begun<'_>, attempt: Attempt) -> TaskResult {
        let Begun { fixed, destination, by } = begun;
        let is_incomplete =
            matches!(attempt, Attempt::Unknown(..) | Attempt::Unclear(..)) || fixed.is_partly_delivered();
        let report = |next, verb, reason: String, result| {
            Next::reporting(next, self.report(&task.draft, by.clone(), verb, &reason, result, is_incomplete))
        };
        let leave_to_a_person = |cause: String, result| {
            let advice = "result unknown, so check whether it arrived before you retry";
            report(Next::Parked, Verb::Failed, format!("{advice}; attempt {number}: {cause}"), result)
        };
        let (cause, retry_after) = match attempt {
            Attempt::Delivered(answer, result) => {
                return report(Next::Delivered, Verb::Sent, format!("attempt {number}: {answer}"), result);
            }
            Attempt::Refused(cause, result) => {
                return report(Next::Parked, Verb::Failed, format!("attempt {number}: {cause}"), result);
            }
            Attempt::Unclear(cause, result) => return leave_to_a_person(cause, result),
            Attempt::Unknown(cause, _) if fixed.at_most_once => return leave_to_a_person(cause, None),
            Attempt::Deferred(cause, retry_after) | Attempt::Unknown(cause, retry_after) => {
                (cause, retry_after)
            }
        };
        let waited = (Utc::now() - task.queued_at).to_std().unwrap_or_default();
        if waited >= destination.retry_for() {
            return report(
                Next::Parked,
                Verb::Failed,
                format!("gave up after attempt {number}: {cause}"),
                None,
            );
        }
        let mut delay = retry_delay(number - 1, retry_after);
        if let Some(limit) = destination.send_within {
            // The task comes due just past the limit, so that it fails then instead of at its next attempt.
            delay = delay.min(limit.0.saturating_sub(waited) + Duration::from_secs(1));
        }
        report(Next::After(delay), Verb::Attempted, format!("attempt {number}: {cause}"), None)
    }

    /// Stores that attempt `number` has succeeded, even if its task has since moved on or gone. Returns the
    /// report, which is in the outbox.
    pub async fn record_success(
        &self,
        db: &mut Db,
        draft: &Draft,
        by: Actor,
        number: i32,
        result: Option<DeliveryResult>,
    ) -> store::Result<QueuedMessage> {
        let report = self.report(draft, by, Verb::Sent, &format!("attempt {number}"), result, false);
        tasks::mark_delivered(db, &[draft.id]).await?;
        message_outbox::add(db, std::slice::from_ref(&report)).await?;
        Ok(report)
    }

    fn wait_for_config(&self, task: &Task) -> TaskResult {
        match (Utc::now() - task.queued_at).num_minutes() {
            ..10 if !task.was_in_flight => Next::After(CONFIG_PAUSE).quietly(),
            _ => self.fail(task, "the kind no longer has a destination in the sender's config"),
        }
    }

    /// Fails the send without another attempt. It may still have arrived, if a sender died during an earlier
    /// one.
    fn fail(&self, task: &Task, reason: &str) -> TaskResult {
        Next::Parked.reporting(self.report(
            &task.draft,
            Actor::Sender,
            Verb::Failed,
            reason,
            None,
            task.was_in_flight,
        ))
    }

    /// `is_incomplete` says that the send has neither clearly reached everyone, nor clearly nobody.
    fn report(
        &self,
        draft: &Draft,
        by: Actor,
        verb: Verb,
        reason: &str,
        result: Option<DeliveryResult>,
        is_incomplete: bool,
    ) -> QueuedMessage {
        let fields = CommandMessage {
            reason: Some(limits::clip(reason, limits::REASON_BYTES)),
            may_have_arrived: (is_incomplete && verb != Verb::Sent).then_some(true),
            partly: (is_incomplete && verb == Verb::Sent).then_some(true),
            result,
            ..CommandMessage::default()
        };
        effects::command(&self.names, verb, draft, by, fields)
    }
}
