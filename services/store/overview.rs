//! Counts over drafts for the inbox and the status.

use chrono::{NaiveDate, TimeDelta, Utc};
use serde::Serialize;
use sqlx::FromRow;

use super::{Db, Result, drafts::first_id_at, types::derive_from_row, visibility::visible};
use crate::{
    contract::{KindSetback, Setbacks},
    domain::{Status, Time, Visibility},
};

/// How many drafts were created, approved and rejected on a day in UTC.
#[derive(Serialize, FromRow)]
pub struct Day {
    pub date: NaiveDate,
    pub created: i64,
    pub approved: i64,
    pub rejected: i64,
}

/// Counts each of the last days, today first. It reads all drafts of those days, so it is too slow to be polled.
pub async fn activity(db: &mut Db, visibility: &Visibility, days: i32) -> Result<Vec<Day>> {
    // A day more than needed, since ids are made by other clocks than the database's.
    let since = Utc::now() - TimeDelta::days(i64::from(days) + 1);
    let activity = sqlx::query_as(
        concat!("WITH days AS (SELECT (now() AT TIME ZONE 'UTC')::date - back AS day FROM generate_series(0, $2 - 1) back),
         happened AS (
             SELECT (at AT TIME ZONE 'UTC')::date AS day, what, count(*) AS times FROM (
                 SELECT created_at AS at, 'created' AS what, kind, scope FROM drafts WHERE id >= $3
                 UNION ALL SELECT decided_at, CASE status WHEN 'rejected' THEN status ELSE 'approved' END, kind, scope
                 FROM drafts WHERE decided_at >= $4) facts
             WHERE ", visible!("$1"), " GROUP BY 1, 2)
         SELECT day AS date, coalesce(max(times) FILTER (WHERE what = 'created'), 0) AS created,
             coalesce(max(times) FILTER (WHERE what = 'approved'), 0) AS approved,
             coalesce(max(times) FILTER (WHERE what = 'rejected'), 0) AS rejected
         FROM days LEFT JOIN happened USING (day) GROUP BY day ORDER BY day DESC"),
    );
    Ok(activity.bind(visibility).bind(days).bind(first_id_at(since)).bind(since).fetch_all(db).await?)
}

/// How much waits for an admin.
#[derive(Serialize, FromRow)]
pub struct Troubles {
    pub held: i64,
    pub failed_sends: i64,
    pub failed_cards: i64,
}

pub async fn troubles(db: &mut Db, visibility: &Visibility) -> Result<Troubles> {
    let counts = sqlx::query_as(
        concat!("WITH readable AS NOT MATERIALIZED (SELECT id, status FROM drafts WHERE ", visible!("$1"), ")
         SELECT (SELECT count(*) FROM held_sends JOIN readable ON id = draft WHERE status = 'approved') AS held,
             (SELECT count(*) FROM readable WHERE status = 'failed') AS failed_sends,
             (SELECT count(*) FROM cards JOIN readable ON id = draft WHERE failed_at IS NOT NULL) AS failed_cards"),
    );
    Ok(counts.bind(visibility).fetch_one(db).await?)
}

#[derive(FromRow)]
pub struct Totals {
    pub pending: i64,
    pub oldest_pending: Option<Time>,
    pub failed: i64,
    pub failed_cards: i64,
    pub invalid: i64,
}

pub async fn totals(db: &mut Db) -> Result<Totals> {
    let totals = sqlx::query_as(
        "SELECT (SELECT count(*) FROM drafts WHERE status = 'pending') AS pending,
             (SELECT created_at FROM drafts WHERE status = ANY(ARRAY['pending']) ORDER BY status, id LIMIT 1) AS oldest_pending,
             (SELECT count(*) FROM drafts WHERE status = 'failed') AS failed,
             (SELECT count(*) FROM cards WHERE failed_at IS NOT NULL) AS failed_cards,
             (SELECT count(*) FROM outcomes WHERE outcome = 'invalid') AS invalid",
    );
    Ok(totals.fetch_one(db).await?)
}

pub async fn retried_sends(db: &mut Db, visibility: &Visibility) -> Result<Setbacks> {
    setbacks(db, Status::Approved, visibility).await
}

pub async fn unwritten_drafts(db: &mut Db, visibility: &Visibility) -> Result<Setbacks> {
    setbacks(db, Status::Pending, visibility).await
}

derive_from_row!(KindSetback { kind, drafts, draft, reason, at });

#[derive(FromRow)]
struct SetbackRow {
    total: i64,
    #[sqlx(flatten)]
    latest: KindSetback,
}

/// An open draft has a reason only after a failure, or from a person's `retry` until the next attempt.
async fn setbacks(db: &mut Db, status: Status, visibility: &Visibility) -> Result<Setbacks> {
    let select = sqlx::query_as(
        concat!("SELECT * FROM (
             SELECT DISTINCT ON (kind) count(*) OVER () AS total, kind, count(*) OVER (PARTITION BY kind) AS drafts,
                 id AS draft, reason, updated_at AS at
             FROM drafts WHERE status = $1 AND reason IS NOT NULL AND ", visible!("$2"), "
               AND NOT EXISTS (SELECT FROM tasks WHERE job = 'deliver' AND draft = id AND attempts = 0)
             ORDER BY kind, updated_at DESC) latest
         ORDER BY at DESC LIMIT 20"),
    );
    let rows: Vec<SetbackRow> = select.bind(status.as_str()).bind(visibility).fetch_all(db).await?;
    let total = rows.first().map_or(0, |row| row.total);
    Ok(Setbacks { total, kinds: rows.into_iter().map(|row| row.latest).collect() })
}
