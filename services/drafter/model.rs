//! One call to an OpenAI-compatible or Anthropic API. Both answer 200 for text that is cut short
//! or refused, so only an answer that says it is complete counts.

use std::time::Duration;

use anyhow::Context as _;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use crate::common::{
    config::{Model, ModelApi},
    domain::{Usage, limits},
    http::{self, cause_of, read_answer, retry_after},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Anthropic requires a limit.
const DEFAULT_MAX_TOKENS: u32 = 4096;
const ANSWER_BYTES: usize = 4 * 1024 * 1024;

pub(super) struct Prompt {
    pub system: Option<String>,
    pub user: String,
}

pub(super) enum Failure {
    Passing(String, Option<Duration>),
    Lasting(String),
}

pub(super) struct Client {
    http: reqwest::Client,
    api: ModelApi,
    url: String,
    headers: HeaderMap,
    model: String,
    max_tokens: Option<u32>,
}

impl Client {
    pub fn new(name: &str, model: &Model) -> anyhow::Result<Self> {
        let setting = format!("models.{name}.api_key");
        let key = model.api_key.as_ref().map(|key| key.resolve(&setting)).transpose()?;
        let base = |default: &str| model.base_url.as_ref().map_or(default.to_owned(), |url| url.joined(""));
        let mut headers = HeaderMap::new();
        let (url, credentials) = match model.api {
            ModelApi::OpenAi => (
                format!("{}/chat/completions", base("https://api.openai.com/v1")),
                key.map(|key| ("authorization", format!("Bearer {key}"))),
            ),
            ModelApi::Anthropic => {
                headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
                // Anthropic's own clients take a base with no version, and OpenAI's one with it.
                (
                    format!("{}/v1/messages", base("https://api.anthropic.com").trim_end_matches("/v1")),
                    key.map(|key| ("x-api-key", key)),
                )
            }
        };
        if let Some((header, value)) = credentials {
            headers.insert(
                HeaderName::from_static(header),
                value.parse().ok().with_context(|| format!("{setting} cannot be sent in a header"))?,
            );
        }
        let http = http::client(&url, model.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0))?;
        Ok(Self {
            http,
            api: model.api,
            url,
            headers,
            model: model.model.clone(),
            max_tokens: model.max_tokens,
        })
    }

    /// Tokens may be used whether or not the text is.
    pub async fn complete(&self, prompt: &Prompt) -> (Result<String, Failure>, Option<Usage>) {
        let answer = match self.call(prompt).await {
            Ok(answer) => answer,
            Err(failure) => return (Err(failure), None),
        };
        let (text, [input, output]) = match self.api {
            ModelApi::OpenAi => (openai_text(&answer), ["prompt_tokens", "completion_tokens"]),
            ModelApi::Anthropic => (anthropic_text(&answer), ["input_tokens", "output_tokens"]),
        };
        let count = |field: &str| {
            answer["usage"][field].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0)
        };
        let text = text.and_then(|text| {
            Some(text.trim().to_owned())
                .filter(|text| !text.is_empty())
                .ok_or_else(|| "the model's text is empty".to_owned())
        });
        (
            text.map_err(Failure::Lasting),
            Some(Usage { input_tokens: count(input), output_tokens: count(output) }),
        )
    }

    async fn call(&self, prompt: &Prompt) -> Result<Value, Failure> {
        let unreachable = |cause: String| Failure::Passing(format!("cannot reach the model: {cause}"), None);
        let request = self.http.post(&self.url).headers(self.headers.clone()).json(&self.request(prompt));
        let response = request.send().await.map_err(cause_of).map_err(unreachable)?;
        let (status, wait) = (response.status(), retry_after(response.headers()));
        let answer: Value =
            serde_json::from_slice(&read_answer(response, ANSWER_BYTES).await.map_err(unreachable)?)
                .unwrap_or_default();
        if status.is_success() {
            return Ok(answer);
        }
        let error = &answer["error"];
        let cause = format!(
            "the model's API answered {status} {}",
            limits::clip(error["message"].as_str().unwrap_or_default(), 300)
        );
        let is_out_of_credit = error["code"] == "insufficient_quota" || error["type"] == "insufficient_quota";
        Err(match (status.as_u16(), self.api) {
            (408 | 429 | 500.., _) | (409, ModelApi::Anthropic) if !is_out_of_credit => {
                Failure::Passing(cause.trim_end().into(), wait)
            }
            _ => Failure::Lasting(cause.trim_end().into()),
        })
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
            (ModelApi::OpenAi, Some(limit)) => request["max_completion_tokens"] = json!(limit),
            (ModelApi::OpenAi, None) => {}
            (ModelApi::Anthropic, limit) => {
                request["max_tokens"] = json!(limit.unwrap_or(DEFAULT_MAX_TOKENS))
            }
        }
        request
    }
}

fn openai_text(answer: &Value) -> Result<String, String> {
    let choice = &answer["choices"][0];
    if let Some(refusal) = choice["message"]["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
        return Err(format!("the model refused: {refusal}"));
    }
    match choice["finish_reason"].as_str() {
        Some("stop") => Ok(choice["message"]["content"].as_str().unwrap_or_default().to_owned()),
        other => Err(incomplete(other)),
    }
}

fn anthropic_text(answer: &Value) -> Result<String, String> {
    let blocks = answer["content"].as_array().into_iter().flatten().filter(|block| block["type"] == "text");
    match answer["stop_reason"].as_str() {
        Some("end_turn" | "stop_sequence") => Ok(blocks.filter_map(|block| block["text"].as_str()).collect()),
        other => Err(incomplete(other)),
    }
}

fn incomplete(stop_reason: Option<&str>) -> String {
    match stop_reason {
        Some(reason @ ("length" | "max_tokens" | "model_context_window_exceeded")) => {
            format!("the model's text was cut short ({reason})")
        }
        Some(reason @ ("content_filter" | "refusal")) => format!("the model refused ({reason})"),
        Some(reason) => format!("the model stopped before it had finished ({reason})"),
        None => "the answer does not say that it is complete; are `api` and `base_url` right?".to_owned(),
    }
}
