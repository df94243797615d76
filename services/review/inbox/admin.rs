//! The admins' page: the kill switch, budgets, what has failed, and the last two weeks.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Router,
    response::Response,
    routing::{get, post},
};
use serde_json::json;

use super::{Review, actions, list::row, pages::PageError, session::Visitor};
use crate::common::{
    config::Role,
    domain::{Outcome, Status},
    store::{cards, drafts, held_sends, outcomes, overview},
    wire::{DraftQuery, OutcomeQuery},
};
use crate::review::State;

const ROWS: i64 = 20;
const DAYS: i32 = 14;

pub(super) fn routes() -> Router<Arc<Review>> {
    Router::new()
        .route("/admin", get(page))
        .route("/inbox/drafts/{id}/release", post(actions::release))
        .route("/inbox/pause", post(actions::pause))
        .route("/inbox/replay", post(actions::replay))
}

async fn page(review: State, visitor: Visitor) -> Result<Response, PageError> {
    visitor.actor().require(Role::Admin)?;
    let guards = review.guards().await?;
    let (mut db, kinds) = (review.store.db().await?, || visitor.user.kinds.names());
    let failed = DraftQuery { status: Some(Status::Failed), ..DraftQuery::default() };
    let invalid = OutcomeQuery { outcome: Some(Outcome::Invalid), ..OutcomeQuery::default() };
    let mut known_kinds: BTreeSet<String> =
        overview::counts(&mut db, kinds()).await?.into_iter().map(|(_, kind, ..)| kind).collect();
    known_kinds.extend(review.config.listed_kinds().map(str::to_owned));
    let activity = overview::activity(&mut db, kinds(), DAYS).await?;
    Ok(visitor.page("admin", json!({
        "guards": guards,
        "kinds": known_kinds,
        "failed_sends": drafts::list(&mut db, &failed, kinds(), ROWS).await?.iter().map(row).collect::<Vec<_>>(),
        "held": held_sends::list(&mut db, kinds(), None, ROWS).await?,
        "failed_cards": cards::failures(&mut db, kinds(), ROWS).await?,
        "invalid": outcomes::list(&mut db, &invalid, None, None, ROWS).await?,
        "busiest": activity.iter().flat_map(|&(_, created, approved, rejected)| [created, approved, rejected]).max(),
        "activity": activity,
    })))
}
