//! Delivers approved drafts to their kind's destination.
//!
//! Reads delivery tasks, each with the request as it was fixed at approval. Writes that an attempt
//! has begun before it makes it, and reports each result as a command. After a crash the result is
//! unknown: the attempt is repeated under the same id, or with `at_most_once` left to a person.
//! A key's sends leave in the order of their approval.

mod mail;
mod webhook;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;

use crate::{
    config::{Config, Destination},
    contract::{CommandMessage, Names},
    domain::{Actor, Status, Transport, Verb, json, limits},
    ledger::{
        effects,
        fixed_request::{FixedRequest, Request},
        worker::{self, Job, Next, TaskResult, retry_delay},
    },
    server::{Environment, Service},
    store::{
        self, Store, drafts, held_sends, keys, pauses, send_order,
        tasks::{self, JobName, Task},
    },
    support::{fail_point, metrics::METRICS},
};

const DEFAULT_CONCURRENCY: usize = 8;
/// How long to wait for a config that can deliver the task, as during a rolling deploy.
const CONFIG_PAUSE: Duration = Duration::from_secs(30);
/// A release makes the task due at once, so this only covers one that came while it was claimed.
const HELD_PAUSE: Duration = Duration::from_secs(30);
/// The end of the earlier send makes the task due at once, unless it has been tried before.
const TURN_PAUSE: Duration = Duration::from_secs(30);

enum Client {
    Webhook(webhook::Client),
    Mail(mail::Client),
}

/// What is known after an attempt.
enum Attempt {
    /// It arrived, for every recipient that it ever will.
    Delivered(String),
    /// It did not arrive, and will not.
    Refused(String),
    /// It did not arrive, and may next time.
    Deferred(String, Option<Duration>),
    /// It may have arrived.
    Unknown(String, Option<Duration>),
}

impl Attempt {
    fn result(&self) -> &'static str {
        match self {
            Self::Delivered(_) => "delivered",
            Self::Refused(_) => "refused",
            Self::Deferred(..) => "deferred",
            Self::Unknown(..) => "unknown",
        }
    }
}

struct Sender {
    config: Arc<Config>,
    names: Arc<Names>,
    store: Store,
    /// The key is the name of the kind's table in the config.
    clients: HashMap<String, Client>,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let mut clients = HashMap::new();
    for kind in environment.config.all_kinds() {
        let Some(destination) = &kind.destination else { continue };
        let setting = format!("{}.destination", kind.table);
        let client = match destination.transport() {
            Transport::Webhook => Client::Webhook(webhook::Client::new(destination, &setting)?),
            Transport::Smtp => Client::Mail(mail::Client::new(destination, &setting)?),
        };
        clients.insert(kind.table.clone(), client);
    }
    let sender = Sender {
        config: environment.config.clone(),
        names: environment.broker.names.clone(),
        store: environment.store()?,
        clients,
    };
    environment.worker(sender)
}

impl Job for Sender {
    const NAME: JobName = JobName::Deliver;

    fn capacity(&self, kind: &str) -> usize {
        self.config
            .kind(kind)
            .destination
            .as_ref()
            .and_then(|destination| destination.concurrency)
            .map_or(DEFAULT_CONCURRENCY, usize::from)
    }

    async fn work(&self, task: &Task) -> store::Result<TaskResult> {
        let Some(mut fixed) =
            task.input.as_deref().and_then(|input| serde_json::from_str::<FixedRequest>(input).ok())
        else {
            return Ok(self.fail(task, "its stored request cannot be read"));
        };
        let kind = self.config.kind(&task.draft.kind);
        let Some((destination, client)) = kind.destination.as_deref().zip(self.clients.get(&kind.table))
        else {
            return Ok(self.wait_for_config(task));
        };
        if task.was_in_flight {
            return Ok(self.judge(
                task,
                task.attempts,
                &fixed,
                destination,
                Attempt::Unknown("the sender stopped during the attempt".into(), None),
            ));
        }
        if let Some(limit) =
            destination.send_within.filter(|limit| task.queued_at + limit.delta() < Utc::now())
        {
            return Ok(
                self.fail(task, &format!("it was not delivered within {limit}, and may no longer be true"))
            );
        }
        if let Err(verdict) = self.begin_attempt(task).await? {
            return Ok(verdict);
        }
        let started = Instant::now();
        let attempt = match (&mut fixed.request, client) {
            (Request::Webhook(request), Client::Webhook(client)) => {
                client.deliver(task.draft.id, request, task.traceparent.as_deref()).await
            }
            (Request::Mail(request), Client::Mail(client)) => client.deliver(request).await,
            _ => Attempt::Refused("the kind's destination is of another type than at approval".into()),
        };
        METRICS.delivery_duration.observe(started.elapsed().as_secs_f64());
        METRICS.count_delivery(kind.table.trim_start_matches("kinds."), attempt.result());
        if fixed.is_partly_delivered() {
            let input = json::to_string(&fixed);
            worker::until_stored(|| async {
                tasks::set_input(&mut *self.store.db().await?, &task.claim, &input).await
            })
            .await;
        }
        Ok(self.judge(task, task.attempts + 1, &fixed, destination, attempt))
    }
}

