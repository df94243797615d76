use axum::Json;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{Review, State};
use crate::common::{
    config::{Role, User},
    domain::Draft,
    http::{Actor, Params, Problem, Segment},
    store::{drafts, events, listing},
    wire::{DraftQuery, FieldError, Items, PAGE_ITEMS, Page},
};

pub(super) async fn list(
    review: State,
    actor: Actor,
    Params(query): Params<DraftQuery>,
) -> Result<Json<Page<Draft>>, Problem> {
    let (_, user) = actor.require(Role::Viewer)?;
    let limit = page_limit(query.limit)?;
    let found =
        listing::drafts(&mut *review.store.db().await?, &query, user.kinds.names(), limit + 1).await?;
    let found = found.into_iter().map(|draft| review.config.as_shown(draft)).collect();
    Ok(Json(Page::cut(found, limit, |draft| draft.id.to_string())))
}

pub(super) fn page_limit(limit: Option<i64>) -> Result<i64, FieldError> {
    let limit = Some(limit.unwrap_or(50)).filter(|limit| (1..=PAGE_ITEMS).contains(limit));
    limit.ok_or_else(|| FieldError::new("limit", format!("must be from 1 to {PAGE_ITEMS}")))
}

pub(super) async fn get(
    review: State,
    actor: Actor,
    Segment(id): Segment<Uuid>,
) -> Result<Json<Draft>, Problem> {
    let (_, user) = actor.require(Role::Viewer)?;
    Ok(Json(review.draft_for(user, id).await?))
}

pub(super) async fn history(
    review: State,
    actor: Actor,
    Segment(id): Segment<Uuid>,
) -> Result<Json<Items<Box<RawValue>>>, Problem> {
    let (_, user) = actor.require(Role::Viewer)?;
    let draft = review.draft_for(user, id).await?;
    Ok(Json(Items { items: events::of_draft(&mut *review.store.db().await?, &draft).await? }))
}

impl Review {
    /// A draft that the caller may not see is one that does not exist.
    pub(super) async fn draft_for(&self, user: &User, id: Uuid) -> Result<Draft, Problem> {
        let draft = drafts::get(&mut *self.store.db().await?, id).await?;
        draft
            .filter(|draft| user.kinds.allows(&draft.kind))
            .map(|draft| self.config.as_shown(draft))
            .ok_or_else(|| Problem::not_found("no such draft"))
    }
}
