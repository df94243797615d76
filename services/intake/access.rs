//! Who may hand in for a source, and the record of those who were turned away.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    http::{HeaderValue, StatusCode, header, request::Parts},
    response::Response,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use tracing::warn;

use super::Intake;
use crate::{
    config::Source,
    server::{auth::credentials, guessing},
    support::{http::Problem, metrics::METRICS},
};

/// Anyone can cause a refusal, so each source gets one line, and one note for `status`, in this time.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// For each source, when a refusal was last logged, and how many have come since.
#[derive(Default)]
pub(super) struct RefusalLog(Mutex<HashMap<String, (Instant, u64)>>);

impl RefusalLog {
    /// Counts a refusal. If a log line is due, returns how many refusals it stands for.
    fn count(&self, source: &str) -> Option<u64> {
        let mut sources = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match sources.get_mut(source) {
            Some((logged_at, unlogged)) if logged_at.elapsed() < LOG_INTERVAL => {
                *unlogged += 1;
                None
            }
            _ => Some(1 + sources.insert(source.to_owned(), (Instant::now(), 0)).map_or(0, |last| last.1)),
        }
    }
}

impl Intake {
    /// One right token is enough, since a proxy on the way may add credentials of its own.
    pub(super) fn require_token(&self, name: &str, source: &Source, request: &Parts) -> Result<(), Problem> {
        let offered = offered_tokens(source, request);
        if self.tokens.find(request, &offered, |holder| holder.is_source(name))?.is_some() {
            return Ok(());
        }
        let is_known = offered.iter().any(|token| self.tokens.holder(token).is_some());
        let reason = match &source.token_header {
            _ if is_known => "the token is another source's".to_owned(),
            _ if !offered.is_empty() => "the token is not valid here".to_owned(),
            Some(header) => format!("there is no token; send it in the header {header}"),
            None => "there is no token; send the header `Authorization: Bearer <token>`".to_owned(),
        };
        Err(self.record_refusal(name, "token", reason))
    }

    /// Refuses a wrong signature, or a handshake's wrong token.
    pub(super) fn refuse(&self, name: &str, cause: &str, reason: String) -> Problem {
        guessing::note_failure(cause);
        self.record_refusal(name, cause, reason)
    }

    /// `name` is a configured source, and `reason` quotes nothing from the request. The status is never
    /// 403, on which some senders stop retrying for good.
    fn record_refusal(&self, name: &str, cause: &str, reason: String) -> Problem {
        METRICS.count_intake_refusal(name, cause);
        if let Some(refusals) = self.refusal_log.count(name) {
            warn!(refusals, "refused a request for the source {name}: {reason}");
            self.broker.note_refused_webhook(name, &reason);
        }
        Problem::unauthorized(reason)
    }
}

fn offered_tokens(source: &Source, request: &Parts) -> Vec<String> {
    let Parts { headers, uri, .. } = request;
    let named = source.token_header.as_ref().and_then(|name| headers.get(name)?.to_str().ok());
    let mut tokens: Vec<String> =
        named.into_iter().chain(credentials(headers, "bearer")).map(String::from).collect();
    tokens.extend(credentials(headers, "basic").and_then(password));
    tokens.extend(secrets_in_query(uri.query(), "access_token"));
    tokens
}

fn password(basic: &str) -> Option<String> {
    let pair = STANDARD.decode(basic.trim()).ok()?;
    Some(String::from_utf8_lossy(&pair).split_once(':')?.1.to_owned())
}

/// Returns the parameter with `+` read both as itself and as a space, since people paste base64 into a URL
/// without escaping it.
pub(super) fn secrets_in_query(query: Option<&str>, parameter: &str) -> Vec<String> {
    let mut pairs = query.unwrap_or_default().split('&');
    let value = pairs.find_map(|pair| pair.strip_prefix(parameter)?.strip_prefix('='));
    let readings = value.into_iter().flat_map(|value| [value.to_owned(), value.replace('+', " ")]);
    readings.map(|value| percent_decode_str(&value).decode_utf8_lossy().into_owned()).collect()
}

/// Some senders give their password only once they are asked for it.
pub(super) async fn ask_for_basic(mut response: Response) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Basic realm="draftgate""#);
        response.headers_mut().append(header::WWW_AUTHENTICATE, challenge);
    }
    response
}
