//! The open draft, and what has happened to it since it was opened.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Review, diff, session::Visitor, timeline};
use crate::common::{
    domain::{Draft, Status, Time},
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
    let last = timeline::headline(&mut *review.store.db().await?, &draft).await?;
    let seen = events::revision_of_draft(&mut *review.store.db().await?, &draft, shown.revision).await?;
    let changes = match seen {
        Some(seen) => diff::between(seen.content(), draft.content()).await,
        None => Vec::new(),
    };
    Ok(visitor.page(
        "news",
        json!({
            "draft": view(&draft),
            "is_revised": draft.revision != shown.revision,
            "has_new_status": draft.status != shown.status,
            "changes": changes,
            "last": last,
        }),
    ))
}

#[derive(Deserialize)]
pub(super) struct Before {
    before: Option<i64>,
}

/// One page of the timeline.
pub(super) async fn earlier(
    review: State,
    visitor: Visitor,
    Segment(id): Segment<Uuid>,
    Params(Before { before }): Params<Before>,
) -> Result<Response, Problem> {
    let draft = review.draft_for(&visitor.user, id).await?;
    Ok(visitor.page("timeline", json!({"timeline": timeline::page(&review, &draft, before).await?})))
}

pub(super) async fn details(review: &Review, draft: Draft) -> Result<Value, Problem> {
    let earlier = events::revision_of_draft(&mut *review.store.db().await?, &draft, draft.revision - 1)
        .await?
        .filter(|earlier| earlier.body.is_some());
    let changes = match earlier {
        Some(earlier) => diff::between(earlier.content(), draft.content()).await,
        None => Vec::new(),
    };
    Ok(json!({
        "draft": view(&draft),
        "changes": changes,
        "timeline": timeline::page(review, &draft, None).await?,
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
