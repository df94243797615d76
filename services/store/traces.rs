use std::collections::BTreeMap;

use uuid::Uuid;

use super::{Db, Result};
use crate::support::trace;

/// Each draft's `traceparent`.
pub type Parents = BTreeMap<Uuid, String>;

pub async fn of(db: &mut Db, drafts: &[Uuid]) -> Result<Parents> {
    if !trace::is_on() {
        return Ok(Parents::new());
    }
    let rows = sqlx::query_as("SELECT draft, traceparent FROM traces WHERE draft = ANY($1)").bind(drafts);
    Ok(rows.fetch_all(db).await?.into_iter().collect())
}

pub async fn save(db: &mut Db, parents: Parents) -> Result<()> {
    if !parents.is_empty() {
        let (drafts, parents): (Vec<Uuid>, Vec<String>) = parents.into_iter().unzip();
        let sql = "INSERT INTO traces SELECT * FROM unnest($1, $2) ON CONFLICT (draft) DO UPDATE SET traceparent = excluded.traceparent";
        sqlx::query(sql).bind(drafts).bind(parents).execute(db).await?;
    }
    Ok(())
}
