//! One call to an OpenAI-compatible or Anthropic API.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Context as _;
use reqwest::{
    StatusCode,
    header::{HeaderMap, HeaderValue},
};
use serde_json::{Map, Value, json};

use super::answer::{self, ApiError};
use crate::{
    config::{Model, ModelApi, WebUrl, secret_headers},
    domain::Usage,
    support::http::{self, cause_of, read_answer, retry_after},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Anthropic requires a limit.
const DEFAULT_MAX_TOKENS: u32 = 4096;
/// OpenAI's reasoning models take the limit only under this name, which many other servers ignore or refuse.
const COMPLETION_LIMIT: &str = "max_completion_tokens";
const ANSWER_BYTES: usize = 4 * 1024 * 1024;

pub(super) struct Prompt {
    pub system: Option<String>,
    pub user: String,
}

/// Why a model gave no text. In each message, the API's own words follow the first colon.
pub(super) enum ModelError {
    Transient(String, Option<Duration>),
    Permanent(String),
}

pub(super) struct Client {
    http: reqwest::Client,
    api: ModelApi,
    url: String,
    headers: HeaderMap,
    model: String,
    max_tokens: Option<u32>,
    wants_completion_limit: AtomicBool,
    extra_body: Map<String, Value>,
}

struct Reply {
    answer: Value,
    error: Option<ApiError>,
    retry_after: Option<Duration>,
}

impl Client {
    pub fn new(name: &str, model: &Model) -> anyhow::Result<Self> {
        let setting = format!("models.{name}.api_key");
        let key = model.api_key.as_ref().map(|key| key.resolve(&setting)).transpose()?;
        let mut headers = secret_headers(&model.headers, None, &format!("models.{name}"))?;
        let credentials = match model.api {
            ModelApi::OpenAi => key.map(|key| ("authorization", format!("Bearer {key}"))),
            ModelApi::Anthropic => {
                headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2023-06-01"));
                key.map(|key| ("x-api-key", key))
            }
        };
        if let Some((header, value)) = credentials {
            let value =
                value.parse().ok().with_context(|| format!("{setting} cannot be sent in a header"))?;
            headers.insert(header, value);
        }
        let url = endpoint(model.api, model.base_url.as_ref());
        Ok(Self {
            http: http::client(&url, model.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0))?,
            api: model.api,
            wants_completion_limit: url.starts_with("https://api.openai.com/").into(),
            url,
            headers,
            model: model.model.clone(),
            max_tokens: model.max_tokens,
            extra_body: model.extra_body.0.clone(),
        })
    }

    /// Asks the model for a text. The usage is returned separately, since a call that fails can still cost
    /// tokens.
    pub async fn complete(&self, prompt: &Prompt) -> (Result<String, ModelError>, Option<Usage>) {
        let Reply { answer, error, retry_after } = match self.ask(prompt).await {
            Ok(reply) => reply,
            Err(cause) => {
                return (Err(ModelError::Transient(format!("cannot reach the model ({cause})"), None)), None);
            }
        };
        let usage =
            (error.is_none() || answer["usage"].is_object()).then(|| answer::usage(self.api, &answer));
        let text = match error {
            Some(error) => Err(self.failure(error, retry_after)),
            None => answer::text(self.api, &answer).map_err(ModelError::Permanent),
        };
        (text, usage)
    }

    /// Makes the request, and repeats it with OpenAI's name for the limit if needed. Only a refusal shows
    /// that one of OpenAI's models is behind another address.
    async fn ask(&self, prompt: &Prompt) -> Result<Reply, String> {
        let request = self.request(prompt);
        let reply = self.call(&request).await?;
        let names_other_limit =
            |error: &ApiError| error.status == 400 && error.message.contains(COMPLETION_LIMIT);
        if request.get(COMPLETION_LIMIT).is_none() && reply.error.as_ref().is_some_and(names_other_limit) {
            self.wants_completion_limit.store(true, Relaxed);
            return self.call(&self.request(prompt)).await;
        }
        Ok(reply)
    }

    async fn call(&self, request: &Value) -> Result<Reply, String> {
        let request = self.http.post(&self.url).headers(self.headers.clone()).json(request);
        let response = request.send().await.map_err(cause_of)?;
        let (status, retry_after) = (response.status().as_u16(), retry_after(response.headers()));
        let answer = serde_json::from_slice(&read_answer(response, ANSWER_BYTES).await?).unwrap_or_default();
        Ok(Reply { error: answer::error(status, &answer), answer, retry_after })
    }

    fn failure(&self, error: ApiError, retry_after: Option<Duration>) -> ModelError {
        let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let cause = format!("the model's API answered {status}: {}", error.message);
        let cause = cause.trim_end_matches([':', ' ']).to_owned();
        match (error.status, self.api) {
            (408 | 429 | 500.., _) | (409, ModelApi::Anthropic) if !error.is_out_of_credit => {
                ModelError::Transient(cause, retry_after)
            }
            _ => ModelError::Permanent(cause),
        }
    }

    fn request(&self, prompt: &Prompt) -> Value {
        let user = json!({"role": "user", "content": prompt.user});
        let mut request = json!({"model": self.model, "messages": [user]});
        match (self.api, &prompt.system) {
            (ModelApi::OpenAi, Some(system)) => {
                request["messages"] = json!([{"role": "system", "content": system}, user])
            }
            (ModelApi::Anthropic, Some(system)) => request["system"] = json!(system),
            (_, None) => {}
        }
        match (self.api, self.max_tokens) {
            (ModelApi::OpenAi, None) => {}
            (ModelApi::OpenAi, Some(limit)) if self.wants_completion_limit.load(Relaxed) => {
                request[COMPLETION_LIMIT] = json!(limit)
            }
            (_, limit) => request["max_tokens"] = json!(limit.unwrap_or(DEFAULT_MAX_TOKENS)),
        }
        for (name, value) in &self.extra_body {
            request[name] = value.clone();
        }
        request
    }
}

/// Builds the endpoint's URL. Vendors document a base URL with the API's version, without it, or as the whole
/// address.
fn endpoint(api: ModelApi, base_url: Option<&WebUrl>) -> String {
    let (vendor, path) = match api {
        ModelApi::OpenAi => ("https://api.openai.com/v1", "/chat/completions"),
        ModelApi::Anthropic => ("https://api.anthropic.com", "/v1/messages"),
    };
    let Some(base) = base_url else { return format!("{vendor}{path}") };
    match base.0.path().trim_end_matches('/') {
        given if given.ends_with(path) => base.joined(""),
        given if given.ends_with("/v1") => base.joined(path.trim_start_matches("/v1")),
        _ => base.joined(path),
    }
}
