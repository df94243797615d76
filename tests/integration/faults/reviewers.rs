//! Reviewers who race each other and the sources. Some read one draft at a time, and one decides whole pages.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use async_nats::jetstream::message::PublishMessage;
use chrono::{SecondsFormat, Utc};
use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tokio::task::JoinSet;
use uuid::Uuid;

use super::{
    agents, claimers,
    config::DELAYED,
    exporter,
    producers::PAIRED,
    workload::{Clients, PRIVATE, insist, post},
};
use crate::support::*;

pub const CONTENT: [&str; 7] = ["to", "subject", "body", "context", "arguments", "bcc", "send_at"];
/// What a tool displays that has never heard of the other fields. It gives no `shown`.
const OLD_CONTENT: [&str; 4] = ["to", "subject", "body", "context"];
/// With the decisions that are refused, this makes about one send for nine messages.
const MESSAGES_FOR_A_BULK_DECISION: usize = 7;

#[derive(Clone, Copy, PartialEq)]
pub enum Giver {
    Support,
    Second,
    Producer,
    /// It gives its commands over NATS, and does not wait for their results.
    Tool,
}

impl Giver {
    pub fn name(self) -> &'static str {
        match self {
            Self::Support => "support",
            Self::Second => "second",
            Self::Producer => "crm",
            Self::Tool => "tool",
        }
    }
}

pub struct Decision {
    pub by: Giver,
    pub verb: &'static str,
    /// The draft as it was listed, with the reviewer's own edit.
    pub seen: Value,
    /// The content fields that the reviewer's tool displayed.
    pub shown: &'static [&'static str],
    /// 202 also for a command that the broker has acknowledged.
    pub status: u16,
    pub answer: Value,
}

impl Decision {
    /// A field of the draft that the giver of this approval could not see.
    pub fn unseen_field(&self) -> Option<&'static str> {
        let is_unseen = |field: &&str| !self.shown.contains(field) && !self.seen[*field].is_null();
        CONTENT.into_iter().filter(|_| self.verb == "approve").find(is_unseen)
    }
}

pub fn start(clients: &Arc<Clients>, messages_per_second: u32, tasks: &mut JoinSet<()>) {
    // Most keep to one kind, which would otherwise get few approvals.
    let kinds = ["", "", "", "", PAIRED, PAIRED, DELAYED, "brief", "written", agents::KIND, exporter::KIND];
    for (number, kind) in (0..).zip(kinds.into_iter().chain(claimers::KINDS)) {
        tasks.spawn(clients.clone().review(number, kind));
    }
    tasks.spawn(clients.clone().review_in_bulk(messages_per_second as usize / 3));
}

impl Clients {
    async fn review(self: Arc<Self>, number: u64, kind: &str) {
        let mut random = SmallRng::seed_from_u64(!self.seed - number);
        while self.goes_on() {
            let asked = Instant::now();
            let mut page = self.list(&format!("status=pending&kind={kind}&limit=5")).await;
            let listing_took = asked.elapsed();
            // Reading takes a moment, in which the draft may change.
            tokio::time::sleep(Duration::from_millis(random.random_range(50..600))).await;
            if page.is_empty() {
                continue;
            }
            let mut by = match random.random_range(0..20) {
                0 => Giver::Producer,
                1..10 => Giver::Support,
                _ => Giver::Second,
            };
            let mut draft = page.swap_remove(random.random_range(0..page.len()));
            // Whoever has voted mostly calls the other over.
            while let Some(voted) = self.decide(by, draft, 0.15, &mut random).await
                && random.random_bool(0.95)
            {
                (draft, by) = (voted, if by == Giver::Support { Giver::Second } else { Giver::Support });
            }
            // A busy machine gets fewer decisions, so that they still come before their drafts expire.
            tokio::time::sleep(listing_took * 3).await;
        }
    }

    /// Keeps in step with the messages, and makes up for the time that an outage has cost. It leaves few
    /// commands undecided, since in a long queue every draft would expire.
    async fn review_in_bulk(self: Arc<Self>, most_undecided: usize) {
        let mut random = SmallRng::seed_from_u64(self.seed);
        let (mut given, mut pages, mut undecided) = (HashSet::new(), JoinSet::new(), 0);
        while self.goes_on() {
            tokio::time::sleep(Duration::from_millis(200)).await;
            undecided -= std::iter::from_fn(|| pages.try_join_next()).map(Result::unwrap).sum::<usize>();
            let owed = self.acknowledged() / MESSAGES_FOR_A_BULK_DECISION - given.len();
            let limit = owed.min(most_undecided - undecided).min(150);
            if limit > 0 {
                let mut page = self.list(&format!("status=pending&source=shop&limit={limit}")).await;
                page.retain(|draft| given.insert(format!("{} {}", text(&draft["id"]), draft["revision"])));
                undecided += page.len();
                pages.spawn(self.clone().decide_page(page, random.random()));
            }
        }
        pages.join_all().await;
    }

