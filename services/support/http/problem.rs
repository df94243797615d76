use std::time::Duration;

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::Utc;

use crate::{
    contract::{CommandResult, Open, ProblemDocument},
    domain::{Denied, FieldError, RefusalCode, Time, json},
};

#[derive(Debug)]
pub struct Problem(pub Box<ProblemDocument>);

impl Problem {
    pub fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Self {
        Self(Box::new(ProblemDocument {
            problem_type: "about:blank".into(),
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            code: code.into(),
            detail: detail.into(),
            field: None,
            draft: None,
            retry_at: None,
        }))
    }

    pub fn unauthorized(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", detail)
    }

    pub fn wrong_method(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
    }

    pub fn too_large(limit: usize) -> Self {
        Self::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            format!("the body is over the limit of {limit} bytes"),
        )
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail)
    }

    pub fn overloaded(limit: usize, of_what: &str) -> Self {
        let detail = format!("this process is at its limit of {limit} {of_what}; try again");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", detail)
    }

    pub fn database_down() -> Self {
        Self::unavailable("the database is not available; try again")
    }

    pub fn broker_down(cause: anyhow::Error) -> Self {
        Self::unavailable(format!("the broker is not available ({cause}); try again"))
    }

    /// Says that a command was refused. The code may be one that only a later release knows.
    pub fn with_refusal_code(code: Option<Open<RefusalCode>>, detail: Option<String>) -> Self {
        let code = code.unwrap_or(Open::Known(RefusalCode::Invalid));
        let status = match code {
            Open::Known(RefusalCode::Invalid) => StatusCode::UNPROCESSABLE_ENTITY,
            Open::Known(RefusalCode::NotFound) => StatusCode::NOT_FOUND,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, &code.to_string(), detail.unwrap_or_default())
    }

    pub fn refused(result: CommandResult) -> Self {
        let mut problem = Self::with_refusal_code(result.code.map(Open::Known), result.detail);
        problem.0.draft = result.draft;
        problem.0.retry_at = result.retry_at;
        problem
    }

    pub fn retry_in(mut self, wait: Duration) -> Self {
        self.0.retry_at = Some(Utc::now() + wait);
        self
    }

    /// The value of `Retry-After`, if sending the same request again can succeed.
    pub fn retry_after(&self) -> Option<HeaderValue> {
        let until = |time: Time| (time - Utc::now()).as_seconds_f64().ceil().max(1.0) as u64;
        // Zendesk retries only if this is under a minute.
        let seconds = self.0.retry_at.map_or(5, until);
        matches!(self.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
            .then(|| seconds.into())
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        Self::forbidden(denied.0)
    }
}

impl From<FieldError> for Problem {
    fn from(error: FieldError) -> Self {
        let mut problem = Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", error.to_string());
        problem.0.field = Some(error.field).filter(|field| !field.is_empty());
        problem
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], json::to_string(&self.0))
                .into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.headers_mut().extend(self.retry_after().map(|seconds| (header::RETRY_AFTER, seconds)));
        response
    }
}