impl Sender {
    /// Starts an attempt under the locks that a cancellation, a withdrawal and a pause also take, so that
    /// each of them comes either wholly before the attempt or after its start.
    async fn begin_attempt(&self, task: &Task) -> store::Result<Result<(), TaskResult>> {
        store::in_time(async {
            let mut transaction = self.store.begin().await?;
            keys::lock(&mut transaction, &[task.draft.key]).await?;
            if pauses::lock(&mut transaction, false).await?.iter().any(|pause| pause.covers(&task.draft.kind))
            {
                return Ok(Err(Next::After(Duration::ZERO).quietly()));
            }
            if held_sends::contains(&mut transaction, task.draft.id).await? {
                return Ok(Err(Next::After(HELD_PAUSE).quietly()));
            }
            let is_approved = drafts::get(&mut transaction, task.draft.id)
                .await?
                .is_some_and(|draft| draft.status == Status::Approved);
            if !is_approved {
                return Ok(Err(Next::Parked.quietly()));
            }
            if let Some(later) = send_order::overtaken_by(&mut transaction, &task.draft).await? {
                return Ok(Err(self.fail(task, &format!("the later send {later} has already left"))));
            }
            let earlier = send_order::earlier(&mut transaction, &task.draft).await?;
            if earlier.iter().any(|send| send.status == Status::Approved) {
                // The task is put back under the key's lock, so that the end of the earlier send finds it
                // waiting.
                tasks::release(&mut transaction, &task.claim, tasks::Release::DueAfter(TURN_PAUSE)).await?;
                transaction.commit().await?;
                return Ok(Err(Next::After(TURN_PAUSE).quietly()));
            }
            if tasks::begin_attempt(&mut transaction, &task.claim).await? == tasks::ClaimState::Lost {
                return Ok(Err(Next::Parked.quietly()));
            }
            fail_point::pass("before-commit");
            transaction.commit().await?;
            fail_point::pass("after-commit");
            Ok(Ok(()))
        })
        .await
    }

    fn judge(
        &self,
        task: &Task,
        number: i32,
        fixed: &FixedRequest,
        destination: &Destination,
        attempt: Attempt,
    ) -> TaskResult {
        let is_incomplete = matches!(attempt, Attempt::Unknown(..)) || fixed.is_partly_delivered();
        let report = |next, verb, reason: String| self.report(task, next, verb, &reason, is_incomplete);
        let fail = |reason| report(Next::Parked, Verb::Failed, reason);
        let (cause, retry_after) = match attempt {
            Attempt::Delivered(answer) => {
                return report(Next::Delivered, Verb::Sent, format!("attempt {number}: {answer}"));
            }
            Attempt::Refused(cause) => return fail(format!("attempt {number}: {cause}")),
            Attempt::Unknown(cause, _) if fixed.at_most_once => {
                return fail(format!(
                    "result unknown, so check whether it arrived before you retry; attempt {number}: {cause}"
                ));
            }
            Attempt::Deferred(cause, retry_after) | Attempt::Unknown(cause, retry_after) => {
                (cause, retry_after)
            }
        };
        let waited = (Utc::now() - task.queued_at).to_std().unwrap_or_default();
        if waited >= destination.retry_for() {
            return fail(format!("gave up after attempt {number}: {cause}"));
        }
        let mut delay = retry_delay(number - 1, retry_after);
        if let Some(limit) = destination.send_within {
            // The task comes due just past the limit, so that it fails then instead of at its next attempt.
            delay = delay.min(limit.0.saturating_sub(waited) + Duration::from_secs(1));
        }
        report(Next::After(delay), Verb::Attempted, format!("attempt {number}: {cause}"))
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
        self.report(task, Next::Parked, Verb::Failed, reason, task.was_in_flight)
    }

    /// `is_incomplete` says that the send has neither clearly reached everyone, nor clearly nobody.
    fn report(&self, task: &Task, next: Next, verb: Verb, reason: &str, is_incomplete: bool) -> TaskResult {
        let fields = CommandMessage {
            reason: Some(limits::clip(reason, limits::REASON_BYTES)),
            may_have_arrived: (is_incomplete && verb != Verb::Sent).then_some(true),
            partly: (is_incomplete && verb == Verb::Sent).then_some(true),
            ..CommandMessage::default()
        };
        next.reporting(effects::command(&self.names, verb, &task.draft, Actor::Sender, fields))
    }
}
