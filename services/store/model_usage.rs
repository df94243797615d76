use super::{Db, Result, types::derive_from_row};
use crate::{contract::ModelUsage, domain::Usage};

pub async fn add(db: &mut Db, model: &str, kind: &str, usage: Usage) -> Result<()> {
    sqlx::query(
        "INSERT INTO model_usage AS so_far VALUES ((now() AT TIME ZONE 'UTC')::date, $1, $2, 1, $3, $4)
         ON CONFLICT (day, model, kind) DO UPDATE SET calls = so_far.calls + 1,
             input_tokens = so_far.input_tokens + $3, output_tokens = so_far.output_tokens + $4",
    )
    .bind(model)
    .bind(kind)
    .bind(i64::from(usage.input_tokens))
    .bind(i64::from(usage.output_tokens))
    .execute(db)
    .await?;
    Ok(())
}

derive_from_row!(ModelUsage { day, model, kind, calls, input_tokens, output_tokens });

/// Reads the usage of the last 30 days, newest first.
pub async fn recent(db: &mut Db) -> Result<Vec<ModelUsage>> {
    let sql = "SELECT day, model, kind, calls, input_tokens, output_tokens FROM model_usage WHERE day > current_date - 30 ORDER BY day DESC, model, kind";
    Ok(sqlx::query_as(sql).fetch_all(db).await?)
}
