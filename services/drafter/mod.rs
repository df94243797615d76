//! Asks a model for the body of each draft that waits for one.
//!
//! Reads writing tasks and the draft's latest revision. Writes the budget's spending and token use,
//! and hands the text in as a `write` command for that revision, so the approver drops text that
//! was overtaken, unless that keeps happening. A crash during a call costs that call again.

mod answer;
mod model;

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::Utc;
use model::{Client, ModelError, Prompt};
use tracing::warn;

use crate::{
    broker::Broker,
    config::{
        Config, ModelWriter,
        template::{RenderError, Variables},
    },
    contract::{CommandMessage, Names},
    domain::{Actor, Budget, Content, Time, Usage, Verb, guards::Exhausted, limits},
    ledger::{
        self,
        effects::{self, Redraft},
        worker::{Job, Next, TaskResult, retry_delay},
    },
    server::{Environment, Service},
    store::{
        self, Store,
        copies::{self, Original},
        events, model_usage, spending,
        tasks::{self, JobName, Task},
    },
    support::{backoff::Backoff, fail_point, metrics::METRICS},
};

const DEFAULT_CONCURRENCY: usize = 4;
/// These attempts add up to about four minutes of backoff.
const MOST_ATTEMPTS: i32 = 9;
/// After this many texts in a row were dropped, a draft is being revised faster than its model answers.
const MOST_OVERTAKEN: i32 = 2;

struct Drafter {
    config: Arc<Config>,
    names: Arc<Names>,
    store: Store,
    broker: Broker,
    clients: HashMap<String, Client>,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let config = environment.config.clone();
    let is_used = |name: &String| {
        config.all_kinds().any(|kind| kind.writer.as_ref().is_some_and(|writer| writer.model == *name))
    };
    let used = config.models.iter().filter(|(name, _)| is_used(name));
    let clients = used
        .map(|(name, model)| Ok((name.clone(), Client::new(name, model)?)))
        .collect::<anyhow::Result<_>>()?;
    environment.worker(Drafter {
        config,
        names: environment.broker.names.clone(),
        store: environment.store()?,
        broker: environment.broker.clone(),
        clients,
    })
}

impl Job for Drafter {
    const NAME: JobName = JobName::Write;

    fn capacity(&self, model: &str) -> usize {
        self.config
            .models
            .get(model)
            .and_then(|model| model.concurrency)
            .map_or(DEFAULT_CONCURRENCY, usize::from)
    }

    async fn work(&self, task: &Task) -> store::Result<TaskResult> {
        let draft = &task.draft;
        if !draft.is_pending() || draft.is_overdue(Utc::now()) || !draft.awaits_writer() {
            return Ok(Next::Done.quietly());
        }
        let kind = self.config.kind(&draft.kind);
        let Some((writer, client)) =
            kind.writer.as_ref().and_then(|writer| Some((writer, self.clients.get(&writer.model)?)))
        else {
            return Ok(self.unwritten(
                task,
                Next::Done,
                "the kind has no model in the drafter's config",
                None,
            ));
        };
        let prompt = match prompt(writer, task, store::in_time(self.redraft(task)).await?) {
            Ok(prompt) => prompt,
            Err(error) => return Ok(self.unwritten(task, Next::Done, &format!("the prompt: {error}"), None)),
        };
        let budgets = Vec::from_iter(kind.budgets.model_calls(&draft.kind));
        if let Err(verdict) = store::in_time(self.begin_call(task, &budgets)).await? {
            return Ok(verdict);
        }
        for budget in &budgets {
            ledger::copies::try_now(&self.store, &self.broker, Original::Budget(budget.id)).await;
        }

        let (result, usage) = client.complete(&prompt).await;
        if let Some(usage) = usage {
            METRICS.count_tokens(&writer.model, "input", usage.input_tokens);
            METRICS.count_tokens(&writer.model, "output", usage.output_tokens);
            // The text matters more than the record of its tokens, so a failure here is only logged.
            let recorded = store::in_time(async {
                model_usage::add(&mut *self.store.db().await?, &writer.model, &draft.kind, usage).await
            });
            Backoff::new("record token use").note(recorded.await);
        }
        let result = result.and_then(|body| fitting(task, body));
        if let Err(ModelError::Transient(cause, _) | ModelError::Permanent(cause)) = &result {
            // The API's own words can quote the prompt or the key, so only the draft's reason has them.
            let summary = cause.split(':').next().unwrap_or_default();
            warn!("the model {} wrote no text for draft {}: {summary}", writer.model, draft.id);
        }
        Ok(match result {
            Ok(body) => self.report(
                task,
                Next::Done,
                if task.overtaken >= MOST_OVERTAKEN { Verb::WriteAnyway } else { Verb::Write },
                CommandMessage { body: Some(body), usage, ..CommandMessage::default() },
            ),
            Err(ModelError::Transient(_, wait)) if task.attempts + 1 < MOST_ATTEMPTS && task.attempts > 0 => {
                Next::After(retry_delay(task.attempts, wait)).quietly()
            }
            Err(ModelError::Transient(cause, wait)) if task.attempts == 0 => {
                self.unwritten(task, Next::After(retry_delay(0, wait)), &cause, usage)
            }
            Err(ModelError::Transient(cause, _) | ModelError::Permanent(cause)) => {
                self.unwritten(task, Next::Done, &cause, usage)
            }
        })
    }
}

