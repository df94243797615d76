use super::{Db, Result, column};
use crate::domain::{Budget, Time, guards::Exhausted};

/// Locks one budget until the commit. It is for a budget that the lock on pauses does not cover.
pub async fn lock(db: &mut Db, budget: &Budget) -> Result<()> {
    sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended(encode($1, 'hex'), 0))")
        .bind(budget.id)
        .execute(db)
        .await?;
    Ok(())
}

/// Finds, among the budgets that are used up, the one that is last to have room again.
pub async fn exhausted<'a>(db: &mut Db, budgets: &'a [Budget], now: Time) -> Result<Option<Exhausted<'a>>> {
    if budgets.is_empty() {
        return Ok(None);
    }
    let oldest_counted: Vec<Option<Time>> = sqlx::query_scalar(
        "SELECT (SELECT spent_at FROM spending WHERE budget = wanted.id
                 AND number = (SELECT max(number) FROM spending WHERE budget = wanted.id) - wanted.most + 1)
         FROM unnest($1, $2) WITH ORDINALITY AS wanted (id, most, place) ORDER BY place",
    )
    .bind(column(budgets, |budget| budget.id))
    .bind(column(budgets, |budget| i64::from(budget.allowance.limit.get())))
    .fetch_all(db)
    .await?;
    Ok(Exhausted::among(budgets, oldest_counted, now))
}

/// Counts one use of each budget. None may be given twice, since both uses would get one number.
pub async fn spend(db: &mut Db, budgets: &[Budget], now: Time) -> Result<()> {
    if budgets.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "INSERT INTO spending (budget, number, spent_at, expires_at)
         SELECT id, coalesce((SELECT max(number) FROM spending WHERE budget = id), 0) + 1, $3, expires_at
         FROM unnest($1, $2) AS spent (id, expires_at)",
    )
    .bind(column(budgets, |budget| budget.id))
    .bind(column(budgets, |budget| now + budget.allowance.per.delta()))
    .bind(now)
    .execute(db)
    .await?;
    Ok(())
}

/// Returns how much of each budget is spent, in their order.
pub async fn used(db: &mut Db, budgets: &[Budget], now: Time) -> Result<Vec<i64>> {
    let counts = sqlx::query_scalar(
        "SELECT (SELECT count(*) FROM spending WHERE budget = wanted.id AND spent_at > wanted.since)
         FROM unnest($1, $2) WITH ORDINALITY AS wanted (id, since, place) ORDER BY place",
    )
    .bind(column(budgets, |budget| budget.id))
    .bind(column(budgets, |budget| now - budget.allowance.per.delta()));
    Ok(counts.fetch_all(db).await?)
}

/// Forgets up to `limit` rows that no window holds, and returns how many.
pub async fn prune(db: &mut Db, limit: i64) -> Result<u64> {
    let delete = sqlx::query(
        "DELETE FROM spending WHERE ctid = ANY(ARRAY(SELECT ctid FROM spending WHERE expires_at < now() LIMIT $1 FOR UPDATE SKIP LOCKED))",
    );
    Ok(delete.bind(limit).execute(db).await?.rows_affected())
}
