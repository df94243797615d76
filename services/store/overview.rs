//! Counts over drafts for the inbox and the status. `kinds` is what the reader is limited to.

use chrono::NaiveDate;
use serde::Serialize;
use uuid::Uuid;

use super::{Db, Result};
use crate::{
    contract::{KindSetback, Setbacks},
    domain::{Status, Time},
};

/// How many drafts were created, approved and rejected on a day in UTC.
#[derive(Serialize)]
pub struct Day {
    pub date: NaiveDate,
    pub created: i64,
    pub approved: i64,
    pub rejected: i64,
}

/// Today first. It reads every draft.
pub async fn activity(db: &mut Db, kinds: Option<Vec<&str>>, days: i32) -> Result<Vec<Day>> {
    let activity = sqlx::query_as(
        "WITH days AS (SELECT (now() AT TIME ZONE 'UTC')::date - back AS day FROM generate_series(0, $2 - 1) back),
         happened AS (
             SELECT (at AT TIME ZONE 'UTC')::date AS day, what, count(*) AS times FROM drafts, LATERAL (VALUES
                 (created_at, 'created'), (decided_at, CASE status WHEN 'rejected' THEN status ELSE 'approved' END)) facts (at, what)
             WHERE at > now() - make_interval(days => $2) AND ($1 IS NULL OR kind = ANY($1)) GROUP BY 1, 2)
         SELECT day, coalesce(max(times) FILTER (WHERE what = 'created'), 0),
             coalesce(max(times) FILTER (WHERE what = 'approved'), 0), coalesce(max(times) FILTER (WHERE what = 'rejected'), 0)
         FROM days LEFT JOIN happened USING (day) GROUP BY day ORDER BY day DESC",
    );
    let rows = activity.bind(kinds).bind(days).fetch_all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(date, created, approved, rejected)| Day { date, created, approved, rejected })
        .collect())
}

/// How much waits for an admin.
#[derive(Serialize)]
pub struct Troubles {
    pub held: i64,
    pub failed_sends: i64,
    pub failed_cards: i64,
}

pub async fn troubles(db: &mut Db, kinds: Option<Vec<&str>>) -> Result<Troubles> {
    let counts = sqlx::query_as(
        "WITH readable AS NOT MATERIALIZED (SELECT id, status FROM drafts WHERE $1 IS NULL OR kind = ANY($1))
         SELECT (SELECT count(*) FROM held_sends JOIN readable ON id = draft WHERE status = 'approved'),
             (SELECT count(*) FROM readable WHERE status = 'failed'),
             (SELECT count(*) FROM cards JOIN readable ON id = draft WHERE failed_at IS NOT NULL)",
    );
    let (held, failed_sends, failed_cards) = counts.bind(kinds).fetch_one(db).await?;
    Ok(Troubles { held, failed_sends, failed_cards })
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

pub async fn retried_sends(db: &mut Db, kinds: Option<Vec<&str>>) -> Result<Setbacks> {
    setbacks(db, Status::Approved, kinds).await
}

pub async fn unwritten_drafts(db: &mut Db, kinds: Option<Vec<&str>>) -> Result<Setbacks> {
    setbacks(db, Status::Pending, kinds).await
}

/// An open draft has a reason only after a failure, or from a person's `retry` until the next attempt.
async fn setbacks(db: &mut Db, status: Status, kinds: Option<Vec<&str>>) -> Result<Setbacks> {
    let select = sqlx::query_as(
        "SELECT * FROM (
             SELECT DISTINCT ON (kind) count(*) OVER (), kind, count(*) OVER (PARTITION BY kind), id, reason, updated_at
             FROM drafts WHERE status = $1 AND reason IS NOT NULL AND ($2 IS NULL OR kind = ANY($2))
               AND NOT EXISTS (SELECT FROM tasks WHERE job = 'deliver' AND draft = id AND attempts = 0)
             ORDER BY kind, updated_at DESC) latest
         ORDER BY updated_at DESC LIMIT 20",
    );
    let rows: Vec<(i64, String, i64, Uuid, String, Time)> =
        select.bind(status.as_str()).bind(kinds).fetch_all(db).await?;
    let read = |(_, kind, drafts, draft, reason, at)| KindSetback { kind, drafts, draft, reason, at };
    Ok(Setbacks { total: rows.first().map_or(0, |row| row.0), kinds: rows.into_iter().map(read).collect() })
}
