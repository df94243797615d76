use sqlx::Row;

use super::{Db, Result, column, types::named};
use crate::common::{
    domain::{Digest, Proposal, Time, Verdict},
    mapping::Message,
    wire::ItemOutcome,
};

pub struct NewOutcome<'a> {
    pub message: &'a Message,
    pub stream_sequence: u64,
    pub place: i32,
    pub entity: Option<&'a str>,
    pub proposal: Option<&'a Proposal>,
    pub verdict: Verdict,
}

/// A receipt keeps its first outcomes, except provisional ones and those of an item whose place
/// a changed rule has given to another key.
pub async fn record(db: &mut Db, mut rows: Vec<NewOutcome<'_>>) -> Result<()> {
    // One statement may not meet a row twice, and a common order keeps writers from deadlocking.
    rows.sort_by_key(|row| (row.message.receipt, row.place));
    rows.dedup_by(|later, first| {
        let is_same = (later.message.receipt, later.place) == (first.message.receipt, first.place);
        if is_same && first.verdict.outcome.is_provisional() {
            std::mem::swap(later, first);
        }
        is_same
    });
    sqlx::query(
        "INSERT INTO outcomes AS first (receipt, place, source, received_at, stream_sequence, outcome,
             reason, draft, revision, key, entity, kind, version)
         SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
         ON CONFLICT (receipt, place) DO UPDATE SET stream_sequence = excluded.stream_sequence,
             outcome = excluded.outcome, reason = excluded.reason, draft = excluded.draft,
             revision = excluded.revision, key = excluded.key, entity = excluded.entity,
             kind = excluded.kind, version = excluded.version
         WHERE first.outcome IN ('invalid', 'ignored', 'stale') OR first.key <> excluded.key",
    )
    .bind(column(&rows, |row| row.message.receipt))
    .bind(column(&rows, |row| row.place))
    .bind(column(&rows, |row| row.message.source.as_str()))
    .bind(column(&rows, |row| row.message.received_at))
    .bind(column(&rows, |row| row.stream_sequence as i64))
    .bind(column(&rows, |row| row.verdict.outcome.as_str()))
    .bind(column(&rows, |row| row.verdict.reason.as_deref()))
    .bind(column(&rows, |row| row.verdict.draft.map(|draft| draft.0)))
    .bind(column(&rows, |row| row.verdict.draft.map(|draft| draft.1)))
    .bind(column(&rows, |row| row.proposal.map(|proposal| proposal.key)))
    .bind(column(&rows, |row| row.entity))
    .bind(column(&rows, |row| row.proposal.map(|proposal| proposal.name.kind.as_str())))
    .bind(column(&rows, |row| row.proposal.map(|proposal| proposal.version.text.as_str())))
    .execute(db)
    .await?;
    Ok(())
}

pub struct StoredOutcome {
    pub receipt: Digest,
    pub received_at: Time,
    pub stream_sequence: i64,
    pub item: ItemOutcome,
}

/// By receipt and place. `sources`, if given, hides all other sources' receipts.
pub async fn of_receipts(
    db: &mut Db,
    receipts: &[Digest],
    sources: Option<&[String]>,
) -> Result<Vec<StoredOutcome>> {
    let rows = sqlx::query(
        "SELECT outcomes.*, coalesce((
             SELECT status = 'pending' AND body IS NULL AND expires_at > now()
             FROM drafts WHERE id = outcomes.draft AND revision = outcomes.revision), false) AS needs_body
         FROM outcomes WHERE receipt = ANY($1) AND ($2 IS NULL OR source = ANY($2)) ORDER BY receipt, place",
    )
    .bind(receipts)
    .bind(sources)
    .fetch_all(db)
    .await?;
    let read = |row: &sqlx::postgres::PgRow| {
        Ok(StoredOutcome {
            receipt: row.try_get("receipt")?,
            received_at: row.try_get("received_at")?,
            stream_sequence: row.try_get("stream_sequence")?,
            item: ItemOutcome {
                outcome: named(row, "outcome")?,
                reason: row.try_get("reason")?,
                draft: row.try_get("draft")?,
                revision: row.try_get("revision")?,
                needs_body: row.try_get("needs_body")?,
            },
        })
    };
    rows.iter().map(read).collect()
}
