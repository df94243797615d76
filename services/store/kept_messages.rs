use super::{Db, Result, column};
use crate::domain::{Digest, Message, Time};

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

type Row = (String, Option<Vec<u8>>, Vec<u8>, i64);

pub async fn get(db: &mut Db, receipt: Digest) -> Result<Option<Message>> {
    let sql = "SELECT source, meta, payload, received_nanos FROM kept_messages WHERE receipt = $1";
    let row: Option<Row> = sqlx::query_as(sql).bind(receipt).fetch_optional(db).await?;
    Ok(row.map(|(source, meta, payload, nanos)| {
        let meta = meta.and_then(|bytes| String::from_utf8(bytes).ok());
        Message::new(source, meta, payload.into(), Time::from_timestamp_nanos(nanos))
    }))
}

/// Lets go of those of the messages that no longer have an invalid item.
pub(super) async fn release_mended(db: &mut Db, receipts: &[Digest]) -> Result<()> {
    let delete = sqlx::query(
        "DELETE FROM kept_messages kept WHERE receipt = ANY($1)
         AND NOT EXISTS (SELECT FROM outcomes WHERE receipt = kept.receipt AND outcome = 'invalid')",
    );
    delete.bind(receipts).execute(db).await?;
    Ok(())
}
