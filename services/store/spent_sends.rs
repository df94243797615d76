use sqlx::FromRow;
use uuid::Uuid;

use super::{Db, Result, column};
use crate::domain::{Draft, Time};

pub async fn add(db: &mut Db, drafts: &[&Draft]) -> Result<()> {
    let insert =
        sqlx::query("INSERT INTO spent_sends SELECT * FROM unnest($1, $2, $3) ON CONFLICT DO NOTHING")
            .bind(column(drafts, |draft| draft.id))
            .bind(column(drafts, |draft| draft.kind.as_str()))
            .bind(column(drafts, |draft| draft.updated_at));
    insert.execute(db).await?;
    Ok(())
}

#[derive(FromRow)]
pub struct SpentSend {
    pub draft: Uuid,
    pub kind: String,
}

/// Lists the sends whose drafts were sent or cancelled before `cutoff`, oldest first.
pub async fn before(db: &mut Db, cutoff: Time, limit: i64) -> Result<Vec<SpentSend>> {
    let sql = "SELECT draft, kind FROM spent_sends WHERE spent_at < $1 ORDER BY spent_at LIMIT $2";
    Ok(sqlx::query_as(sql).bind(cutoff).bind(limit).fetch_all(db).await?)
}

pub async fn remove(db: &mut Db, drafts: &[Uuid]) -> Result<u64> {
    Ok(sqlx::query("DELETE FROM spent_sends WHERE draft = ANY($1)")
        .bind(drafts)
        .execute(db)
        .await?
        .rows_affected())
}
