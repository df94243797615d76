//! The list of drafts, with its filters and counts.

use std::collections::BTreeMap;

use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{draft, pages::PageError, session::Visitor};
use crate::{
    contract::{Cursor, DraftQuery, Page, Sort},
    domain::{FieldError, Status, Visibility, named_enum},
    review::State,
    store::{
        self, Db,
        listing::{self, DraftSummary},
        pauses,
    },
    support::http::{Params, Problem},
};

const ROWS: i64 = 100;

named_enum! {
    Only { NeedsMe = "needs_me", Mine = "mine" }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Filter {
    status: Option<Status>,
    kind: Option<String>,
    source: Option<String>,
    search: Option<String>,
    only: Option<Only>,
    sort: Option<Sort>,
    #[serde(skip_serializing)]
    cursor: Option<Cursor>,
    /// The one that is open.
    #[serde(skip_serializing)]
    draft: Option<Uuid>,
}

impl Filter {
    fn status(&self) -> Status {
        self.status.unwrap_or(Status::Pending)
    }

    fn query(&self, visitor: &Visitor) -> Result<DraftQuery, FieldError> {
        let query = DraftQuery {
            status: Some(self.status()),
            kind: self.kind.clone(),
            source: self.source.clone(),
            search: self.search.clone(),
            mine: Some(self.only == Some(Only::Mine)),
            needs_me: Some(self.only == Some(Only::NeedsMe)),
            // The choice is kept while another tab is open.
            sort: self.sort.filter(|_| self.status() == Status::Pending),
            cursor: self.cursor,
            ..DraftQuery::default()
        };
        query.asked_by(&visitor.caller)
    }
}

pub(super) async fn page(
    review: State,
    visitor: Visitor,
    filter: Result<Params<Filter>, Problem>,
) -> Result<Response, PageError> {
    let Params(mut filter) = filter?;
    let linked = match filter.draft {
        Some(id) => Some(review.draft_for(&visitor.caller, id).await?),
        None => None,
    };
    filter.status = filter.status.or(linked.as_ref().map(|draft| draft.status));
    let mut db = review.store.db().await?;
    let mut query = filter.query(&visitor)?;
    let mut rows = Rows::read(&mut db, query.clone(), visitor.caller.visibility()).await?;
    if let Some(linked) = &linked
        && linked.status == filter.status()
        && let place = query.cursor_of(linked.id, linked.expires_at)
        && rows.ends_before(place)
    {
        let just_before = place.id.as_u128().saturating_add_signed(if query.is_by_expiry() { -1 } else { 1 });
        query.cursor = Some(Cursor { id: Uuid::from_u128(just_before), ..place });
        rows = Rows::read(&mut db, query, visitor.caller.visibility()).await?;
    }
    let first = rows.page.items.first().map(|row| row.id);
    let mut variables = variables(&mut db, &visitor, filter, rows).await?;
    drop(db);
    variables["is_linked"] = json!(linked.is_some());
    if let Some(linked) = linked {
        variables["open"] = draft::details(&review, &visitor, linked).await?;
    } else if let Some(first) = first
        // Nobody asked for this one, so a damaged row must not keep them from the others.
        && let Ok(first) = review.draft_for(&visitor.caller, first).await
        && let Ok(details) = draft::details(&review, &visitor, first).await
    {
        variables["open"] = details;
    }
    Ok(visitor.page("inbox", variables))
}

pub(super) async fn fragment(
    review: State,
    visitor: Visitor,
    Params(filter): Params<Filter>,
) -> Result<Response, Problem> {
    let mut db = review.store.db().await?;
    let rows = Rows::read(&mut db, filter.query(&visitor)?, visitor.caller.visibility()).await?;
    Ok(visitor.page("list", variables(&mut db, &visitor, filter, rows).await?))
}

/// One page of the list, and the way to the page before it.
struct Rows {
    page: Page<DraftSummary>,
    /// The place of each of its drafts.
    places: Vec<Cursor>,
    cursor: Option<Cursor>,
    /// The drafts that come before this page, the nearest first, up to a page and one more.
    earlier: Vec<Cursor>,
    /// The search has read all that it may, and not filled the page.
    is_cut_short: bool,
}

impl Rows {
    /// A page whose drafts have all been decided gives way to the one before it.
    async fn read(db: &mut Db, mut query: DraftQuery, visibility: &Visibility) -> store::Result<Self> {
        let from_start =
            listing::bounded(db, DraftQuery { cursor: None, ..query.clone() }, visibility).await?;
        if from_start.last.is_some() {
            let query = if query.cursor.is_some() {
                listing::bounded(db, query, visibility).await?
            } else {
                from_start
            };
            return Self::of_long_search(db, &query, visibility).await;
        }
        loop {
            let found = listing::summaries(db, &query, visibility, ROWS + 1).await?;
            let earlier = match query.cursor {
                Some(_) => listing::passed_over(db, &query, visibility, ROWS + 1).await?,
                None => Vec::new(),
            };
            // With nothing earlier it is the first page, on which arrivals must show.
            let rows = Self {
                cursor: query.cursor.filter(|_| !earlier.is_empty()),
                earlier,
                ..Self::new(found, &query)
            };
            if !rows.page.items.is_empty() || rows.earlier.is_empty() {
                return Ok(rows);
            }
            query.cursor = rows.earlier_cursor();
        }
    }

    /// Here an empty page is a step on the way. Looking back could take any time, so the way back leads to the start.
    async fn of_long_search(db: &mut Db, query: &DraftQuery, visibility: &Visibility) -> store::Result<Self> {
        Ok(Self::new(listing::summaries(db, query, visibility, ROWS + 1).await?, query))
    }

    fn new(found: Vec<DraftSummary>, query: &DraftQuery) -> Self {
        let is_cut_short = query.last.is_some() && found.len() as i64 <= ROWS;
        let place_of = |row: &DraftSummary| query.cursor_of(row.id, row.expires_at);
        let page = query.page(found, ROWS, place_of);
        let places = page.items.iter().map(place_of).collect();
        Self { page, places, cursor: query.cursor, earlier: Vec::new(), is_cut_short }
    }

    fn earlier_cursor(&self) -> Option<Cursor> {
        self.earlier.get(ROWS as usize).copied()
    }

    fn ends_before(&self, place: Cursor) -> bool {
        let is_before =
            |last: &Cursor| if place.expires_at.is_some() { *last < place } else { *last > place };
        self.page.next_cursor.is_some() && self.places.last().is_some_and(is_before)
    }
}

async fn variables(db: &mut Db, visitor: &Visitor, mut filter: Filter, rows: Rows) -> Result<Value, Problem> {
    let visibility = visitor.caller.visibility();
    filter.status = Some(filter.status());
    let query = filter.query(visitor)?;
    let statuses = listing::count_by_status(db, &query, visibility).await?;
    let menus = Menus::read(db, &filter, query, visibility).await?;
    let mut pauses = pauses::all(db).await?;
    pauses.retain(|pause| pause.kind.as_deref().is_none_or(|kind| visibility.includes_kind(kind)));
    Ok(json!({
        "filter": filter,
        "statuses": statuses,
        "kinds": menus.kinds,
        "sources": menus.sources,
        "are_menus_partial": menus.is_partial,
        "search_limit": listing::SEARCH_LIMIT,
        "is_cut_short": rows.is_cut_short,
        "count_limit": listing::COUNT_LIMIT,
        "rows": rows.page.items,
        "places": rows.places,
        "cursor": rows.cursor,
        "later_cursor": rows.page.next_cursor,
        "has_earlier": rows.cursor.is_some(),
        "earlier_cursor": rows.earlier_cursor(),
        "pauses": pauses,
    }))
}

/// For each kind and each source, how many drafts the list would hold if it were chosen.
struct Menus {
    kinds: BTreeMap<String, i64>,
    sources: BTreeMap<String, i64>,
    /// The search ended before the drafts did.
    is_partial: bool,
}

impl Menus {
    async fn read(
        db: &mut Db,
        filter: &Filter,
        query: DraftQuery,
        visibility: &Visibility,
    ) -> store::Result<Self> {
        let groups = listing::groups(db, filter.status(), visibility).await?;
        let query = DraftQuery { kind: None, source: None, cursor: None, ..query };
        let query = listing::bounded(db, query, visibility).await?;
        let counts = listing::count_by_group(db, &query, visibility, &groups).await?;
        let chosen = |name: &Option<String>| name.iter().map(|name| (name.clone(), 0)).collect();
        let mut menus = Self {
            kinds: chosen(&filter.kind),
            sources: chosen(&filter.source),
            is_partial: query.last.is_some(),
        };
        for (group, count) in groups.into_iter().zip(counts) {
            let count_within = |chosen: &Option<String>, name: &str| {
                if chosen.as_ref().is_none_or(|chosen| chosen == name) { count } else { 0 }
            };
            *menus.kinds.entry(group.kind.clone()).or_default() +=
                count_within(&filter.source, &group.source);
            *menus.sources.entry(group.source).or_default() += count_within(&filter.kind, &group.kind);
        }
        Ok(menus)
    }
}
