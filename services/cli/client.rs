//! The HTTP client behind the commands that people type.

use std::{
    sync::Once,
    time::{Duration, Instant},
};

use anyhow::{Context as _, anyhow};
use clap::Args;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    answers::{CommandAnswer, CommandSummary, DraftAnswer, ProblemSummary, Verbatim},
    dev::Profile,
};
use crate::{
    contract::{CommandStored, ProblemDocument},
    domain::json,
    support::http::{Problem, cause_of, retry_after},
};

const DEFAULT_URL: &str = "http://127.0.0.1:8470";
/// How long a server that answers 503 is given to recover.
const PATIENCE: Duration = Duration::from_secs(30);
/// A rate limit may be raised meanwhile, so a longer `Retry-After` is not waited out in one piece.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Connection {
    /// The server [default: that of `draftgate dev`, or http://127.0.0.1:8470]
    #[arg(long, env = "DRAFTGATE_URL")]
    url: Option<String>,
    /// Not needed with `draftgate dev`
    #[arg(long, env = "DRAFTGATE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Print JSON, for scripts
    #[arg(long)]
    pub json: bool,
}

impl Connection {
    pub fn as_user(&self) -> anyhow::Result<Client> {
        self.client(|profile| Ok(profile.admin_token.clone()))
    }

    pub fn as_source(&self, source: &str) -> anyhow::Result<Client> {
        self.client(|profile| {
            profile.source_tokens.get(source).cloned().with_context(|| {
                let known: Vec<&str> = profile.source_tokens.keys().map(String::as_str).collect();
                format!("`draftgate dev` has no source named {source}; it has: {}", known.join(", "))
            })
        })
    }

    fn client(&self, dev_token: impl Fn(&Profile) -> anyhow::Result<String>) -> anyhow::Result<Client> {
        let given_url = self.url.as_deref().map(|url| url.trim_end_matches('/'));
        // The tokens of `dev` go to no other server.
        let profile = Profile::find().filter(|profile| given_url.is_none_or(|url| url == profile.url));
        let token = match (&self.token, &profile) {
            (Some(token), _) => token.trim().to_owned(),
            (None, Some(profile)) => dev_token(profile)?,
            (None, None) => anyhow::bail!("set DRAFTGATE_TOKEN or --token, or start `draftgate dev`"),
        };
        let url = given_url
            .or(profile.as_ref().map(|profile| profile.url.as_str()))
            .unwrap_or(DEFAULT_URL)
            .to_owned();
        let is_http = reqwest::Url::parse(&url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        anyhow::ensure!(is_http, "DRAFTGATE_URL must be a URL such as {DEFAULT_URL}");
        let http = crate::support::http::client(&url, Duration::from_secs(60))?;
        Ok(Client { http, url, token })
    }
}

pub struct Client {
    http: reqwest::Client,
    url: String,
    token: String,
}

/// The server's refusal.
#[derive(Debug, thiserror::Error)]
#[error("{} ({})", .0.detail, .0.code)]
pub struct Refused(pub Verbatim<ProblemSummary>);

impl Refused {
    /// Builds the problem that the command's route would have answered, had it waited for the result.
    fn from_result(result: CommandSummary) -> serde_json::Result<Self> {
        #[derive(Serialize)]
        struct WithDraft {
            #[serde(flatten)]
            problem: ProblemDocument,
            #[serde(skip_serializing_if = "Option::is_none")]
            draft: Option<DraftAnswer>,
        }
        let mut problem = *Problem::with_refusal_code(result.code, result.detail).0;
        problem.retry_at = result.retry_at;
        serde_json::from_str(&json::to_string(&WithDraft { problem, draft: result.draft })).map(Self)
    }
}

impl Client {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> anyhow::Result<T> {
        self.fetch(self.request(Method::GET, path).query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
        self.fetch(self.request(Method::POST, path).json(body)).await
    }

    /// Gives a command, and waits for its result if it is only stored. `answer_of` then picks
    /// from the result what the route would have answered.
    pub async fn command<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        answer_of: fn(CommandAnswer) -> Option<T>,
    ) -> anyhow::Result<T> {
        let request =
            self.request(Method::POST, path).header("Idempotency-Key", uuid::Uuid::new_v4().to_string());
        let response = self.send(request.json(body)).await?;
        if response.status() != StatusCode::ACCEPTED {
            return self.read(response).await;
        }
        let CommandStored { id } = self.read(response).await?;
        eprintln!("The command is stored; waiting for an approver.");
        let result = self.get::<CommandAnswer>(&format!("/v1/commands/{id}"), &[("wait", "30s")]).await;
        match result
            .ok()
            .context("no approver has answered yet; the command stays queued, and is decided when one runs")?
        {
            result if result.applied => answer_of(result).context("the result is incomplete"),
            refused => Err(Refused::from_result(refused.value)?.into()),
        }
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        self.read(self.send(request).await?).await
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> anyhow::Result<T> {
        response.json().await.with_context(|| format!("{} did not answer as Draftgate does", self.url))
    }

    /// Every request of ours is safe to repeat, so a 503 is tried again, and a rate limit is waited out.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let mut started = Instant::now();
        loop {
            let attempt = request.try_clone().context("the URL or the token cannot be sent")?.send().await;
            let response = attempt.map_err(|error| {
                anyhow!("cannot reach Draftgate at {}: {}; is it running?", self.url, cause_of(error))
            })?;
            if wait_if_rate_limited(&response).await {
                started = Instant::now();
                continue;
            }
            match response.status() {
                status if status.is_success() => return Ok(response),
                StatusCode::SERVICE_UNAVAILABLE if started.elapsed() < PATIENCE => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                status => {
                    return Err(match response.json().await {
                        Ok(problem) => Refused(problem).into(),
                        Err(_) => anyhow!("{} answered {status}", self.url),
                    });
                }
            }
        }
    }
}

/// Returns true, once it is time to send the request again, if the answer is a 429 that says how long to wait.
pub async fn wait_if_rate_limited(response: &Response) -> bool {
    static NOTICE: Once = Once::new();
    let wait = retry_after(response.headers()).filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS);
    let Some(wait) = wait else { return false };
    NOTICE
        .call_once(|| eprintln!("The server's rate limit is reached; going on at the pace that it allows."));
    tokio::time::sleep(wait.clamp(Duration::from_secs(1), LONGEST_PAUSE)).await;
    true
}
