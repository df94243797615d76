use super::{Db, Result, column};
use crate::common::mapping::Message;

pub async fn keep(db: &mut Db, mut messages: Vec<&Message>) -> Result<()> {
    if messages.is_empty() {
        return Ok(());
    }
    messages.sort_by_key(|message| message.receipt);
    messages.dedup_by_key(|message| message.receipt);
    sqlx::query(
        "INSERT INTO kept_messages (receipt, source, meta, payload, received_nanos)
         SELECT * FROM unnest($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
    )
    .bind(column(&messages, |message| message.receipt))
    .bind(column(&messages, |message| message.source.as_str()))
    .bind(column(&messages, |message| message.meta.as_deref().map(str::as_bytes)))
    .bind(column(&messages, |message| &message.payload[..]))
    .bind(column(&messages, |message| message.received_at.timestamp_nanos_opt()))
    .execute(db)
    .await?;
    Ok(())
}
