//! Reads `outcomes` by receipt, a part at a time, since one receipt can hold thousands.

use std::{collections::HashMap, ops::Range};

use sqlx::Row;

use super::{
    Db, Result, column,
    outcomes::{Readable, from_row},
};
use crate::{
    contract::OutcomeRecord,
    domain::{Digest, Time},
};

#[derive(Clone, Copy)]
pub struct Extent {
    pub received_at: Time,
    /// One more than its last item's place.
    pub places: i32,
    /// The earliest stream sequence among the outcomes that a later handing-in replaces.
    pub oldest_provisional: Option<i64>,
}

/// Of those receipts in which the reader may see an item.
pub async fn extents(
    db: &mut Db,
    receipts: &[Digest],
    readable: &Readable<'_>,
) -> Result<HashMap<Digest, Extent>> {
    let rows = sqlx::query_as(
        "SELECT receipt, min(received_at), max(place) + 1,
             min(stream_sequence) FILTER (WHERE outcome IN ('invalid', 'ignored', 'stale'))
         FROM outcomes WHERE receipt = ANY($1) AND ($2 IS NULL OR source = ANY($2)) AND ($3 IS NULL OR kind = ANY($3))
         GROUP BY receipt",
    );
    let rows = rows.bind(receipts).bind(readable.sources).bind(&readable.kinds).fetch_all(db).await?;
    let read = |(receipt, received_at, places, oldest_provisional)| {
        (receipt, Extent { received_at, places, oldest_provisional })
    };
    Ok(rows.into_iter().map(read).collect())
}

pub struct StoredOutcome {
    pub record: OutcomeRecord,
    pub stream_sequence: i64,
    pub needs_body: bool,
}

/// For each receipt and range of places, the outcomes there that the reader may see, in order.
pub async fn parts(
    db: &mut Db,
    parts: &[(Digest, Range<i32>)],
    readable: &Readable<'_>,
) -> Result<Vec<Vec<StoredOutcome>>> {
    let rows = sqlx::query(
        "SELECT part.number, outcomes.*, coalesce((
             SELECT status = 'pending' AND body IS NULL AND expires_at > now()
             FROM drafts WHERE id = outcomes.draft AND revision = outcomes.revision), false) AS needs_body
         FROM unnest($1, $2, $3) WITH ORDINALITY AS part (of_receipt, start, stop, number)
         -- The offset keeps the planner from joining first and only then picking the places.
         CROSS JOIN LATERAL (SELECT * FROM outcomes WHERE receipt = of_receipt AND place >= start AND place < stop OFFSET 0) outcomes
         WHERE ($4 IS NULL OR source = ANY($4)) AND ($5 IS NULL OR kind = ANY($5)) ORDER BY number, place",
    )
    .bind(column(parts, |part| part.0))
    .bind(column(parts, |part| part.1.start))
    .bind(column(parts, |part| part.1.end))
    .bind(readable.sources)
    .bind(&readable.kinds)
    .fetch_all(db)
    .await?;
    let mut found: Vec<Vec<StoredOutcome>> = parts.iter().map(|_| Vec::new()).collect();
    for row in &rows {
        found[row.try_get::<i64, _>("number")? as usize - 1].push(StoredOutcome {
            record: from_row(row)?,
            stream_sequence: row.try_get("stream_sequence")?,
            needs_body: row.try_get("needs_body")?,
        });
    }
    Ok(found)
}
