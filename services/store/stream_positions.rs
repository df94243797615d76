use super::{Db, Result};
use crate::contract::Stream;

/// Returns the sequence up to which this database holds all that the stream had.
pub async fn get(db: &mut Db, stream: Stream) -> Result<u64> {
    let sql = "SELECT sequence FROM stream_positions WHERE stream = $1";
    let sequence: Option<i64> = sqlx::query_scalar(sql).bind(stream.token()).fetch_optional(db).await?;
    Ok(sequence.unwrap_or(0) as u64)
}

/// Sets the position. It may go down, since a recreated stream counts from 1 again.
pub async fn set(db: &mut Db, stream: Stream, sequence: u64) -> Result<()> {
    let sql = "INSERT INTO stream_positions VALUES ($1, $2) ON CONFLICT (stream) DO UPDATE SET sequence = $2";
    sqlx::query(sql).bind(stream.token()).bind(sequence as i64).execute(db).await?;
    Ok(())
}
