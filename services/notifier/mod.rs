//! Keeps one chat message true for each draft, and sends notices of drafts that wait and of sends that fail.
//!
//! Reads notification tasks and the draft as it is now, so a burst of changes is one update. Writes
//! where the card is and what it shows. A crash between posting and that write posts a second card;
//! the first is then never updated, and its buttons still decide only the revision that it shows.
//! A crash while a notice is sent repeats that notice.

mod announcement;
mod card;
mod chat;
mod notices;
mod reminder;
mod summary;

use std::{collections::HashMap, sync::Arc, time::Duration};

use card::Remarks;
use chat::{ChatError, Slack, Webhook};
use uuid::Uuid;

use crate::{
    broker::Broker,
    config::{Config, WebUrl},
    contract::{CommandMessage, Names},
    domain::{Actor, Digest, Draft, Verb, limits},
    ledger::{
        copies, delivery_warnings, effects, smtp,
        worker::{self, Job, Next, TaskResult, retry_delay},
    },
    server::{Environment, Service},
    store::{
        self, Store,
        cards::{self, Card},
        copies::Original,
        send_order,
        tasks::{self, JobName, NewTask, Task},
    },
};

/// These attempts add up to about a day of backoff.
const MOST_ATTEMPTS: i32 = 35;

struct Notifier {
    config: Arc<Config>,
    names: Arc<Names>,
    store: Store,
    broker: Broker,
    slack: Option<Slack>,
    mailer: Option<smtp::Client>,
    /// The key is the name of the `notify` table in the config.
    webhooks: HashMap<String, Webhook>,
}

/// Says whether the mail server for notices could be used, and does not connect to it.
pub fn check(config: &Config) -> anyhow::Result<()> {
    mailer(config).map(drop)
}

fn mailer(config: &Config) -> anyhow::Result<Option<smtp::Client>> {
    config.mail.as_ref().map(|mail| smtp::Client::new(mail, "mail")).transpose()
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let config = environment.config.clone();
    if config.all_kinds().all(|kind| kind.notify.is_none()) {
        return Ok(Service::default());
    }
    let mut webhooks = HashMap::new();
    for notify in config.notify_tables() {
        if let Some(endpoint) = &notify.webhook {
            let url = endpoint.resolve(&format!("{}.webhook", notify.setting))?;
            webhooks.insert(notify.setting.clone(), Webhook::new(url, notify.format)?);
        }
    }
    let slack = config.slack.as_ref().map(Slack::new).transpose()?;
    let mailer = mailer(&config)?;
    let notifier = Arc::new(Notifier {
        config,
        names: environment.broker.names.clone(),
        store: environment.store()?,
        broker: environment.broker.clone(),
        slack,
        mailer,
        webhooks,
    });
    let mut service = environment.worker(reminder::Reminder(notifier.clone()))?;
    service.loops.extend(notices::start(&notifier, environment)?.into_iter().flat_map(|teller| teller.loops));
    service.loops.extend(environment.worker(notifier)?.loops);
    Ok(service)
}

fn link_to(public_url: &WebUrl, draft: Uuid) -> String {
    public_url.joined(&format!("/?draft={draft}"))
}

impl Job for Arc<Notifier> {
    const NAME: JobName = JobName::Notify;

    fn capacity(&self, _: &str) -> usize {
        1
    }

    async fn work(&self, task: &Task) -> store::Result<TaskResult> {
        let draft = &self.config.as_shown(task.draft.clone());
        let notify = self.config.notify_of(&draft.kind, &draft.scope);
        store::in_time(self.update_followers(task)).await?;
        let earlier = self.card_of(draft).await?;
        let is_worth_posting = draft.is_pending() && !draft.is_unwritten();
        let Some(notify) = notify.filter(|_| earlier.is_some() || is_worth_posting) else {
            return Ok(Next::Done.quietly());
        };
        let shown =
            match (notify.slack.as_deref().zip(self.slack.as_ref()), self.webhooks.get(&notify.setting)) {
                (Some((channel, slack)), _) => {
                    let remarks = store::in_time(async {
                        let mut db = self.store.db().await?;
                        let warnings = delivery_warnings::of(&mut db, &self.config, draft).await?;
                        let policy = &self.config.kind(&draft.kind).policy;
                        let schedule =
                            policy.destination.map(|_| policy.schedule.clone()).unwrap_or_default();
                        Ok(Remarks { warnings, schedule, note: cards::last_note(&mut db, draft).await? })
                    })
                    .await?;
                    self.show_card(slack, channel, draft, &remarks, earlier).await
                }
                (None, Some(webhook)) if earlier.is_none() => {
                    let posted = webhook.announce(draft, self.link_to(draft).as_deref()).await;
                    posted.map(|()| Card {
                        channel: String::new(),
                        posted_as: String::new(),
                        rendering: Digest([0; 32]),
                        reminded_for: None,
                    })
                }
                _ => return Ok(Next::Done.quietly()),
            };
        let card = match shown {
            Ok(card) => card,
            Err(failure) => return store::in_time(self.after_failure(task, failure)).await,
        };
        // This waits out an outage, since a card that is not recorded would be posted again.
        worker::until_stored(|| async { cards::save(&mut *self.store.db().await?, draft.id, &card).await })
            .await;
        copies::try_now(&self.store, &self.broker, Original::Card(draft.id)).await;
        if let Some(delay) = reminder::time_until(notify, draft, &card) {
            let reminder =
                NewTask { draft: draft.id, lane: &task.claim.lane, delay: Some(delay), input: None };
            store::in_time(async {
                tasks::add(&mut *self.store.db().await?, JobName::Remind, &[reminder]).await
            })
            .await?;
        }
        Ok(Next::Done.quietly())
    }
}

