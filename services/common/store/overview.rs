//! Counts over drafts for the inbox and the status. `kinds` is what the reader is limited to.

use chrono::NaiveDate;

use super::{Db, Result};
use crate::common::domain::{Status, Time};

/// Counting stops here, so that an open inbox costs the same however much is stored.
pub const COUNT_LIMIT: i64 = 1000;

/// Status, kind, source and count, among the newest drafts of each status.
pub async fn counts(db: &mut Db, kinds: Option<Vec<&str>>) -> Result<Vec<(String, String, String, i64)>> {
    let counts = sqlx::query_as(
        "SELECT wanted.status, kind, source, count(*) FROM unnest($1) AS wanted (status), LATERAL (
             SELECT kind, source FROM drafts WHERE status = ANY(ARRAY[wanted.status]) AND ($2 IS NULL OR kind = ANY($2))
             ORDER BY status DESC, id DESC LIMIT $3) newest
         GROUP BY 1, 2, 3",
    );
    let statuses: Vec<&str> = Status::ALL.iter().map(|status| status.as_str()).collect();
    Ok(counts.bind(statuses).bind(kinds).bind(COUNT_LIMIT).fetch_all(db).await?)
}

/// For each of the last days in UTC: how many drafts were created, approved and rejected.
pub async fn activity(
    db: &mut Db,
    kinds: Option<Vec<&str>>,
    days: i32,
) -> Result<Vec<(NaiveDate, i64, i64, i64)>> {
    let activity = sqlx::query_as(
        "WITH days AS (SELECT (now() AT TIME ZONE 'UTC')::date - back AS day FROM generate_series(0, $2 - 1) back),
         happened AS (
             SELECT (at AT TIME ZONE 'UTC')::date AS day, what, count(*) AS times FROM drafts, LATERAL (VALUES
                 (created_at, 'created'), (decided_at, CASE status WHEN 'rejected' THEN status ELSE 'approved' END)) facts (at, what)
             WHERE at > now() - make_interval(days => $2) AND ($1 IS NULL OR kind = ANY($1)) GROUP BY 1, 2)
         SELECT day, coalesce(max(times) FILTER (WHERE what = 'created'), 0),
             coalesce(max(times) FILTER (WHERE what = 'approved'), 0), coalesce(max(times) FILTER (WHERE what = 'rejected'), 0)
         FROM days LEFT JOIN happened USING (day) GROUP BY day ORDER BY day",
    );
    Ok(activity.bind(kinds).bind(days).fetch_all(db).await?)
}

pub struct Totals {
    pub pending: i64,
    pub oldest_pending: Option<Time>,
    pub failed: i64,
    pub failed_cards: i64,
    pub invalid: i64,
}

pub async fn totals(db: &mut Db) -> Result<Totals> {
    let totals = sqlx::query_as(
        "SELECT (SELECT count(*) FROM drafts WHERE status = 'pending'),
             (SELECT created_at FROM drafts WHERE status = ANY(ARRAY['pending']) ORDER BY status, id LIMIT 1),
             (SELECT count(*) FROM drafts WHERE status = 'failed'),
             (SELECT count(*) FROM cards WHERE failed_at IS NOT NULL),
             (SELECT count(*) FROM outcomes WHERE outcome = 'invalid')",
    );
    let (pending, oldest_pending, failed, failed_cards, invalid) = totals.fetch_one(db).await?;
    Ok(Totals { pending, oldest_pending, failed, failed_cards, invalid })
}
