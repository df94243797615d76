//! Calls to Slack and to other chat tools, at a pace that they allow.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use reqwest::{RequestBuilder, Response, header::HeaderMap};
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

use super::announcement;
use crate::{
    config::{self, ChatFormat, WebUrl, secret_headers},
    domain::Draft,
    support::http::{self, cause_of, read_answer, retry_after},
};

const TIMEOUT: Duration = Duration::from_secs(10);
/// About one post a second for each channel, and 50 updates a minute in all.
const POST_SPACING: Duration = Duration::from_millis(1100);
const UPDATE_SPACING: Duration = Duration::from_millis(1250);
/// A task that would wait longer is put back, so that it shows the draft as it is by then.
const LONGEST_WAIT: Duration = Duration::from_millis(1500);
const ANSWER_BYTES: usize = 1024 * 1024;

pub(super) enum ChatError {
    /// The call is rate limited. This does not count as a failed attempt.
    Wait(Duration),
    TooLarge,
    Transient(String),
    Permanent(String),
}

/// Spaces calls out. It holds the earliest time of the next call for each channel or method.
#[derive(Default)]
struct RateLimiter(Mutex<HashMap<String, Instant>>);

impl RateLimiter {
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
    ) -> Result<Response, ChatError> {
        let turn = self.update(limited, |next| match next.saturating_duration_since(Instant::now()) {
            wait if wait > LONGEST_WAIT => Err(ChatError::Wait(wait)),
            wait => Ok(std::mem::replace(next, Instant::now() + wait + spacing)),
        });
        tokio::time::sleep_until(turn?).await;
        let response = request.send().await.map_err(|error| {
            ChatError::Transient(format!("cannot reach the chat tool: {}", cause_of(error)))
        })?;
        let (status, wait) =
            (response.status(), retry_after(response.headers()).unwrap_or(spacing).max(spacing));
        match status.as_u16() {
            200..300 => Ok(response),
            429 => {
                self.update(limited, |next| *next = Instant::now() + wait);
                Err(ChatError::Wait(wait))
            }
            408 | 500.. => Err(ChatError::Transient(format!("the chat tool answered {status}"))),
            _ => Err(ChatError::Permanent(format!("the chat tool answered {status}"))),
        }
    }
}

pub(super) struct Slack {
    client: reqwest::Client,
    api_url: WebUrl,
    credentials: HeaderMap,
    limiter: RateLimiter,
}

impl Slack {
    pub fn new(settings: &config::Slack) -> anyhow::Result<Self> {
        let token = settings.bot_token.resolve("slack.bot_token")?.into();
        Ok(Self {
            client: http::client(settings.api_url.0.as_str(), TIMEOUT)?,
            api_url: settings.api_url.clone(),
            credentials: secret_headers(&Default::default(), Some(&token), "slack")?,
            limiter: RateLimiter::default(),
        })
    }

    /// Posts into a channel, or replaces a message there. Gives the channel's id and the message's.
    pub async fn show(
        &self,
        (channel, message_id): (&str, Option<&str>),
        mut message: Value,
    ) -> Result<(String, String), ChatError> {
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
        let body = read_answer(self.limiter.send(limited, spacing, request).await?, ANSWER_BYTES)
            .await
            .map_err(ChatError::Transient)?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(id) = answer["ts"].as_str().or(message_id).filter(|_| answer["ok"] == true) {
            return Ok((answer["channel"].as_str().unwrap_or(channel).to_owned(), id.to_owned()));
        }
        let error = answer["error"].as_str().unwrap_or("an answer that is not Slack's");
        Err(match error {
            "ratelimited" | "rate_limited" => ChatError::Wait(spacing),
            "invalid_blocks" | "msg_blocks_too_long" | "msg_too_long" => ChatError::TooLarge,
            "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
                ChatError::Transient(format!("Slack answered {error}"))
            }
            _ => ChatError::Permanent(format!("Slack answered {error}")),
        })
    }
}

pub(super) struct Webhook {
    client: reqwest::Client,
    url: Url,
    format: ChatFormat,
    limiter: RateLimiter,
}

impl Webhook {
    pub fn new(url: Url, format: Option<ChatFormat>) -> anyhow::Result<Self> {
        let format = format.unwrap_or_else(|| announcement::format_for(&url));
        Ok(Self {
            client: http::client(url.as_str(), TIMEOUT)?,
            url,
            format,
            limiter: RateLimiter::default(),
        })
    }

    pub async fn announce(&self, draft: &Draft, link: Option<&str>) -> Result<(), ChatError> {
        let message = announcement::render(self.format, draft, link);
        self.limiter.send("", POST_SPACING, self.client.post(self.url.clone()).json(&message)).await.map(drop)
    }
}
