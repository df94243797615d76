//! Finding and counting drafts for lists.

use sqlx::{
    FromRow, Postgres, Row,
    postgres::{PgArguments, PgRow},
    query::Query,
};
use uuid::Uuid;

use super::{Db, Result, column, search, types::from_json, visibility::visible};
use crate::{
    contract::{Cursor, DraftQuery},
    domain::{Draft, Person, Quorum, Role, Status, Time, Visibility, json, names_in},
};

/// Counting stops here, so that an open inbox costs the same however much is stored.
pub const COUNT_LIMIT: i64 = 1000;
/// One search reads the text of at most so many drafts. An index of their words would outgrow the drafts themselves.
pub const SEARCH_LIMIT: i64 = 20_000;

/// The drafts that a person could approve now. `$8` is what they may review, and `$9` is their [`Voter`].
macro_rules! needing {
    () => {
        concat!(
            "status = 'pending' AND expires_at > now() AND coalesce(body, arguments) IS NOT NULL
             AND NOT EXISTS (SELECT FROM pauses WHERE pauses.kind IN ('*', drafts.kind))
             AND (quorum IS NULL OR quorum_awaits(quorum::jsonb, approvals::jsonb, $9::text::jsonb)) AND ",
            visible!("$8")
        )
    };
}

/// The condition on a draft's source, given a parameter that may be null.
macro_rules! from_source {
    ($source:literal) => {
        concat!(
            "(",
            $source,
            " IS NULL OR (source = ",
            $source,
            " AND kind = ANY((SELECT kinds_from(",
            $source,
            "))::text[])))"
        )
    };
}
pub(super) use from_source;

/// The condition that [`filtered`] binds. A statement's own parameters begin at `$13`.
macro_rules! matching {
    () => {
        concat!(
            " ($1 IS NULL OR status = ANY($1)) AND ($2 IS NULL OR kind = lower($2))
          AND ($3 IS NULL OR entity = $3) AND ", from_source!("$4"), " AND ",
            visible!("$5"),
            "
          AND ($6 IS NULL OR concat_ws(' ', entity, recipient, subject, body, context, arguments, cc, bcc, reply_to,
                   in_reply_to, occasion, history, jsonb_path_query_array(attachments::jsonb, '$[*].name')) ~ ALL($6))
          AND ($7 IS NULL OR taken_by = $7) AND ($9 IS NULL OR (", needing!(), "))
          AND ($10 IS NULL OR id >= $10) AND ($11 IS NULL OR (sweep_at <= $11 AND (expires_at, id) <= ($11, $12))) "
        )
    };
}

/// About how long a draft is as JSON. `octet_length` does not fetch the text.
macro_rules! draft_bytes {
    () => {
        "1024::bigint + coalesce(octet_length(result), 0)
         + octet_length(context) + coalesce(octet_length(body), 0) + coalesce(octet_length(arguments), 0)
         + coalesce(octet_length(subject), 0) + coalesce(octet_length(recipient), 0)
         + coalesce(octet_length(cc), 0) + coalesce(octet_length(bcc), 0) + coalesce(octet_length(reply_to), 0)
         + coalesce(octet_length(history), 0) + coalesce(octet_length(came_later), 0) + coalesce(octet_length(last_sent), 0)
         + coalesce(octet_length(in_reply_to), 0) + coalesce(octet_length(attachments), 0)"
    };
}
pub(super) use draft_bytes;

/// The two statements that [`paged`] chooses between.
macro_rules! in_each_order {
    ($columns:expr, $($rest:expr),+) => {
        [$(concat!("SELECT ", $columns, " FROM drafts WHERE", matching!(), $rest)),+]
    };
}

macro_rules! expiring_after_cursor {
    () => {
        "AND status = 'pending' AND ($13 IS NULL OR (expires_at, id) > ($14, $13)) "
    };
}