    /// The tool takes most of the page. The rest follows over HTTP, and so tells when all is decided. Returns
    /// how many there were.
    async fn decide_page(self: Arc<Self>, page: Vec<Value>, seed: u64) -> usize {
        let count = page.len();
        let mut page = page.into_iter().zip(0..);
        for (by, count) in [(Giver::Tool, count * 5 / 6), (Giver::Support, count)] {
            let clients = &self;
            let decide = |(draft, place): (Value, u64)| async move {
                clients.decide(by, draft, 0.03, &mut SmallRng::seed_from_u64(seed ^ place)).await;
            };
            let deciding = Vec::from_iter(page.by_ref().take(count).map(decide));
            join_all(deciding).await;
        }
        count
    }

    /// Approves the draft. With the chance `odd` each, it rejects it instead, edits it, or uses an old tool.
    /// Gives the draft if the approval was only a vote.
    pub async fn decide(&self, by: Giver, mut seen: Value, odd: f64, random: &mut SmallRng) -> Option<Value> {
        let verb = if random.random_bool(odd) { "reject" } else { "approve" };
        let is_old_tool = self.serve_release || random.random_bool(odd);
        let shown: &[&str] = if is_old_tool { &OLD_CONTENT } else { &CONTENT };
        let is_delayed = seen["kind"] == DELAYED && verb == "approve" && !is_old_tool;
        let mut body = json!({"revision": seen["revision"]});
        if verb == "approve" && !is_old_tool {
            body["shown"] = json!(shown);
        }
        // An edit must void the votes so far.
        if verb == "approve" && random.random_bool(if seen["approvals"].is_null() { odd } else { 0.4 }) {
            let edit = json!(format!("{PRIVATE} of a reviewer, {}", random.random::<u16>()));
            let (field, value) = match &seen["arguments"] {
                Value::Null => ("body", edit),
                arguments => ("arguments", with(arguments.clone(), json!({"text": edit}))),
            };
            (body[field], seen[field]) = (value.clone(), value);
        }
        if is_delayed && random.random_bool(0.5) {
            let time =
                json!((Utc::now() + Duration::from_secs(6)).to_rfc3339_opts(SecondsFormat::Secs, true));
            (body["send_at"], seen["send_at"]) = (time.clone(), time);
        }
        let decision = Decision { shown, ..self.give(by, verb, seen, body).await };
        let to_undo = is_delayed && decision.status == 200 && random.random_bool(0.25);
        let to_undo = to_undo.then(|| decision.answer.clone());
        let voted = (decision.answer["status"] == "pending").then(|| decision.answer.clone());
        self.record.lock().unwrap().decisions.push(decision);
        if let Some(approved) = to_undo {
            self.follow_up(by, "cancel", approved, json!({})).await;
        }
        voted
    }

    /// Gives the resulting draft, if the command was applied in time.
    pub async fn follow_up(&self, by: Giver, verb: &'static str, seen: Value, body: Value) -> Option<Value> {
        let given = self.give(by, verb, seen, body).await;
        let draft = (given.status == 200).then(|| given.answer.clone());
        self.record.lock().unwrap().follow_ups.push(given);
        draft
    }

    async fn give(&self, by: Giver, verb: &'static str, seen: Value, mut body: Value) -> Decision {
        let id = Uuid::new_v4().to_string();
        let token = match by {
            Giver::Support => REVIEWER,
            Giver::Second => "second-token",
            Giver::Producer => CRM,
            Giver::Tool => {
                (body["id"], body["draft"], body["by"]) = (json!(id), seen["id"].clone(), json!(by.name()));
                let command = PublishMessage::build().payload(body.to_string().into());
                self.publish(&format!("commands.{verb}.{}", text(&seen["kind"])), command).await;
                return Decision { by, verb, seen, shown: &CONTENT, status: 202, answer: json!({"id": id}) };
            }
        };
        let path = format!("/v1/drafts/{}/{verb}", text(&seen["id"]));
        let (status, answer) = post(&self.http, &self.review, &path, token, &id, &body).await;
        // Waiting for the result keeps a slow approver's queue short.
        while status == 202 && self.goes_on() {
            let path = format!("/v1/commands/{}?wait=5s", text(&answer["id"]));
            if insist(&self.review, |url| self.http.get(format!("{url}{path}")).bearer_auth(token)).await.0
                == 200
            {
                break;
            }
        }
        Decision { by, verb, seen, shown: &CONTENT, status, answer }
    }
}
