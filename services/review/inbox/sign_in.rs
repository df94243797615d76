//! The sign-in page, signing in with a token or a link, and signing out.

use std::time::Duration;

use axum::{
    Json,
    extract::Request,
    http::{StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Review, oidc,
    pages::{self, PageError},
    session::{self, Visitor},
};
use crate::{
    domain::FieldError,
    review::State,
    server::guessing,
    store::sessions::{self, SecretKind, Session},
    support::{
        http::{Params, Problem, read_body},
        metrics::METRICS,
    },
};

/// It must fit into a cookie.
const NEXT_BYTES: usize = 2000;
/// Anyone may post the form, so it has room only for `next` and a token.
const FORM_BYTES: usize = 16 * 1024;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    next: String,
    /// From a link that works once.
    code: Option<String>,
    token: String,
}

pub(super) async fn page(
    review: State,
    fields: Result<Params<Fields>, Problem>,
) -> Result<Response, PageError> {
    let Params(fields) = fields?;
    let Some(code) = &fields.code else { return Ok(form(&review, StatusCode::OK, &fields.next, json!({}))) };
    let link = sessions::close(&mut *review.store.db().await?, code, SecretKind::Link).await?;
    match link {
        Some(link) => enter(&review, "link", &link, &fields.next).await,
        None => {
            guessing::note_failure("link");
            Ok(refusal(&review, "link", &fields.next, "That link has been used, or has expired."))
        }
    }
}

pub(super) async fn with_token(review: State, request: Request) -> Result<Response, PageError> {
    let (request, body) = request.into_parts();
    if !session::is_same_origin(&request.headers) {
        return Err(Problem::forbidden("sign in from this site's own page").into());
    }
    let fields: Fields = serde_urlencoded::from_bytes(&read_body(body, FORM_BYTES).await?)
        .map_err(|error| FieldError::whole(error.to_string()))?;
    let user = match review.tokens.find(&request, &[&fields.token], |holder| holder.user_name().is_some()) {
        Ok(user) => user,
        Err(problem) => {
            METRICS.count_sign_in("token", "unavailable");
            let error = "Too many wrong tokens have been tried here, so yours was not checked. \
                Try again shortly, or ask an admin for a longer token.";
            let mut page = form(&review, problem.status(), &fields.next, json!({"error": error}));
            page.headers_mut().extend(problem.retry_after().map(|seconds| (header::RETRY_AFTER, seconds)));
            return Ok(page);
        }
    };
    if let Some(name) = user.and_then(|caller| caller.user_name())
        && let Some(proof) = review.tokens.proof_of(name)
    {
        return enter(&review, "token", &Session::of_user(name, proof), &fields.next).await;
    }
    Ok(refusal(&review, "token", &fields.next, "That is not a user's token."))
}

/// For a page that was drawn in an earlier session, and needs this one's CSRF token.
pub(super) async fn session(visitor: Visitor) -> Response {
    visitor.with_cookie(Json(visitor.facts()).into_response())
}

pub(super) async fn sign_out(review: State, visitor: Result<Visitor, Response>) -> Result<Response, Problem> {
    match visitor {
        Ok(visitor) => {
            _ = sessions::close(&mut *review.store.db().await?, &visitor.secret, SecretKind::Cookie).await?
        }
        // The cookie stays, because a request from another site comes without it and would end here too.
        Err(refusal) if refusal.status() == StatusCode::UNAUTHORIZED => return Ok("{}".into_response()),
        Err(refusal) => return Ok(refusal),
    }
    Ok(([(header::SET_COOKIE, session::cookie(&review, "", Duration::ZERO))], "{}").into_response())
}

/// Renders the sign-in page, with any more `variables`.
pub(super) fn form(review: &Review, status: StatusCode, next: &str, mut variables: Value) -> Response {
    let next = own_page(next);
    variables["next"] = next.into();
    if let (Some(settings), Some(public_url)) = (&review.config.oidc, &review.config.public_url) {
        // The sign-in's cookie must be set for the host that the provider sends people back to.
        let next: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
        let start = public_url.joined(&format!("{}?next={next}", oidc::START_PATH));
        variables["provider"] = json!({"host": settings.issuer.url().host_str(), "start": start});
    }
    (status, pages::render("sign_in", &variables)).into_response()
}

pub(super) fn refusal(review: &Review, method: &str, next: &str, error: &str) -> Response {
    METRICS.count_sign_in(method, "refused");
    form(review, StatusCode::UNAUTHORIZED, next, json!({"error": error}))
}

pub(super) async fn enter(
    review: &Review,
    method: &str,
    session: &Session,
    next: &str,
) -> Result<Response, PageError> {
    let (_, cookie) = session::open(review, session).await?;
    METRICS.count_sign_in(method, "ok");
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(own_page(next))).into_response())
}

/// Gives `next` if it is a page of ours, and otherwise the inbox, so that no link can lead elsewhere after a
/// sign-in, or on to another sign-in.
pub(super) fn own_page(next: &str) -> &str {
    let path = next.split_once('?').map_or(next, |(path, _)| path);
    let is_ours = path.starts_with('/')
        && !path.starts_with("//")
        && !path.starts_with("/sign-in")
        && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte));
    let is_plain = next.len() <= NEXT_BYTES && next.bytes().all(|byte| byte.is_ascii_graphic());
    if is_ours && is_plain { next } else { "/" }
}
