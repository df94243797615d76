//! Answers the requests with which a sender checks the URL before it subscribes. None is stored.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::{Intake, access::secrets_in_query};
use crate::{
    config::{Config, Handshake, Provider, Source, template::Json as Document},
    domain::{Digest, json},
    server::auth::Tokens,
    support::http::{Problem, Segment},
};

/// No handshake is larger than this, so a larger message is not parsed to look for one.
const CHECK_BYTES: usize = 16 * 1024;

/// The hash of each source's `handshake.token`.
pub(super) fn tokens(config: &Config) -> anyhow::Result<HashMap<String, Digest>> {
    let mut tokens = HashMap::new();
    for (name, source) in &config.sources {
        if let Some(token) = source.handshake.as_ref().and_then(|handshake| handshake.token.as_ref()) {
            let token = token.resolve(&format!("sources.{name}.handshake.token"))?;
            tokens.insert(name.clone(), Tokens::proof(&token));
        }
    }
    Ok(tokens)
}

/// Answers Intercom's HEAD, and the OPTIONS with which a CloudEvents sender asks for leave to post.
pub(super) async fn probe(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    headers: HeaderMap,
) -> Result<HeaderMap, Problem> {
    let mut answer = HeaderMap::from_iter([(header::ALLOW, HeaderValue::from_static("POST"))]);
    if intake.source(&name)?.provider == Some(Provider::Cloudevents)
        && let Some(origin) = headers.get("webhook-request-origin")
    {
        answer.insert("webhook-allowed-origin", origin.clone());
        answer.insert("webhook-allowed-rate", HeaderValue::from_static("*"));
    }
    Ok(answer)
}

/// Answers a GET that holds a challenge, and refuses any other GET.
pub(super) async fn get(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    request: Parts,
) -> Result<Response, Problem> {
    let answer = intake.config.sources.get(&name).map(|source| in_query(&intake, &name, source, &request));
    Ok(answer.transpose()?.flatten().unwrap_or_else(|| {
        let detail =
            "this route takes POST, and GET only for the challenge that the source's `handshake` describes";
        ([(header::ALLOW, "POST,HEAD,OPTIONS")], Problem::wrong_method(detail)).into_response()
    }))
}

/// Answers the source's challenge if the query holds it. Such a request is never signed.
pub(super) fn in_query(
    intake: &Intake,
    name: &str,
    source: &Source,
    request: &Parts,
) -> Result<Option<Response>, Problem> {
    let Some(handshake @ Handshake { param: Some(param), .. }) = &source.handshake else { return Ok(None) };
    let query = request.uri.query();
    let pairs = url::form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let params: HashMap<String, String> = pairs.into_owned().collect();
    let Some(answer) = answer(handshake, param, |name| params.get(name).cloned()) else { return Ok(None) };
    if let Some(token_param) = &handshake.token_param {
        let is_right = |token: &String| intake.handshake_tokens.get(name) == Some(&Tokens::proof(token));
        if !secrets_in_query(query, token_param).iter().any(is_right) {
            return Err(intake.refuse(name, "token", format!("{token_param} is not the handshake's token")));
        }
    } else if !intake.verifiers.contains_key(name) {
        intake.require_token(name, source, request)?;
    }
    Ok(Some(answer))
}

/// Answers the source's challenge if an authenticated body holds it.
pub(super) fn in_body(source: &Source, body: &[u8]) -> Option<Response> {
    let handshake = source.handshake.as_ref().filter(|_| body.len() <= CHECK_BYTES)?;
    let field = handshake.field.as_ref()?;
    let document = json::parse(body).and_then(Document::new).ok()?;
    answer(handshake, field, |path| document.scalar_at(path))
}

fn answer(handshake: &Handshake, place: &str, value_at: impl Fn(&str) -> Option<String>) -> Option<Response> {
    let is_check = handshake.when.iter().all(|(place, wanted)| value_at(place).as_ref() == Some(wanted));
    let challenge = value_at(place).filter(|_| is_check)?;
    // The challenge is a stranger's text, on the origin that may also serve the inbox.
    let no_sniffing = [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Some(match &handshake.answer_field {
        Some(name) => (no_sniffing, Json(json!({name: challenge}))).into_response(),
        None => (no_sniffing, challenge).into_response(),
    })
}
