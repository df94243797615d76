//! Renders the embedded templates. Every value is escaped, and has its hidden characters spelled out.

use std::sync::LazyLock;

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use minijinja::{AutoEscape, Environment, HtmlEscape, Value, value::Serde};
use serde_json::json;
use tracing::error;

use crate::{
    domain::Time,
    support::{
        http::Problem,
        visible::{Piece, code_point, pieces, time_left},
    },
};

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("pages/", $name, ".html")))),+] };
}

static PAGES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut pages = Environment::new();
    pages.set_auto_escape_callback(|_| AutoEscape::Html);
    pages.add_filter("shown", |text: &str| Value::from_safe_string(shown(text)));
    pages.add_filter("time_left", |time: &str| time.parse().map(time_left).unwrap_or_default());
    pages.add_filter("in_utc", |time: &str| {
        time.parse().map(|time: Time| time.format("%b %-d, %H:%M UTC").to_string()).unwrap_or_default()
    });
    for (name, source) in templates!(
        "layout", "me", "parts", "inbox", "list", "panel", "timeline", "text", "news", "admin", "history",
        "stats", "reports", "sign_in", "problem", "upload", "preview", "mending", "dry_run", "found"
    ) {
        pages.add_template(name, source).expect("the embedded templates compile");
    }
    pages
});

pub(super) fn render(template: &str, variables: &serde_json::Value) -> Response {
    let render = || PAGES.get_template(template)?.render(Value::from(Serde(variables)));
    // A draft full of hidden characters makes megabytes of markup, which other requests must not wait for.
    match tokio::task::block_in_place(render) {
        Ok(html) => Html(html).into_response(),
        Err(cause) => {
            error!("cannot render the page {template}: {cause}");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

pub(super) fn problem(problem: Problem) -> Response {
    (problem.status(), render("problem", &json!({"problem": problem.0}))).into_response()
}

/// A problem, told as a page.
pub(super) struct PageError(Problem);

impl<E: Into<Problem>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        problem(self.0)
    }
}

pub(super) fn shown(text: &str) -> String {
    let html = pieces(text).into_iter().map(|piece| match piece {
        Piece::Text(text) => HtmlEscape(text).to_string(),
        Piece::Hidden(character) => format!(
            r#"<span class="unseen" title="A character that does not show">{}</span>"#,
            code_point(character)
        ),
    });
    html.collect()
}
