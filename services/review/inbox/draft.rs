//! The open draft, and what has happened to it since it was opened.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Review, session::Visitor, timeline};
use crate::common::{
    domain::{Content, Draft, Status, Time},
    http::{Params, Problem, Segment},
    store::events,
    visible::{Piece, pieces},
};
use crate::review::State;

pub(super) async fn panel(
    review: State,
    visitor: Visitor,
    Segment(id): Segment<Uuid>,
) -> Result<Response, Problem> {
    let draft = review.draft_for(&visitor.user, id).await?;
    Ok(visitor.page("panel", json!({"open": details(&review, draft).await?})))
}

/// For a bulk decision.
pub(super) async fn text(
    review: State,
    visitor: Visitor,
    Segment(id): Segment<Uuid>,
) -> Result<Response, Problem> {
    Ok(visitor.page("text", json!({"draft": view(&review.draft_for(&visitor.user, id).await?)})))
}

#[derive(Deserialize)]
pub(super) struct Shown {
    revision: i32,
    status: Status,
    updated_at: Time,
}

/// A banner if the draft is no longer as it is shown, and otherwise nothing.
pub(super) async fn news(
    review: State,
    visitor: Visitor,
    Segment(id): Segment<Uuid>,
    Params(shown): Params<Shown>,
) -> Result<Response, Problem> {
    let draft = review.draft_for(&visitor.user, id).await?;
    if draft.updated_at == shown.updated_at {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let history = events::recent_of_draft(&mut *review.store.db().await?, &draft, timeline::ENTRIES).await?;
    let seen = events::revision_of_draft(&mut *review.store.db().await?, &draft, shown.revision).await?;
    Ok(visitor.page(
        "news",
        json!({
            "draft": view(&draft),
            "is_revised": draft.revision != shown.revision,
            "has_new_status": draft.status != shown.status,
            "changes": seen.map(|seen| changes(&seen.content(), &draft.content())).unwrap_or_default(),
            "last": history.last().map(timeline::of_event),
        }),
    ))
}

pub(super) async fn details(review: &Review, draft: Draft) -> Result<Value, Problem> {
    let mut db = review.store.db().await?;
    let earlier = events::revision_of_draft(&mut db, &draft, draft.revision - 1)
        .await?
        .filter(|earlier| earlier.body.is_some());
    Ok(json!({
        "draft": view(&draft),
        "changes": earlier.map(|earlier| changes(&earlier.content(), &draft.content())).unwrap_or_default(),
        "timeline": timeline::of(&mut db, &draft).await?,
        "has_model": review.config.kind(&draft.kind).writer.is_some(),
    }))
}

fn view(draft: &Draft) -> Value {
    // Left out here, since passing through a JSON value would round its numbers.
    let mut view = json!(Draft { context: Default::default(), ..draft.clone() });
    view["context"] = json!(draft.context_fields());
    let mut texts = [&draft.to, &draft.subject, &draft.body].into_iter().flatten();
    view["has_hidden_characters"] =
        json!(texts.any(|text| pieces(text).iter().any(|piece| matches!(piece, Piece::Hidden(_)))));
    view
}

/// Each field that differs, with its text before and after.
pub(super) fn changes(before: &Content, after: &Content) -> Vec<(&'static str, String, String)> {
    let texts = |content: &Content| {
        let context: Vec<String> =
            content.context.fields().into_iter().map(|(name, value)| format!("{name}: {value}")).collect();
        [content.to.clone(), content.subject.clone(), content.body.clone(), Some(context.join("\n"))]
            .map(Option::unwrap_or_default)
    };
    let fields =
        ["To", "Subject", "Body", "Context"].into_iter().zip(texts(before).into_iter().zip(texts(after)));
    fields
        .filter(|(_, (before, after))| before != after)
        .map(|(label, (before, after))| (label, before, after))
        .collect()
}
