//! What producers, reviewers and redoers share. Each keeps trying until it has an answer, and writes down
//! what it was told.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_nats::jetstream::{Context, message::PublishMessage};
use tokio::{sync::RwLock, task::JoinSet};

use super::{
    producers::{self, Acknowledged},
    redoers,
    reviewers::{self, Decision},
    rig::Rig,
};
use crate::support::*;

/// Every draft's text holds this, and no log may.
pub const PRIVATE: &str = "private words";

#[derive(Default)]
pub struct Record {
    pub messages: Vec<Acknowledged>,
    /// Approvals and rejections.
    pub decisions: Vec<Decision>,
    /// Commands on drafts that had ended or been approved: `cancel`, `retry` and `redo`.
    pub follow_ups: Vec<Decision>,
}

pub struct Clients {
    pub seed: u64,
    /// They keep to what the last release knows.
    pub serve_release: bool,
    pub http: reqwest::Client,
    pub intake: Vec<String>,
    pub review: Vec<String>,
    pub record: Mutex<Record>,
    jetstream: Context,
    publishing: Arc<RwLock<()>>,
    is_ending: AtomicBool,
}

pub struct Workload(pub Arc<Clients>, JoinSet<()>);

impl Workload {
    pub fn start(rig: &Rig, seed: u64, messages_per_second: u32) -> Self {
        let clients = Arc::new(Clients {
            seed,
            serve_release: rig.runs_release,
            http: http_client(),
            intake: rig.urls("intake"),
            review: rig.urls("review"),
            record: Mutex::default(),
            jetstream: rig.system.jetstream(),
            publishing: rig.publishing.clone(),
            is_ending: AtomicBool::new(false),
        });
        let mut tasks = JoinSet::new();
        producers::start(&clients, messages_per_second, &mut tasks);
        reviewers::start(&clients, messages_per_second, &mut tasks);
        if !rig.runs_release {
            redoers::start(&clients, &mut tasks);
        }
        Self(clients, tasks)
    }

    pub async fn finish(self) -> Record {
        self.0.is_ending.store(true, Ordering::Relaxed);
        self.1.join_all().await;
        std::mem::take(&mut self.0.record.lock().unwrap())
    }
}

impl Clients {
    pub fn goes_on(&self) -> bool {
        !self.is_ending.load(Ordering::Relaxed)
    }

    pub fn acknowledged(&self) -> usize {
        self.record.lock().unwrap().messages.len()
    }

    /// Returns once the broker has stored it. `subject` follows `draftgate.`.
    pub async fn publish(&self, subject: &str, message: PublishMessage) {
        loop {
            let publishing = self.publishing.read().await;
            if let Ok(ack) =
                self.jetstream.send_publish(format!("draftgate.{subject}"), message.clone()).await
                && ack.await.is_ok_and(|ack| ack.sequence > 0)
            {
                return;
            }
            drop(publishing);
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// The newest drafts that fit the query, or none if the replica that is asked does not answer soon.
    pub async fn list(&self, query: &str) -> Vec<Value> {
        let request = self.http.get(format!("{}/v1/drafts?{query}", any(&self.review))).bearer_auth(REVIEWER);
        match ask(request.timeout(Duration::from_secs(2))).await.map(|(_, mut page)| page["items"].take()) {
            Some(Value::Array(drafts)) => drafts,
            _ => Vec::new(),
        }
    }
}

pub fn any(urls: &[String]) -> &str {
    &urls[rand::random_range(0..urls.len())]
}

pub async fn post(
    http: &reqwest::Client,
    urls: &[String],
    path: &str,
    token: &str,
    key: &str,
    body: &(impl ToString + Sync),
) -> (u16, Value) {
    let body = body.to_string();
    insist(urls, |url| {
        let request = http.post(format!("{url}{path}")).bearer_auth(token).header("idempotency-key", key);
        request.header("content-type", "application/json").body(body.clone())
    })
    .await
}

/// Asks any of the replicas, until one gives an answer other than 503.
pub async fn insist(urls: &[String], request: impl Fn(&str) -> reqwest::RequestBuilder) -> (u16, Value) {
    let mut pause = Duration::from_millis(50);
    loop {
        match ask(request(any(urls)).timeout(Duration::from_secs(6))).await {
            Some((503, _)) | None => tokio::time::sleep(pause).await,
            Some(answer) => return answer,
        }
        pause = Duration::from_secs(1).min(pause * 2);
    }
}

async fn ask(request: reqwest::RequestBuilder) -> Option<(u16, Value)> {
    let response = request.send().await.ok()?;
    match response.status().as_u16() {
        204 => Some((204, Value::Null)),
        status => Some((status, response.json().await.ok()?)),
    }
}
