//! Fetches one page of a polled API, and finds its items and the next page.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue, LINK};
use url::Url;

use crate::{
    config::{
        Poll, secret_headers,
        template::{Json, RenderError, Variables},
    },
    domain::{Digest, json},
    sources::mapping,
    support::http::{self, cause_of, read_answer, retry_after},
};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct PolledApi {
    client: reqwest::Client,
    headers: HeaderMap,
}

pub(super) struct FetchedPage {
    pub items: Vec<Arc<Json>>,
    /// The hash of the answer, if it has no items.
    pub blank: Option<Digest>,
    /// The next page's URL. Its error is kept apart, so that a bad link does not lose this page's items.
    pub next: Result<Option<Url>, String>,
}

pub(super) struct FetchError {
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl<E: std::fmt::Display> From<E> for FetchError {
    fn from(error: E) -> Self {
        Self { message: format!("{error:#}"), retry_after: None }
    }
}

impl PolledApi {
    pub fn new(source: &str, poll: &Poll) -> anyhow::Result<Self> {
        let mut headers =
            secret_headers(&poll.headers, poll.bearer.as_ref(), &format!("sources.{source}.poll"))?;
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        Ok(Self { client: http::client(poll.url.0.as_str(), TIMEOUT)?, headers })
    }

    pub async fn fetch(&self, poll: &Poll, url: &Url) -> Result<FetchedPage, FetchError> {
        let response =
            self.client.get(url.clone()).headers(self.headers.clone()).send().await.map_err(cause_of)?;
        let (status, headers) = (response.status(), response.headers().clone());
        if !status.is_success() {
            let hint = if status.is_redirection() {
                "; redirects are not followed, so configure the final URL"
            } else {
                ""
            };
            return Err(FetchError {
                message: format!("the API answered {status}{hint}"),
                retry_after: retry_after(&headers),
            });
        }
        let body = read_answer(response, poll.max_bytes).await?;
        let by_name: BTreeMap<&str, &str> =
            headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))).collect();
        let read = |body: &[u8]| {
            let payload = json::parse(if body.is_empty() { b"[]" } else { body })
                .and_then(Json::new)
                .map_err(|message| format!("the answer: {message}"))?;
            let variables = Variables::default().with("payload", payload).with("headers", Json::of(&by_name));
            let items = poll.items.items(&variables).map_err(|error| format!("items: {error}"))?;
            Ok::<_, String>((variables, items))
        };
        let is_lines = by_name.get("content-type").is_some_and(|name| mapping::is_json_lines(name));
        let (variables, items) =
            read(&body).or_else(|error| if is_lines { read(&array_of_lines(&body)) } else { Err(error) })?;
        let blank = items.is_empty().then(|| Digest::of_concatenation(&[&body]));
        Ok(FetchedPage { items, blank, next: next_page(poll, url, &headers, &variables) })
    }
}

fn array_of_lines(body: &[u8]) -> Vec<u8> {
    let mut array = vec![b'['];
    for (index, (_, line)) in mapping::lines(body).enumerate() {
        array.extend_from_slice(if index == 0 { b"" } else { b",\n" });
        array.extend_from_slice(line);
    }
    array.push(b']');
    array
}

fn next_page(
    poll: &Poll,
    current: &Url,
    headers: &HeaderMap,
    variables: &Variables,
) -> Result<Option<Url>, String> {
    let pointer = match poll.cursor.as_ref().map(|cursor| cursor.json(variables)) {
        None => {
            headers.get_all(LINK).iter().find_map(|links| next_link(links.to_str().ok()?)).map(str::to_owned)
        }
        Some(Ok(cursor)) => json::parse(cursor.as_bytes()).and_then(Json::new)?.scalar(),
        Some(Err(RenderError::Missing(_))) => None,
        Some(Err(error)) => return Err(format!("cursor: {error}")),
    };
    let Some(pointer) = pointer.filter(|pointer| !pointer.is_empty()) else { return Ok(None) };
    let next = match &poll.cursor_param {
        Some(name) => {
            let mut next = poll.url.0.clone();
            next.query_pairs_mut()
                .clear()
                .extend_pairs(poll.url.0.query_pairs().filter(|(other, _)| other != name))
                .append_pair(name, &pointer);
            next
        }
        None => {
            current.join(&pointer).map_err(|error| format!("the next page's URL cannot be read: {error}"))?
        }
    };
    if next.origin() != poll.url.0.origin() {
        return Err(format!(
            "the next page is at {}, and credentials go only to the configured origin",
            next.origin().ascii_serialization()
        ));
    }
    Ok(Some(next).filter(|next| next != current))
}

/// The target of `rel="next"` in an RFC 8288 `Link` header. Sentry always gives one, and says with
/// `results` whether anything is there.
fn next_link(links: &str) -> Option<&str> {
    let has = |parameters: &str, wanted_name: &str, wanted_word: &str| {
        parameters.split(';').filter_map(|parameter| parameter.split_once('=')).any(|(name, value)| {
            name.trim().eq_ignore_ascii_case(wanted_name)
                && value.split(['"', ' ', ',']).any(|word| word.eq_ignore_ascii_case(wanted_word))
        })
    };
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links
        .find(|(_, parameters)| has(parameters, "rel", "next") && !has(parameters, "results", "false"))
        .map(|(target, _)| target)
}
