//! The statements by which a restore brings back the use of budgets.

use super::{Db, Result, column, copies::Uses, events::EventId};
use crate::domain::{Digest, Time};

/// Lists the approvals among the events that the database lacked.
pub async fn arrived_approvals(db: &mut Db) -> Result<Vec<EventId>> {
    let sql = "SELECT key, sequence FROM arrived WHERE type IN ('approved', 'recovered')";
    let rows: Vec<(Digest, i64)> = sqlx::query_as(sql).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(key, sequence)| EventId { key, sequence }).collect())
}

/// Forgets a budget's uses if the last is from before `time`. Returns whether it has none now.
pub async fn clear_if_older(db: &mut Db, budget: Digest, time: Time) -> Result<bool> {
    let clear = sqlx::query_scalar(
        "WITH found AS (SELECT NOT EXISTS (SELECT FROM spending WHERE budget = $1 AND spent_at >= $2) AS is_older),
             cleared AS (DELETE FROM spending USING found WHERE budget = $1 AND is_older)
         SELECT is_older FROM found",
    );
    Ok(clear.bind(budget).bind(time).fetch_one(db).await?)
}

/// Adds uses, and numbers all those of their budgets anew in the order of time.
pub async fn add(db: &mut Db, uses: &[(Digest, Uses)]) -> Result<()> {
    sqlx::query(
        "WITH earlier AS (DELETE FROM spending WHERE budget IN (SELECT unnest($1)) RETURNING budget, number, spent_at, expires_at)
         INSERT INTO spending (budget, number, spent_at, expires_at)
         SELECT budget, max(number) OVER (PARTITION BY budget) + row_number() OVER (PARTITION BY budget ORDER BY spent_at),
             spent_at, expires_at
         FROM (TABLE earlier UNION ALL SELECT budget, 0, spent_at, expires_at
             FROM unnest($1, $2, $3, $4) AS added (budget, count, spent_at, expires_at), generate_series(1, count)) uses",
    )
    .bind(column(uses, |(budget, _)| *budget))
    .bind(column(uses, |(_, uses)| uses.count))
    .bind(column(uses, |(_, uses)| uses.spent_at))
    .bind(column(uses, |(_, uses)| uses.expires_at))
    .execute(db)
    .await?;
    Ok(())
}
