//! Extractors that refuse with a problem document, where axum's own answer in plain text.

use std::str::FromStr;

use axum::{
    extract::{FromRequestParts, Path, Query},
    http::{HeaderMap, request::Parts},
};
use serde::de::DeserializeOwned;

use super::Problem;
use crate::domain::{FieldError, limits};

/// The route's one path parameter. A value of the wrong form names nothing, so it is a 404.
pub struct Segment<T>(pub T);

impl<T: FromStr, S: Send + Sync> FromRequestParts<S> for Segment<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let text = Path::<String>::from_request_parts(parts, state).await.ok();
        let value = text.filter(|text| !text.contains('\0')).and_then(|text| text.parse().ok());
        value.map(Self).ok_or_else(|| {
            Problem::not_found(format!("{} holds no valid id", limits::quote(parts.uri.path())))
        })
    }
}

/// The query string.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = parts.uri.query().unwrap_or_default();
        // Forms and templates send `status=` for a filter that is not set.
        let is_unset = |pair: &&str| pair.split_once('=').is_some_and(|(_, value)| value.is_empty());
        let filled: Vec<&str> = query.split('&').filter(|pair| !is_unset(pair)).collect();
        if let Some(pair) = filled.iter().find(|pair| pair.contains("%00")) {
            return Err(
                FieldError::new(pair.split('=').next().unwrap_or_default(), "holds a NUL character").into()
            );
        }
        let uri = format!("/?{}", filled.join("&")).parse().unwrap_or_default();
        Query::try_from_uri(&uri).map(|Query(params)| Self(params)).map_err(|rejection| {
            let text = rejection.body_text();
            let cause = text.split_once(": ").map_or(text.as_str(), |(_, cause)| cause);
            let (field, message) = cause.split_once(": ").unwrap_or(("", cause));
            FieldError::new(field, message).into()
        })
    }
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>, FieldError> {
    let Some(value) = headers.get("idempotency-key").filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let key = str::from_utf8(value.as_bytes()).map_err(|_| "is not UTF-8".to_owned());
    let checked = key.and_then(|key| limits::check_text(key, limits::ID_BYTES).map(|()| key));
    checked.map(Some).map_err(|message| FieldError::new("Idempotency-Key", message))
}
