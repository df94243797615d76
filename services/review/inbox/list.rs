//! The list of drafts, with its filters and counts.

use std::collections::BTreeMap;

use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Review, draft, pages::PageError, session::Visitor};
use crate::common::{
    domain::{Draft, Status, limits},
    http::{Params, Problem},
    store::{drafts, overview, pauses},
    wire::{DraftQuery, Page},
};
use crate::review::State;

const ROWS: i64 = 100;
const EXCERPT_BYTES: usize = 200;

#[derive(Serialize, Deserialize)]
pub(super) struct Filter {
    status: Option<Status>,
    kind: Option<String>,
    source: Option<String>,
    search: Option<String>,
    cursor: Option<Uuid>,
    /// The one that is open.
    draft: Option<Uuid>,
}

pub(super) async fn page(
    review: State,
    visitor: Visitor,
    Params(mut filter): Params<Filter>,
) -> Result<Response, PageError> {
    let linked = match filter.draft {
        Some(id) => Some(review.draft_for(&visitor.user, id).await?),
        None => None,
    };
    filter.status = filter.status.or(linked.as_ref().map(|draft| draft.status));
    let (mut variables, first) = listing(&review, &visitor, &filter).await?;
    if let Some(open) = linked.or(first) {
        variables["open"] = draft::details(&review, open).await?;
    }
    Ok(visitor.page("inbox", variables))
}

pub(super) async fn fragment(
    review: State,
    visitor: Visitor,
    Params(filter): Params<Filter>,
) -> Result<Response, Problem> {
    Ok(visitor.page("list", listing(&review, &visitor, &filter).await?.0))
}

/// The template's variables, and the first draft.
async fn listing(
    review: &Review,
    visitor: &Visitor,
    filter: &Filter,
) -> Result<(Value, Option<Draft>), Problem> {
    let (status, kinds) = (filter.status.unwrap_or(Status::Pending), || visitor.user.kinds.names());
    let query = DraftQuery {
        status: Some(status),
        kind: filter.kind.clone(),
        source: filter.source.clone(),
        search: filter.search.clone(),
        cursor: filter.cursor,
        ..DraftQuery::default()
    };
    let mut db = review.store.db().await?;
    let page = Page::cut(drafts::list(&mut db, &query, kinds(), ROWS + 1).await?, ROWS, |draft| {
        draft.id.to_string()
    });
    let mut by_status: BTreeMap<String, i64> = BTreeMap::new();
    let [mut by_kind, mut by_source] = [&filter.kind, &filter.source]
        .map(|chosen| chosen.iter().map(|name| (name.clone(), 0)).collect::<BTreeMap<_, i64>>());
    for (counted_status, kind, source, count) in overview::counts(&mut db, kinds()).await? {
        let here = if counted_status == status.as_str() { count } else { 0 };
        *by_kind.entry(kind).or_default() += here;
        *by_source.entry(source).or_default() += here;
        *by_status.entry(counted_status).or_default() += count;
    }
    let variables = json!({
        "filter": filter,
        "status": status,
        "statuses": Status::ALL.iter().map(|status| (status, by_status.get(status.as_str()).unwrap_or(&0))).collect::<Vec<_>>(),
        "kinds": by_kind,
        "sources": by_source,
        "count_limit": overview::COUNT_LIMIT,
        "rows": page.items.iter().map(row).collect::<Vec<_>>(),
        "next_cursor": page.next_cursor,
        "pauses": pauses::all(&mut db).await?,
    });
    Ok((variables, page.items.into_iter().next().map(|first| review.config.as_shown(first))))
}

pub(super) fn row(draft: &Draft) -> Value {
    let excerpt = |text: &Option<String>| text.as_deref().map(|text| limits::clip(text, EXCERPT_BYTES));
    json!({
        "id": draft.id,
        "status": draft.status,
        "kind": draft.kind,
        "source": draft.source,
        "entity": draft.entity,
        "to": excerpt(&draft.to),
        "subject": excerpt(&draft.subject),
        "body": excerpt(&draft.body),
        "reason": draft.reason,
        "ties": draft.ties,
        "expires_at": draft.expires_at,
        "updated_at": draft.updated_at,
    })
}
