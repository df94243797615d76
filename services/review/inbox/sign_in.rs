use std::time::Duration;

use axum::{
    Form, Json,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Review,
    pages::{self, PageError},
    session::{self, Visitor},
};
use crate::{
    domain::Digest,
    review::State,
    store::sessions::{self, SecretKind},
    support::http::{Params, Problem},
};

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
    let Some(code) = &fields.code else { return Ok(form(StatusCode::OK, &fields, "")) };
    let link = sessions::close(&mut *review.store.db().await?, code, SecretKind::Link).await?;
    match link {
        Some(link) => enter(&review, &link.user_name, link.proof, &fields).await,
        None => Ok(form(StatusCode::UNAUTHORIZED, &fields, "That link has been used, or has expired.")),
    }
}

pub(super) async fn with_token(
    review: State,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Response, PageError> {
    if !session::is_same_origin(&headers) {
        return Err(Problem::forbidden("sign in from this site's own page").into());
    }
    if let Some(name) = review.tokens.holder(&fields.token).and_then(|caller| caller.user_name())
        && let Some(proof) = review.tokens.proof_of(name)
    {
        return enter(&review, name, proof, &fields).await;
    }
    Ok(form(StatusCode::UNAUTHORIZED, &fields, "That is not a user's token."))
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

fn form(status: StatusCode, fields: &Fields, error: &str) -> Response {
    (status, pages::render("sign_in", &json!({"next": fields.next, "error": error}))).into_response()
}

async fn enter(review: &Review, user: &str, proof: Digest, fields: &Fields) -> Result<Response, PageError> {
    let (_, cookie) = session::open(review, user, proof).await?;
    // Only our own pages, so that no link can lead elsewhere after a sign-in.
    let is_our_page = |next: &&str| {
        (*next == "/admin" || next.starts_with("/admin?") || next.starts_with("/?"))
            && next.bytes().all(|byte| byte.is_ascii_graphic())
    };
    Ok((
        [(header::SET_COOKIE, cookie)],
        Redirect::to(Some(fields.next.as_str()).filter(is_our_page).unwrap_or("/")),
    )
        .into_response())
}