impl Drafter {
    /// Returns the reviewer's request for a redraft, if there is one.
    async fn redraft(&self, task: &Task) -> store::Result<Option<Redraft>> {
        let mut redraft: Option<Redraft> =
            task.input.as_deref().and_then(|input| serde_json::from_str(input).ok()).flatten();
        // After a redraft that brought no text, the one to improve on is further back.
        if let Some(Redraft { earlier_body: earlier_body @ None, .. }) = &mut redraft {
            *earlier_body = events::cleared_body(&mut *self.store.db().await?, &task.draft).await?;
        }
        Ok(redraft)
    }

    async fn begin_call(&self, task: &Task, budgets: &[Budget]) -> store::Result<Result<(), TaskResult>> {
        let mut transaction = self.store.begin().await?;
        for budget in budgets {
            spending::lock(&mut transaction, budget).await?;
        }
        let now = store::now(&mut transaction).await?;
        if let Some(Exhausted { budget, room_at }) =
            spending::exhausted(&mut transaction, budgets, now).await?
        {
            return Ok(Err(self.wait_for_budget(task, budget, room_at, now)));
        }
        if tasks::begin_attempt(&mut transaction, &task.claim).await? == tasks::ClaimState::Lost {
            return Ok(Err(Next::Parked.quietly()));
        }
        spending::spend(&mut transaction, budgets, now).await?;
        copies::queue(
            &mut transaction,
            &Vec::from_iter(budgets.iter().map(|budget| Original::Budget(budget.id))),
        )
        .await?;
        fail_point::pass("before-commit");
        transaction.commit().await?;
        fail_point::pass("after-commit");
        Ok(Ok(()))
    }

    fn wait_for_budget(&self, task: &Task, budget: &Budget, room_at: Time, now: Time) -> TaskResult {
        // The jitter keeps all who wait from coming back for the one free call at once.
        let next = Next::After(
            (room_at - now).to_std().unwrap_or_default() + Duration::from_millis(rand::random_range(0..1000)),
        );
        let reason = format!("{budget} is used up");
        if task.draft.reason.as_ref() == Some(&reason) {
            next.quietly()
        } else {
            self.unwritten(task, next, &reason, None)
        }
    }

    fn unwritten(&self, task: &Task, next: Next, reason: &str, usage: Option<Usage>) -> TaskResult {
        let reason = Some(limits::clip(reason, limits::REASON_BYTES));
        self.report(
            task,
            next,
            Verb::WriteFailed,
            CommandMessage { reason, usage, ..CommandMessage::default() },
        )
    }

    fn report(&self, task: &Task, next: Next, verb: Verb, fields: CommandMessage) -> TaskResult {
        let by = Actor::Model(task.claim.lane.clone());
        next.reporting(effects::command(&self.names, verb, &task.draft, by, fields))
    }
}

fn prompt(writer: &ModelWriter, task: &Task, redraft: Option<Redraft>) -> Result<Prompt, RenderError> {
    let variables = Variables::of_draft(&task.draft);
    let mut user = writer.prompt.text(&variables)?;
    if let Some(Redraft { instruction, earlier_body }) = redraft {
        user.extend(earlier_body.as_ref().map(|body| format!("\n\nAn earlier draft was:\n\n{body}")));
        match instruction {
            Some(instruction) => user.push_str(&format!(
                "\n\nWrite a new draft, and follow this instruction from its reviewer: {instruction}"
            )),
            None => user.extend(earlier_body.map(|_| "\n\nWrite a new draft.")),
        }
    }
    Ok(Prompt { system: writer.system.as_ref().map(|system| system.text(&variables)).transpose()?, user })
}

/// Checks the text's size here, because the approver would refuse an oversized text and nobody would learn
/// why.
fn fitting(task: &Task, body: String) -> Result<String, ModelError> {
    let content = Content { body: Some(body.clone()), ..task.draft.content() };
    let checked = content.check(&task.draft.entity, &task.draft.scope);
    checked
        .map(|()| body)
        .map_err(|(_, message)| ModelError::Permanent(format!("the model's text {message}")))
}
