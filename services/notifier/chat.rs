//! Calls to Slack and to other chat tools, at a pace that they allow.

use super::announcement;
use crate::{
    config::{self, ChatFormat, WebUrl, secret_headers},
    domain::Draft,
    support::http::{self, cause_of, read_answer, retry_after},
};
use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use reqwest::{RequestBuilder, Response, header::HeaderMap};
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);
/// About one post a second for each channel, and 50 updates a minute in all.
const POST_SPACING: Duration = Duration::from_millis(1100);
const UPDATE_SPACING: Duration = Duration::from_millis(1250);
/// A task that would wait longer is put back, so that it shows the draft as it is by then.
const LONGEST_WAIT: Duration = Duration::from_millis(1500);
const ANSWER_BYTES: usize = 1024 * 1024;

pub(super) enum Failure {
    /// A rate limit, which is no fault.
    Wait(Duration),
    TooLarge,
    Passing(String),
    Lasting(String),
}

/// When each thing that is limited may next be called.
#[derive(Default)]
struct Pace(Mutex<HashMap<String, Instant>>);

impl Pace {
    fn update<T>(&self, limited: &str, change: impl FnOnce(&mut Instant) -> T) -> T {
        change(
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(limited.to_owned())
                .or_insert_with(Instant::now),
        )
    }

    async fn send(
        &self,
        limited: &str,
        spacing: Duration,
        request: RequestBuilder,
    ) -> Result<Response, Failure> {
        let turn = self.update(limited, |next| match next.saturating_duration_since(Instant::now()) {
            wait if wait > LONGEST_WAIT => Err(Failure::Wait(wait)),
            wait => Ok(std::mem::replace(next, Instant::now() + wait + spacing)),
        });
        tokio::time::sleep_until(turn?).await;
        let response = request
            .send()
            .await
            .map_err(|error| Failure::Passing(format!("cannot reach the chat tool: {}", cause_of(error))))?;
        let (status, wait) =
            (response.status(), retry_after(response.headers()).unwrap_or(spacing).max(spacing));
        match status.as_u16() {
            200..300 => Ok(response),
            429 => {
                self.update(limited, |next| *next = Instant::now() + wait);
                Err(Failure::Wait(wait))
            }
            408 | 500.. => Err(Failure::Passing(format!("the chat tool answered {status}"))),
            _ => Err(Failure::Lasting(format!("the chat tool answered {status}"))),
        }
    }
}

pub(super) struct Slack {
    client: reqwest::Client,
    api_url: WebUrl,
    credentials: HeaderMap,
    pace: Pace,
}

impl Slack {
    pub fn new(settings: &config::Slack) -> anyhow::Result<Self> {
        let token = settings.bot_token.resolve("slack.bot_token")?.into();
        Ok(Self {
            client: http::client(settings.api_url.0.as_str(), TIMEOUT)?,
            api_url: settings.api_url.clone(),
            credentials: secret_headers(&Default::default(), Some(&token), "slack")?,
            pace: Pace::default(),
        })
    }

    /// Posts into a channel, or replaces a message there. Gives the channel's id and the message's.
    pub async fn show(
        &self,
        (channel, message_id): (&str, Option<&str>),
        mut message: Value,
    ) -> Result<(String, String), Failure> {
        message["channel"] = json!(channel);
        let (method, limited, spacing) = match message_id {
            Some(id) => {
                message["ts"] = json!(id);
                ("/chat.update", "", UPDATE_SPACING)
            }
            None => ("/chat.postMessage", channel, POST_SPACING),
        };
        let request = self.client.post(self.api_url.joined(method)).headers(self.credentials.clone());
        let request =
            request.header("content-type", "application/json; charset=utf-8").body(message.to_string());
        let body = read_answer(self.pace.send(limited, spacing, request).await?, ANSWER_BYTES)
            .await
            .map_err(Failure::Passing)?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(id) = answer["ts"].as_str().or(message_id).filter(|_| answer["ok"] == true) {
            return Ok((answer["channel"].as_str().unwrap_or(channel).to_owned(), id.to_owned()));
        }
        let error = answer["error"].as_str().unwrap_or("an answer that is not Slack's");
        Err(match error {
            "ratelimited" | "rate_limited" => Failure::Wait(spacing),
            "invalid_blocks" | "msg_blocks_too_long" | "msg_too_long" => Failure::TooLarge,
            "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
                Failure::Passing(format!("Slack answered {error}"))
            }
            _ => Failure::Lasting(format!("Slack answered {error}")),
        })
    }
}

pub(super) struct Webhook {
    client: reqwest::Client,
    url: Url,
    format: ChatFormat,
    pace: Pace,
}

impl Webhook {
    pub fn new(url: Url, format: Option<ChatFormat>) -> anyhow::Result<Self> {
        let format = format.unwrap_or_else(|| announcement::format_for(&url));
        Ok(Self { client: http::client(url.as_str(), TIMEOUT)?, url, format, pace: Pace::default() })
    }

    pub async fn announce(&self, draft: &Draft, link: Option<&str>) -> Result<(), Failure> {
        let message = announcement::render(self.format, draft, link);
        self.pace.send("", POST_SPACING, self.client.post(self.url.clone()).json(&message)).await.map(drop)
    }
}
