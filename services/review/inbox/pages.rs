//! Renders the embedded templates. Every value is escaped, and has its hidden characters spelled out.

use std::{sync::LazyLock, time::Duration};

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use minijinja::{AutoEscape, Environment, HtmlEscape, Value, value::Serde};
use serde_json::json;
use similar::{ChangeTag, TextDiff};
use tracing::error;

use crate::common::{
    domain::Time,
    http::Problem,
    visible::{Piece, code_point, pieces, time_left},
};

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("pages/", $name, ".html")))),+] };
}

static PAGES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut pages = Environment::new();
    pages.set_auto_escape_callback(|_| AutoEscape::Html);
    pages.add_filter("shown", |text: &str| Value::from_safe_string(shown(text)));
    pages.add_filter("changes_from", |after: &str, before: &str| {
        Value::from_safe_string(changes(before, after))
    });
    pages.add_filter("time_left", |time: &str| time.parse().map(time_left).unwrap_or_default());
    pages.add_filter("in_utc", |time: &str| {
        time.parse().map(|time: Time| time.format("%b %-d, %H:%M UTC").to_string()).unwrap_or_default()
    });
    for (name, source) in
        templates!("layout", "parts", "inbox", "list", "panel", "text", "news", "admin", "sign_in", "problem")
    {
        pages.add_template(name, source).expect("the embedded templates compile");
    }
    pages
});

pub(super) fn render(template: &str, variables: &serde_json::Value) -> Response {
    match PAGES.get_template(template).and_then(|template| template.render(Value::from(Serde(variables)))) {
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

fn shown(text: &str) -> String {
    let html = pieces(text).into_iter().map(|piece| match piece {
        Piece::Text(text) => HtmlEscape(text).to_string(),
        Piece::Hidden(character) => format!(
            r#"<span class="unseen" title="A character that does not show">{}</span>"#,
            code_point(character)
        ),
    });
    html.collect()
}

fn changes(before: &str, after: &str) -> String {
    let (before, after) = (before.replace("\r\n", "\n"), after.replace("\r\n", "\n"));
    let difference = TextDiff::configure().timeout(Duration::from_millis(100)).diff_words(&before, &after);
    let changes: Vec<_> = difference.iter_all_changes().collect();
    let (mut html, mut removed, mut added) = (String::new(), String::new(), String::new());
    for (index, change) in changes.iter().enumerate() {
        // A space that both texts share would chop a rewritten phrase into single words.
        let joins_changes = change.value() == " "
            && !(removed.is_empty() && added.is_empty())
            && changes.get(index + 1).is_some_and(|next| next.tag() != ChangeTag::Equal);
        match change.tag() {
            ChangeTag::Delete => removed.push_str(change.value()),
            ChangeTag::Insert => added.push_str(change.value()),
            ChangeTag::Equal if joins_changes => {
                [&mut removed, &mut added].into_iter().for_each(|text| text.push(' '))
            }
            ChangeTag::Equal => html += &(replacement(&mut removed, &mut added) + &shown(change.value())),
        }
    }
    html + &replacement(&mut removed, &mut added)
}

/// Empties both texts into their markup.
fn replacement(removed: &mut String, added: &mut String) -> String {
    let parts = [("del", std::mem::take(removed)), ("ins", std::mem::take(added))];
    let filled = parts.iter().filter(|(_, text)| !text.is_empty());
    filled.map(|(tag, text)| format!("<{tag}>{}</{tag}>", shown(text))).collect()
}