/// An index on `expires_at` would slow every revision, so a list by expiry uses `sweep_at`, which is never later.
/// Any page's worth of matches gives a time by which the true page has expired, and only the drafts that are
/// swept by then need sorting. The lower bound tells the planner that these are few.
macro_rules! after_cursor {
    ($columns:expr) => {
        after_cursor!($columns, "LIMIT $15")
    };
    ($columns:expr, $part:literal) => {
        in_each_order!(
            $columns,
            concat!("AND ($13 IS NULL OR id < $13) ORDER BY CASE WHEN cardinality($1) = 1 THEN status END DESC, id DESC ", $part),
            concat!(
                expiring_after_cursor!(),
                "AND sweep_at BETWEEN '-infinity' AND (SELECT max(greatest(expires_at, sweep_at)) FROM (SELECT * FROM (
                     SELECT expires_at, sweep_at FROM drafts WHERE", matching!(), expiring_after_cursor!(), "
                     ORDER BY sweep_at LIMIT $15 + 1000) sample ORDER BY expires_at LIMIT $15) soonest)
                 ORDER BY expires_at, id ", $part
            )
        )
    };
}

/// A person, as the SQL function `quorum_awaits` reads them.
#[derive(serde::Serialize)]
struct Voter<'a> {
    #[serde(flatten)]
    person: &'a Person,
    /// The parts of their name, and those of their address, as `not_by` would list them.
    known_as: Vec<Vec<String>>,
}

impl<'a> From<&'a Person> for Voter<'a> {
    fn from(person: &'a Person) -> Self {
        let texts = [&person.name].into_iter().chain(&person.email);
        Self { person, known_as: texts.map(|text| names_in(text).collect()).collect() }
    }
}

fn filtered(
    sql: &'static str,
    query: &DraftQuery,
    visibility: &Visibility,
) -> Query<'static, Postgres, PgArguments> {
    let asker_if = |flag: Option<bool>| query.asker.as_ref().filter(|_| flag == Some(true));
    let voter = asker_if(query.needs_me).and_then(|asker| asker.person());
    let reviewed = query.asker.as_ref().and_then(|asker| asker.require(Role::Reviewer).ok());
    // The index on kind and source begins with the status, so it serves only if the statuses are named.
    let every_status = (query.kind.is_some() || query.source.is_some()).then_some(Status::ALL);
    let statuses = query.status.as_ref().map(std::slice::from_ref).or(every_status);
    let last_by = |expiry: bool| query.last.filter(|last| last.expires_at.is_some() == expiry);
    sqlx::query(sql)
        .bind(statuses.map(|statuses| column(statuses, |status| status.as_str())))
        .bind(&query.kind)
        .bind(&query.entity)
        .bind(&query.source)
        .bind(visibility)
        .bind(query.search.as_deref().map(search::patterns))
        .bind(asker_if(query.mine).and_then(|asker| asker.user_name()))
        .bind(reviewed.unwrap_or(&Visibility::Within(Vec::new())))
        .bind(voter.map(|person| json::to_string(&Voter::from(person))))
        .bind(last_by(false).map(|last| last.id))
        .bind(last_by(true).and_then(|last| last.expires_at))
        .bind(last_by(true).map(|last| last.id))
}

