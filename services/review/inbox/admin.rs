//! The admins' page: the kill switch, budgets, what has failed, and the last two weeks.

use std::sync::Arc;

use axum::{
    Router,
    response::Response,
    routing::{get, post},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Review, actions, asset, history, pages::PageError, script, session::Visitor};
use crate::{
    contract::DraftQuery,
    domain::{Role, Status},
    review::{State, admin::kinds_with_drafts},
    server::status,
    store::{self, Db, blocks, cards, held_sends, invalid_messages, listing, overview, snapshots},
    support::http::{Params, Problem},
};

const ROWS: i64 = 20;
/// A hash tells little, so only enough are shown to take back a mistake.
const BLOCK_ROWS: i64 = 5;
const DAYS: i32 = 14;

pub(super) fn routes() -> Router<Arc<Review>> {
    Router::new()
        .route("/admin", get(page))
        .route("/inbox/admin", get(refresh))
        .route("/inbox/admin/reports", get(reports))
        .route("/inbox/drafts/{id}/release", post(actions::release))
        .route("/inbox/block", post(actions::block))
        .route("/inbox/unblock", post(actions::unblock))
        .route("/inbox/pause", post(actions::pause))
        .route("/inbox/replay", post(actions::replay))
        .route("/inbox/snapshots/{source}/force", post(actions::force))
        .route("/inbox/tickets", post(actions::redeem))
        .route("/assets/admin.css", asset("text/css; charset=utf-8", include_str!("assets/admin.css")))
        .route("/assets/admin.js", script(include_str!("assets/admin.js")))
        .route("/assets/replay.js", script(include_str!("assets/replay.js")))
}

/// Which part of the long lists is shown.
#[derive(Deserialize)]
struct View {
    /// Of the invalid messages.
    source: Option<String>,
    invalid_page: Option<i64>,
    notifications_page: Option<i64>,
}

#[derive(Serialize)]
struct Paging {
    /// From 1.
    page: i64,
    last_page: i64,
    offset: i64,
    total: i64,
}

impl Paging {
    /// A list may shrink under its reader, who then gets its last page.
    fn new(wanted: Option<i64>, total: i64) -> Self {
        let last_page = (total - 1).max(0) / ROWS + 1;
        let page = wanted.unwrap_or(1).clamp(1, last_page);
        Self { page, last_page, offset: (page - 1) * ROWS, total }
    }
}

async fn page(
    review: State,
    visitor: Visitor,
    view: Result<Params<View>, Problem>,
) -> Result<Response, PageError> {
    let mut variables = in_force(&review, &visitor, &view?.0).await?;
    if visitor.caller.require_admin_of(None).is_ok() {
        variables["sources"] = json!(Vec::from_iter(review.config.sources.keys()));
    }
    Ok(visitor.page("admin", variables))
}

/// These take as long as their weeks were busy, so the page fetches them afterwards, and the kill switch never waits.
async fn reports(review: State, visitor: Visitor) -> Result<Response, Problem> {
    let visibility = visitor.caller.require(Role::Admin)?;
    let activity = overview::activity(&mut *review.store.db().await?, visibility, DAYS).await?;
    let variables = json!({
        "busiest": activity.iter().flat_map(|day| [day.created, day.approved, day.rejected]).max(),
        "activity": activity,
        "stats": history::stats(&review, &visitor.caller).await?,
    });
    Ok(visitor.page("reports", variables))
}

async fn refresh(review: State, visitor: Visitor, Params(view): Params<View>) -> Result<Response, Problem> {
    Ok(visitor.page("admin", in_force(&review, &visitor, &view).await?))
}

async fn in_force(review: &Review, visitor: &Visitor, view: &View) -> Result<Value, Problem> {
    let visibility = visitor.caller.require(Role::Admin)?;
    // A source is of no one kind.
    let (refused_webhooks, refused_config) = match visibility.is_everything() {
        true => tokio::join!(
            status::refused_webhooks(&review.config, &review.broker),
            status::refused_config(&review.broker)
        ),
        false => Default::default(),
    };
    let mut db = review.store.db().await?;
    let mut known_kinds = kinds_with_drafts(&mut db, visibility).await?;
    known_kinds.extend(
        review.config.listed_kinds().filter(|kind| visibility.includes_kind(kind)).map(str::to_owned),
    );
    known_kinds.extend(visibility.kinds().into_iter().flatten());
    let totals = overview::troubles(&mut db, visibility).await?;
    let failed = DraftQuery { status: Some(Status::Failed), ..DraftQuery::default() };
    let cards_paging = Paging::new(view.notifications_page, totals.failed_cards);
    let sources = review.config.sources.keys().map(String::as_str).filter(|_| visibility.is_everything());
    let snapshots = snapshots::latest(&mut db, &Vec::from_iter(sources)).await?;
    let snapshots = snapshots.iter().map(
        |report| json!({"report": report, "text": report.to_string(), "is_blocked": report.is_blocked()}),
    );
    Ok(json!({
        "snapshots": Vec::from_iter(snapshots),
        "guards": review.guards(&mut db, visibility, &known_kinds).await?,
        "kinds": known_kinds,
        "totals": totals,
        "held": held_sends::list(&mut db, visibility, None, ROWS).await?,
        "failed_sends": listing::summaries(&mut db, &failed, visibility, ROWS).await?,
        "retried_sends": overview::retried_sends(&mut db, visibility).await?,
        "unwritten_drafts": overview::unwritten_drafts(&mut db, visibility).await?,
        "refused_webhooks": refused_webhooks,
        "refused_config": refused_config,
        "stuck": if visibility.is_everything() { json!(store::stuck_messages::current(&mut db).await?) } else { Value::Null },
        "failed_cards": cards::failures(&mut db, visibility, cards_paging.offset, ROWS).await?,
        "cards_paging": cards_paging,
        "blocks": if visibility.is_everything() { newest_blocks(&mut db).await? } else { Value::Null },
        "has_every_kind": visibility.is_everything(),
        "invalid": if visibility.is_everything() { invalid(&mut db, view).await? } else { Value::Null },
    }))
}

async fn newest_blocks(db: &mut Db) -> store::Result<Value> {
    Ok(json!({"total": blocks::count(db).await?, "newest": blocks::list(db, None, None, BLOCK_ROWS).await?}))
}

async fn invalid(db: &mut Db, view: &View) -> store::Result<Value> {
    let (source, counts) = (view.source.as_deref(), invalid_messages::count_by_source(db).await?);
    let chosen = counts.iter().filter(|count| source.is_none_or(|source| source == count.source));
    let paging = Paging::new(view.invalid_page, chosen.map(|count| count.messages).sum());
    Ok(json!({
        "source": source,
        "total": counts.iter().map(|count| count.messages).sum::<i64>(),
        "sources": counts,
        "messages": invalid_messages::list(db, source, paging.offset, ROWS).await?,
        "paging": paging,
    }))
}
