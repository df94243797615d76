use axum::{Json, response::Response};
use uuid::Uuid;

use super::{
    Review, State,
    streamed::{self, BATCH_BYTES, Piece},
};
use crate::{
    contract::{DEFAULT_PAGE_ITEMS, DraftQuery, DraftWithWarnings, Items, PAGE_ITEMS, Page},
    domain::{Draft, FieldError, Role},
    ledger::{delivery_warnings, route},
    server::auth::Caller,
    store::{drafts, events, listing},
    support::http::{Params, Problem, Segment},
};

pub(super) async fn list(
    review: State,
    caller: Caller,
    Params(query): Params<DraftQuery>,
) -> Result<Response, Problem> {
    let visibility = caller.require(Role::Viewer)?;
    let (limit, query) = (page_limit(query.limit)?, query.asked_by(&caller)?);
    let mut db = review.store.db().await?;
    let query = listing::bounded(&mut db, query, visibility).await?;
    let found = listing::sizes(&mut db, &query, visibility, limit + 1).await?;
    drop(db);
    let Page { items, next_cursor } = query.page(found, limit, |(cursor, _)| *cursor);
    let items = items.into_iter().map(|(cursor, bytes)| (cursor.id, bytes));
    let read = move |ids: Vec<Uuid>| {
        let (review, query) = (review.clone(), query.clone());
        async move {
            let drafts = listing::still_matching(&mut *review.store.db().await?, &query, &ids).await?;
            Ok(drafts.into_iter().map(|draft| Piece::element(&review.config.as_shown(draft))).collect())
        }
    };
    streamed::answer(Page::<Draft> { items: Vec::new(), next_cursor }, streamed::batches(items), read).await
}

pub(super) fn page_limit(limit: Option<i64>) -> Result<i64, FieldError> {
    let limit = Some(limit.unwrap_or(DEFAULT_PAGE_ITEMS)).filter(|limit| (1..=PAGE_ITEMS).contains(limit));
    limit.ok_or_else(|| FieldError::new("limit", format!("must be from 1 to {PAGE_ITEMS}")))
}

pub(super) async fn get(
    review: State,
    caller: Caller,
    Segment(id): Segment<Uuid>,
) -> Result<Json<DraftWithWarnings>, Problem> {
    caller.require(Role::Viewer)?;
    let draft = review.draft_for(&caller, id).await?;
    let mut db = review.store.db().await?;
    let warnings = delivery_warnings::of(&mut db, &review.config, &draft).await?;
    let route = route::of(&mut db, &review.config, &draft, caller.may(Role::Admin, &draft)).await?;
    Ok(Json(DraftWithWarnings { draft, warnings, route }))
}

pub(super) async fn history(
    review: State,
    caller: Caller,
    Segment(id): Segment<Uuid>,
) -> Result<Response, Problem> {
    caller.require(Role::Viewer)?;
    let draft = review.draft_for(&caller, id).await?;
    let spans = events::spans_of_draft(&mut *review.store.db().await?, &draft, BATCH_BYTES).await?;
    let read = move |span| {
        let review = review.clone();
        async move {
            let payloads = events::in_span(&mut *review.store.db().await?, draft.key, id, span).await?;
            Ok(payloads.into_iter().map(Piece::Element).collect())
        }
    };
    streamed::answer(Items::<()> { items: Vec::new() }, spans, read).await
}

impl Review {
    /// A draft that the caller may not see is one that does not exist.
    pub(super) async fn draft_for(&self, caller: &Caller, id: Uuid) -> Result<Draft, Problem> {
        let draft = drafts::get(&mut *self.store.db().await?, id).await?;
        draft
            .filter(|draft| caller.may_see(draft))
            .map(|draft| self.config.as_shown(draft))
            .ok_or_else(|| Problem::not_found("no such draft"))
    }
}