/// Reads one page. The statement is given newest first, and then by expiry.
async fn paged(
    db: &mut Db,
    sql: [&'static str; 2],
    query: &DraftQuery,
    visibility: &Visibility,
    limit: i64,
) -> Result<Vec<PgRow>> {
    let select = filtered(sql[usize::from(query.is_by_expiry())], query, visibility);
    let select = select
        .bind(query.cursor.map(|cursor| cursor.id))
        .bind(query.cursor.and_then(|cursor| cursor.expires_at));
    Ok(select.bind(limit).fetch_all(db).await?)
}

fn cursor_of(row: &PgRow, query: &DraftQuery) -> Result<Cursor> {
    Ok(query.cursor_of(row.try_get("id")?, row.try_get("expires_at")?))
}

fn from_rows<T: for<'r> FromRow<'r, PgRow>>(rows: &[PgRow]) -> Result<Vec<T>> {
    rows.iter().map(|row| Ok(T::from_row(row)?)).collect()
}

/// Sets the query's `last` if it is a search with more than [`SEARCH_LIMIT`] drafts before it.
pub async fn bounded(db: &mut Db, query: DraftQuery, visibility: &Visibility) -> Result<DraftQuery> {
    if query.search.as_deref().is_none_or(|search| search.trim().is_empty()) {
        return Ok(query);
    }
    let candidates = DraftQuery { search: None, last: None, ..query.clone() };
    let sql = after_cursor!("id, expires_at", "OFFSET $15 - 2 LIMIT 2");
    let last = match &paged(db, sql, &candidates, visibility, SEARCH_LIMIT + 1).await?[..] {
        [last, _beyond] => Some(cursor_of(last, &query)?),
        _ => None,
    };
    Ok(DraftQuery { last, ..query })
}

/// Lists the drafts that match.
pub async fn drafts(
    db: &mut Db,
    query: &DraftQuery,
    visibility: &Visibility,
    limit: i64,
) -> Result<Vec<Draft>> {
    from_rows(&paged(db, after_cursor!("*"), query, visibility, limit).await?)
}

/// Lists the place and the approximate size in bytes of each draft that matches.
pub async fn sizes(
    db: &mut Db,
    query: &DraftQuery,
    visibility: &Visibility,
    limit: i64,
) -> Result<Vec<(Cursor, i64)>> {
    let sql = after_cursor!(concat!("id, expires_at, ", draft_bytes!(), " AS bytes"));
    let rows = paged(db, sql, query, visibility, limit).await?;
    rows.iter().map(|row| Ok((cursor_of(row, query)?, row.try_get("bytes")?))).collect()
}

/// Reads those of the drafts that still match the query, in the order given. They may have changed since they
/// were found.
pub async fn still_matching(db: &mut Db, query: &DraftQuery, ids: &[Uuid]) -> Result<Vec<Draft>> {
    let sql = concat!(
        "SELECT * FROM drafts WHERE",
        matching!(),
        "AND id = ANY($13) ORDER BY array_position($13, id)"
    );
    from_rows(&filtered(sql, query, &Visibility::Everything).bind(ids).fetch_all(db).await?)
}

/// What a list shows of a draft. Its texts are only their first 200 characters.
#[derive(serde::Serialize, FromRow)]
pub struct DraftSummary {
    pub id: Uuid,
    pub status: Status,
    pub kind: String,
    pub source: String,
    pub entity: String,
    #[sqlx(rename = "recipient")]
    pub to: Option<String>,
    pub subject: Option<String>,
    pub body: Option<String>,
    pub arguments: Option<String>,
    pub reason: Option<String>,
    pub ties: i32,
    pub taken_by: Option<String>,
    pub may_have_arrived: bool,
    pub expires_at: Time,
    pub updated_at: Time,
    /// When its send is due, if that is still to come.
    pub due_at: Option<Time>,
    /// A model has yet to write it, and has not given up.
    pub is_being_written: bool,
    /// How far its quorum has come, such as "1/2".
    #[sqlx(skip)]
    pub score: Option<String>,
}

/// Lists summaries of the drafts that match.
pub async fn summaries(
    db: &mut Db,
    query: &DraftQuery,
    visibility: &Visibility,
    limit: i64,
) -> Result<Vec<DraftSummary>> {
    let sql = after_cursor!(
        "id, status, kind, source, entity, reason, ties, quorum, taken_by, may_have_arrived, expires_at, updated_at, substr(recipient, 1, 200) AS recipient,
         substr(subject, 1, 200) AS subject, substr(body, 1, 200) AS body, substr(arguments, 1, 200) AS arguments,
         CASE WHEN status = 'approved' AND send_due_at > now() THEN send_due_at END AS due_at,
         body IS NULL AND (SELECT true FROM tasks WHERE job = 'write' AND draft = id) IS NOT NULL AS is_being_written"
    );
    let summary = |row: &PgRow| {
        let quorum: Option<Quorum> = row.try_get::<Option<&str>, _>("quorum")?.map(from_json).transpose()?;
        Ok(DraftSummary { score: quorum.as_ref().map(Quorum::score), ..DraftSummary::from_row(row)? })
    };
    paged(db, sql, query, visibility, limit).await?.iter().map(summary).collect()
}

/// Lists the drafts on the pages before the query's cursor, the nearest first. The query must name a
/// status.
pub async fn passed_over(
    db: &mut Db,
    query: &DraftQuery,
    visibility: &Visibility,
    limit: i64,
) -> Result<Vec<Cursor>> {
    let sql = in_each_order!(
        "id, expires_at",
        "AND id >= $13 ORDER BY status, id LIMIT $15",
        "AND status = 'pending' AND sweep_at <= $14 AND (expires_at, id) <= ($14, $13)
         ORDER BY expires_at DESC, id DESC LIMIT $15"
    );
    let rows = paged(db, sql, query, visibility, limit).await?;
    rows.iter().map(|row| cursor_of(row, query)).collect()
}

#[derive(serde::Serialize)]
pub struct StatusCount {
    pub status: Status,
    pub count: i64,
    /// The search ended before the drafts did.
    pub is_partial: bool,
}

/// Counts the drafts that match in each status, whatever the query's own status and place.
pub async fn count_by_status(
    db: &mut Db,
    query: &DraftQuery,
    visibility: &Visibility,
) -> Result<Vec<StatusCount>> {
    let sql = concat!(
        "SELECT wanted.name AS status, (SELECT count(*) FROM (SELECT FROM drafts WHERE",
        matching!(),
        "AND status = ANY(ARRAY[wanted.name]) ORDER BY status LIMIT $14) counted) FROM unnest($13) AS wanted (name)"
    );
    let mut counts = Vec::new();
    // A search ends at another draft in each status. Without one, a single statement counts them all.
    for statuses in Status::ALL.chunks(if query.search.is_some() { 1 } else { Status::ALL.len() }) {
        let status = statuses.first().copied().filter(|_| statuses.len() == 1);
        let sort = query.sort.filter(|_| status == Some(Status::Pending));
        let query = DraftQuery { status, sort, cursor: None, last: None, ..query.clone() };
        let query = bounded(db, query, visibility).await?;
        let select = filtered(sql, &query, visibility).bind(column(statuses, |status| status.as_str()));
        for row in select.bind(COUNT_LIMIT).fetch_all(&mut *db).await? {
            let (status, count) = (row.try_get("status")?, row.try_get("count")?);
            counts.push(StatusCount { status, count, is_partial: query.last.is_some() });
        }
    }
    Ok(counts)
}

/// The drafts of one kind from one source.
#[derive(FromRow)]
pub struct Group {
    pub kind: String,
    pub source: String,
}

/// Lists the groups that have a draft in the status. It skips from one group to the next in the index, so
/// their sizes cost nothing.
pub async fn groups(db: &mut Db, status: Status, visibility: &Visibility) -> Result<Vec<Group>> {
    // With `status = $1` beside the comparison of rows, each skip would begin at the status's first draft.
    let groups = sqlx::query_as(
        concat!("WITH RECURSIVE found AS (
             (SELECT kind, source FROM drafts WHERE status = $1 ORDER BY kind, source LIMIT 1)
             UNION ALL SELECT next.kind, next.source FROM found, LATERAL (
                 SELECT status, kind, source FROM drafts WHERE (status, kind, source) > ($1, found.kind, found.source)
                 ORDER BY status, kind, source LIMIT 1) next WHERE next.status = $1)
         SELECT kind, source FROM found WHERE $2 IS NULL OR EXISTS (
             SELECT FROM drafts WHERE status = $1 AND kind = found.kind AND source = found.source AND ", visible!("$2"), ")"),
    );
    Ok(groups.bind(status.as_str()).bind(visibility).fetch_all(db).await?)
}

/// Counts the drafts that match in each of the groups, in their order. The query must name a status.
pub async fn count_by_group(
    db: &mut Db,
    query: &DraftQuery,
    visibility: &Visibility,
    groups: &[Group],
) -> Result<Vec<i64>> {
    // With `source =` the planner may take another index, and with `= ANY` it tests the source on every row.
    let sql = concat!(
        "SELECT (SELECT count(*) FROM (SELECT FROM drafts WHERE",
        matching!(),
        "AND kind = of_kind AND source BETWEEN of_source AND of_source ORDER BY status, kind, source, id LIMIT $15) counted)
         FROM unnest($13, $14) WITH ORDINALITY AS wanted (of_kind, of_source, place) ORDER BY place"
    );
    let rows = filtered(sql, query, visibility)
        .bind(column(groups, |group| group.kind.as_str()))
        .bind(column(groups, |group| group.source.as_str()))
        .bind(COUNT_LIMIT)
        .fetch_all(db)
        .await?;
    rows.iter().map(|row| Ok(row.try_get("count")?)).collect()
}
