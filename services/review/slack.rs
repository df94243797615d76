//! `POST /v1/slack/interactions`: a click on a card, decided as the configured user.

use std::time::Duration;

use axum::{body::Body, http::HeaderMap};
use chrono::Utc;
use serde_json::{Value, json};
use tracing::warn;
use url::Url;

use super::{Review, State, commands::Given};
use crate::{
    config::{self, Scheme},
    contract::{CommandMessage, SlackButton},
    domain::{Digest, FieldError, KnownBy, RefusalCode, Verb},
    server::{auth::Caller, guessing},
    sources::signature::Verifier,
    support::http::{self, Problem, cause_of, read_body},
};

const BODY_BYTES: usize = 1024 * 1024;
/// Slack wants its answer within three seconds, however the command is doing.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

pub(super) struct Interactions {
    verifier: Verifier,
    client: reqwest::Client,
    api_url: Url,
}

impl Interactions {
    pub fn new(settings: &config::Slack) -> anyhow::Result<Self> {
        let scheme = Scheme {
            header: "x-slack-signature".into(),
            prefix: "v0=".into(),
            signed: Some("v0:{timestamp}:{body}".into()),
            timestamp_header: Some("x-slack-request-timestamp".into()),
            ..Scheme::default()
        };
        Ok(Self {
            verifier: Verifier::new(
                scheme,
                vec![settings.signing_secret.resolve("slack.signing_secret")?.into_bytes()],
            ),
            client: http::client(settings.api_url.0.as_str(), Duration::from_secs(10))?,
            api_url: settings.api_url.0.clone(),
        })
    }

    /// Only the person who clicked sees it.
    async fn tell(&self, click: &Value, text: &str) {
        let is_slacks = |url: &Url| {
            url.origin() == self.api_url.origin()
                || (url.scheme() == "https" && url.host_str() == Some("hooks.slack.com"))
        };
        let Some(url) = click["response_url"].as_str().and_then(|url| url.parse().ok()).filter(is_slacks)
        else {
            return;
        };
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let sent = self
            .client
            .post(url)
            .json(&json!({"response_type": "ephemeral", "replace_original": false, "text": text}))
            .send()
            .await;
        if let Err(error) = sent.and_then(reqwest::Response::error_for_status) {
            warn!("cannot answer a click in Slack: {}", cause_of(error));
        }
    }
}

pub(super) async fn click(review: State, headers: HeaderMap, body: Body) -> Result<(), Problem> {
    let slack =
        review.slack.clone().ok_or_else(|| Problem::unauthorized("no [slack] table is configured"))?;
    let body = read_body(body, BODY_BYTES).await?;
    slack
        .verifier
        .verify(&headers, None, &body, Utc::now())
        .inspect_err(|_| guessing::note_failure("signature"))
        .map_err(Problem::unauthorized)?;
    let payload = url::form_urlencoded::parse(&body).find(|(name, _)| name == "payload");
    // Slack's check of our certificate has no payload.
    let Some((_, payload)) = payload else { return Ok(()) };
    let click: Value =
        serde_json::from_str(&payload).map_err(|_| FieldError::new("payload", "is not JSON"))?;
    let work = tokio::spawn(async move {
        if let Some(why) = decide(&review, &click, Digest::of_concatenation(&[&body])).await {
            slack.tell(&click, &why).await;
        }
    });
    _ = tokio::time::timeout(ANSWER_WITHIN, work).await;
    Ok(())
}

/// What to tell the person, unless the card's update will say it.
async fn decide(review: &Review, click: &Value, request: Digest) -> Option<String> {
    let action = &click["actions"][0];
    let verb = action["action_id"].as_str()?.parse().ok().filter(|verb| {
        matches!(verb, Verb::Approve | Verb::Reject | Verb::Cancel | Verb::Take | Verb::GiveBack)
    })?;
    let SlackButton { draft, revision, shown } = SlackButton::read(action["value"].as_str()?)?;
    let slack_id = click["user"]["id"].as_str()?;
    let user = review.config.users.iter().find(|(_, user)| user.slack_id.as_deref() == Some(slack_id));
    let Some(access) = user.and_then(|(name, _)| review.config.access_of_user(name, KnownBy::Slack)) else {
        return Some(format!(
            "Nothing was changed: you are not a Draftgate reviewer. An admin can add your Slack id, {slack_id}."
        ));
    };
    let caller = Caller::new(access);
    let shown = shown.filter(|_| verb == Verb::Approve);
    let message = CommandMessage { revision: Some(revision), shown, ..CommandMessage::default() };
    match review.give(&caller, verb, draft, message, Some(&request.to_string())).await {
        Ok(Given::Decided(result)) if result.applied => {
            let tally = result.draft?.tally()?;
            Some(format!("Your approval is counted, and the draft is still pending. {tally}"))
        }
        Ok(Given::Decided(result)) if result.code == Some(RefusalCode::StaleRevision) => {
            Some("Nothing was changed: the draft has been revised since the text that you saw. Please read the card again.".into())
        }
        Ok(Given::Decided(result)) => Some(format!("Nothing was changed: {}.", result.detail.unwrap_or_default())),
        Ok(Given::Stored(_)) => Some("Your decision is stored, and the card will change once it is applied.".into()),
        Err(problem) if problem.status().is_server_error() => Some(format!("Your click may not have counted: {}.", problem.0.detail)),
        Err(problem) => Some(format!("Nothing was changed: {}.", problem.0.detail)),
    }
}