impl Notifier {
    async fn card_of(&self, draft: &Draft) -> store::Result<Option<Card>> {
        store::in_time(async { cards::get(&mut *self.store.db().await?, draft.id).await }).await
    }

    /// Updates the cards of the key's later drafts, which warn of this send for as long as it is undelivered.
    async fn update_followers(&self, task: &Task) -> store::Result<()> {
        if task.draft.destination.is_none() || self.slack.is_none() {
            return Ok(());
        }
        let mut db = self.store.db().await?;
        let update =
            |draft| NewTask { draft, lane: &task.claim.lane, delay: Some(Duration::ZERO), input: None };
        let updates =
            Vec::from_iter(send_order::followers(&mut db, &task.draft).await?.into_iter().map(update));
        tasks::add(&mut db, JobName::Notify, &updates).await
    }

    fn link_to(&self, draft: &Draft) -> Option<String> {
        self.config.public_url.as_ref().map(|url| link_to(url, draft.id))
    }

    async fn show_card(
        &self,
        slack: &Slack,
        channel: &str,
        draft: &Draft,
        remarks: &Remarks,
        earlier: Option<Card>,
    ) -> Result<Card, ChatError> {
        let link = self.link_to(draft);
        let whole = card::render(draft, remarks, link.as_deref(), true);
        let rendering = Digest::of_concatenation(&[whole.to_string().as_bytes()]);
        let earlier = match earlier.filter(|card| !card.posted_as.is_empty()) {
            Some(card) if card.rendering == rendering => return Ok(card),
            other => other,
        };
        let place =
            earlier.as_ref().map_or((channel, None), |card| (&card.channel, Some(card.posted_as.as_str())));
        let (channel, posted_as) = match slack.show(place, whole).await {
            // Slack's real limit on a message is not documented.
            Err(ChatError::TooLarge) => {
                slack.show(place, card::render(draft, remarks, link.as_deref(), false)).await?
            }
            result => result?,
        };
        Ok(Card { channel, posted_as, rendering, reminded_for: earlier.and_then(|card| card.reminded_for) })
    }

    async fn after_failure(&self, task: &Task, failure: ChatError) -> store::Result<TaskResult> {
        let (next, cause) = match failure {
            ChatError::Wait(time) => return Ok(Next::After(time).quietly()),
            ChatError::Transient(cause) if task.attempts < MOST_ATTEMPTS => {
                tasks::begin_attempt(&mut *self.store.db().await?, &task.claim).await?;
                (Next::After(retry_delay(task.attempts, None)), cause)
            }
            ChatError::Transient(cause) | ChatError::Permanent(cause) => (Next::Done, cause),
            ChatError::TooLarge => (Next::Done, "Slack refuses the card's blocks".to_owned()),
        };
        self.report_failure(&task.draft, &cause, next).await
    }

    /// Shows the cause in the draft's timeline and on the admin page, unless it is there already.
    async fn report_failure(&self, draft: &Draft, cause: &str, next: Next) -> store::Result<TaskResult> {
        let reason = limits::clip(cause, limits::REASON_BYTES);
        if cards::note_failure(&mut *self.store.db().await?, draft.id, &reason).await?
            == cards::CardError::SameAsLast
        {
            return Ok(next.quietly());
        }
        let fields = CommandMessage { reason: Some(reason), ..CommandMessage::default() };
        Ok(next.reporting(effects::command(&self.names, Verb::NotifyFailed, draft, Actor::Notifier, fields)))
    }
}
