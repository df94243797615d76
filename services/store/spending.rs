use sqlx::FromRow;

use super::{Db, Result, column, insert::Insert};
use crate::domain::{Budget, Digest, Time, guards::Exhausted};

/// Locks one budget until the commit. It is for a budget that others than the leading approver spend from.
pub async fn lock(db: &mut Db, budget: &Budget) -> Result<()> {
    sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended(encode($1, 'hex'), 0))")
        .bind(budget.id)
        .execute(db)
        .await?;
    Ok(())
}

/// Finds, among the budgets that are used up, the one that is last to have room again.
pub async fn exhausted<'a>(db: &mut Db, budgets: &'a [Budget], now: Time) -> Result<Option<Exhausted<'a>>> {
    let found = ahead(db, &column(budgets, |budget| (budget, 1))).await?;
    Ok(Exhausted::among(budgets, found.into_iter().flat_map(|ahead| ahead.oldest_counted).collect(), now))
}

/// What a budget's next uses depend on.
#[derive(FromRow)]
pub struct Ahead {
    pub last_number: i64,
    /// For each use, the time of the stored spending that must leave the window first, if there is one.
    pub oldest_counted: Vec<Option<Time>>,
}

/// Reads ahead for so many uses of each budget, in their order.
pub async fn ahead(db: &mut Db, wanted: &[(&Budget, i64)]) -> Result<Vec<Ahead>> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let ahead = sqlx::query_as(
        "SELECT last_number, ARRAY(
             SELECT (SELECT spent_at FROM spending WHERE budget = wanted.id AND number = last_number - most + step)
             FROM generate_series(1, uses) AS step ORDER BY step) AS oldest_counted
         FROM unnest($1, $2, $3) WITH ORDINALITY AS wanted (id, most, uses, place),
             LATERAL (SELECT coalesce(max(number), 0) AS last_number FROM spending WHERE budget = wanted.id) latest
         ORDER BY place",
    )
    .bind(column(wanted, |(budget, _)| budget.id))
    .bind(column(wanted, |(budget, _)| i64::from(budget.allowance.limit.get())))
    .bind(column(wanted, |(_, uses)| *uses));
    Ok(ahead.fetch_all(db).await?)
}

/// One use of a budget.
pub struct Spent {
    pub budget: Digest,
    pub number: i64,
    pub at: Time,
    pub expires_at: Time,
}

pub async fn add(db: &mut Db, uses: &[Spent]) -> Result<()> {
    if uses.is_empty() {
        return Ok(());
    }
    Insert::new("spending", uses)
        .column("budget", |spent| spent.budget)
        .column("number", |spent| spent.number)
        .column("spent_at", |spent| spent.at)
        .column("expires_at", |spent| spent.expires_at)
        .query(|insert| insert)?
        .execute(db)
        .await?;
    Ok(())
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
