use sqlx::{Row, postgres::PgRow};
use uuid::Uuid;

use super::{
    Db, Result, StoreError, column,
    tasks::JobName,
    types::{damaged, from_json, named},
};
use crate::domain::{Context, Digest, Draft, Fingerprint, Status, Time, Transport, json};

pub(super) fn from_row(row: &PgRow) -> sqlx::Result<Draft> {
    Ok(Draft {
        id: row.try_get("id")?,
        key: row.try_get("key")?,
        source: row.try_get("source")?,
        scope: row.try_get("scope")?,
        entity: row.try_get("entity")?,
        kind: row.try_get("kind")?,
        version: row.try_get("version")?,
        revision: row.try_get("revision")?,
        status: named(row, "status")?,
        to: row.try_get("recipient")?,
        subject: row.try_get("subject")?,
        body: row.try_get("body")?,
        context: Context::from_canonical(row.try_get("context")?).map_err(damaged)?,
        ties: row.try_get("ties")?,
        created_at: row.try_get("created_at")?,
        updated_at: row.try_get("updated_at")?,
        expires_at: row.try_get("expires_at")?,
        decided_by: row.try_get("decided_by")?,
        decided_at: row.try_get("decided_at")?,
        reason: row.try_get("reason")?,
        edited: row.try_get("edited")?,
        written: row.try_get("written")?,
        destination: row
            .try_get::<Option<&str>, _>("destination")?
            .map(|_| named(row, "destination"))
            .transpose()?,
        outgoing: from_json(row.try_get("outgoing")?)?,
        may_have_arrived: row.try_get("may_have_arrived")?,
        erased: row.try_get("erased")?,
        proposed: Fingerprint { all: row.try_get("proposed_all")?, words: row.try_get("proposed_words")? },
    })
}

pub(super) fn from_rows(rows: &[PgRow]) -> Result<Vec<Draft>> {
    Ok(rows.iter().map(from_row).collect::<sqlx::Result<_>>()?)
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<Option<Draft>> {
    Ok(get_all(db, &[id]).await?.pop())
}

pub async fn get_all(db: &mut Db, ids: &[Uuid]) -> Result<Vec<Draft>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    from_rows(&sqlx::query("SELECT * FROM drafts WHERE id = ANY($1)").bind(ids).fetch_all(db).await?)
}

#[derive(Clone)]
pub struct Origin {
    pub id: Uuid,
    pub key: Digest,
    pub kind: String,
    pub source: String,
}

/// A draft's key and kind never change, so they can be read before any lock is taken.
pub async fn origins(db: &mut Db, ids: &[Uuid]) -> Result<Vec<Origin>> {
    let rows = sqlx::query_as("SELECT id, key, kind, source FROM drafts WHERE id = ANY($1)").bind(ids);
    Ok(rows
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|(id, key, kind, source)| Origin { id, key, kind, source })
        .collect())
}

/// The key and id of each of the keys' drafts that our sender has yet to deliver.
pub async fn undelivered(db: &mut Db, keys: &[Digest]) -> Result<Vec<(Digest, Uuid)>> {
    let sql = "SELECT key, id FROM drafts WHERE key = ANY($1) AND status IN ('approved', 'failed') AND destination IS NOT NULL";
    Ok(sqlx::query_as(sql).bind(keys).fetch_all(db).await?)
}

/// Every draft of the keys, with `None` for a row that cannot be read.
pub async fn stored(db: &mut Db, keys: &[Digest]) -> Result<Vec<(Uuid, Option<Draft>)>> {
    let rows = sqlx::query("SELECT * FROM drafts WHERE key = ANY($1)").bind(keys).fetch_all(db).await?;
    rows.iter().map(|row| Ok((row.try_get("id")?, from_row(row).ok()))).collect()
}

/// Each draft at most once.
pub async fn save(db: &mut Db, mut drafts: Vec<&Draft>) -> Result<()> {
    if drafts.is_empty() {
        return Ok(());
    }
    // A key's old draft must close before its new one meets the unique index.
    drafts.sort_by_key(|draft| draft.is_pending());
    sqlx::query(
        "INSERT INTO drafts (id, key, source, scope, entity, kind, version, revision, status, recipient,
             subject, body, context, ties, created_at, updated_at, expires_at, sweep_at, decided_by,
             decided_at, reason, edited, written, proposed_all, proposed_words, destination, outgoing, erased,
             may_have_arrived)
         SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
             unnest($8), unnest($9), unnest($10), unnest($11), unnest($12), unnest($13), unnest($14),
             unnest($15), unnest($16), unnest($17), unnest($17), unnest($18), unnest($19), unnest($20),
             unnest($21), unnest($22), unnest($23), unnest($24), unnest($25), unnest($26), unnest($27),
             unnest($28)
         ON CONFLICT (id) DO UPDATE SET source = excluded.source, version = excluded.version,
             revision = excluded.revision, status = excluded.status, recipient = excluded.recipient,
             subject = excluded.subject, body = excluded.body, context = excluded.context,
             ties = excluded.ties, updated_at = excluded.updated_at, expires_at = excluded.expires_at,
             sweep_at = least(drafts.sweep_at, excluded.expires_at), decided_by = excluded.decided_by,
             decided_at = excluded.decided_at, reason = excluded.reason, edited = excluded.edited,
             written = excluded.written, proposed_all = excluded.proposed_all,
             proposed_words = excluded.proposed_words, destination = excluded.destination,
             outgoing = excluded.outgoing, erased = excluded.erased, may_have_arrived = excluded.may_have_arrived",
    )
    .bind(column(&drafts, |draft| draft.id))
    .bind(column(&drafts, |draft| draft.key))
    .bind(column(&drafts, |draft| draft.source.as_str()))
    .bind(column(&drafts, |draft| draft.scope.as_str()))
    .bind(column(&drafts, |draft| draft.entity.as_str()))
    .bind(column(&drafts, |draft| draft.kind.as_str()))
    .bind(column(&drafts, |draft| draft.version.as_str()))
    .bind(column(&drafts, |draft| draft.revision))
    .bind(column(&drafts, |draft| draft.status.as_str()))
    .bind(column(&drafts, |draft| draft.to.as_deref()))
    .bind(column(&drafts, |draft| draft.subject.as_deref()))
    .bind(column(&drafts, |draft| draft.body.as_deref()))
    .bind(column(&drafts, |draft| draft.context.as_str()))
    .bind(column(&drafts, |draft| draft.ties))
    .bind(column(&drafts, |draft| draft.created_at))
    .bind(column(&drafts, |draft| draft.updated_at))
    .bind(column(&drafts, |draft| draft.expires_at))
    .bind(column(&drafts, |draft| draft.decided_by.as_deref()))
    .bind(column(&drafts, |draft| draft.decided_at))
    .bind(column(&drafts, |draft| draft.reason.as_deref()))
    .bind(column(&drafts, |draft| draft.edited))
    .bind(column(&drafts, |draft| draft.written))
    .bind(column(&drafts, |draft| draft.proposed.all))
    .bind(column(&drafts, |draft| draft.proposed.words))
    .bind(column(&drafts, |draft| draft.destination.map(Transport::as_str)))
    .bind(column(&drafts, |draft| json::to_string(&draft.outgoing)))
    .bind(column(&drafts, |draft| draft.erased))
    .bind(column(&drafts, |draft| draft.may_have_arrived))
    .execute(db)
    .await?;
    Ok(())
}

/// The one statement that approves, with every guard on the updated row itself. The domain has
/// checked the same under the key's lock, but the clock has moved since.
pub async fn approve(db: &mut Db, drafts: &[&Draft]) -> Result<()> {
    if drafts.is_empty() {
        return Ok(());
    }
    let approved = sqlx::query(
        "UPDATE drafts SET status = 'approved', decided_by = seen.decided_by, decided_at = seen.at,
             updated_at = seen.at, reason = NULL, destination = seen.destination, outgoing = seen.outgoing
         FROM unnest($1, $2, $3, $4, $5, $6) AS seen (id, revision, decided_by, at, destination, outgoing)
         WHERE drafts.id = ANY($1) AND drafts.id = seen.id AND drafts.revision = seen.revision
           AND status = 'pending' AND expires_at > clock_timestamp() AND body IS NOT NULL",
    )
    .bind(column(drafts, |draft| draft.id))
    .bind(column(drafts, |draft| draft.revision))
    .bind(column(drafts, |draft| draft.decided_by.as_deref()))
    .bind(column(drafts, |draft| draft.decided_at))
    .bind(column(drafts, |draft| draft.destination.map(Transport::as_str)))
    .bind(column(drafts, |draft| json::to_string(&draft.outgoing)))
    .execute(db)
    .await?;
    if approved.rows_affected() != drafts.len() as u64 {
        return Err(StoreError::ApprovalOvertaken);
    }
    Ok(())
}

pub async fn keys_to_sweep(db: &mut Db, limit: i64) -> Result<Vec<Digest>> {
    let sql =
        "SELECT key FROM drafts WHERE status = 'pending' AND sweep_at <= now() ORDER BY sweep_at LIMIT $1";
    Ok(sqlx::query_scalar(sql).bind(limit).fetch_all(db).await?)
}

/// For drafts that were revised since their sweep was planned.
pub async fn postpone_sweep(db: &mut Db, keys: &[Digest]) -> Result<()> {
    let sql = "UPDATE drafts SET sweep_at = expires_at WHERE key = ANY($1) AND status = 'pending' AND sweep_at < expires_at";
    sqlx::query(sql).bind(keys).execute(db).await?;
    Ok(())
}

pub async fn sweep_again_in(db: &mut Db, key: Digest, delay: std::time::Duration) -> Result<()> {
    let sql = "UPDATE drafts SET sweep_at = now() + make_interval(secs => $2) WHERE key = $1 AND status = 'pending'";
    sqlx::query(sql).bind(key).bind(delay.as_secs_f64()).execute(db).await?;
    Ok(())
}

pub async fn delete(db: &mut Db, ids: &[Uuid]) -> Result<()> {
    sqlx::query("DELETE FROM drafts WHERE id = ANY($1)").bind(ids).execute(db).await?;
    Ok(())
}

/// The key and id of drafts that closed before `cutoff`.
pub async fn closed_before(db: &mut Db, cutoff: Time, limit: i64) -> Result<Vec<(Digest, Uuid)>> {
    // An id begins with its time, which keeps the scan to the old end of the index.
    let first_young_id = Uuid::from_u128((cutoff.timestamp_millis().max(0) as u128) << 80);
    let closed = sqlx::query_as(
        "SELECT key, id FROM unnest($1) AS closed (status), LATERAL (
             SELECT key, id FROM drafts WHERE status = ANY(ARRAY[closed.status]) AND id < $2 AND updated_at < $3
             ORDER BY status, id LIMIT $4) oldest LIMIT $4",
    );
    Ok(closed
        .bind(Status::CLOSED.map(Status::as_str))
        .bind(first_young_id)
        .bind(cutoff)
        .bind(limit)
        .fetch_all(db)
        .await?)
}

/// Removes the drafts with their events, tasks and cards.
pub async fn forget(db: &mut Db, keys: &[Digest], ids: &[Uuid]) -> Result<()> {
    let delete = sqlx::query(
        "WITH log AS (DELETE FROM events WHERE key = ANY($1) AND draft = ANY($2)),
             work AS (DELETE FROM tasks WHERE job = ANY($3) AND draft = ANY($2)),
             chat AS (DELETE FROM cards WHERE draft = ANY($2)),
             spans AS (DELETE FROM traces WHERE draft = ANY($2))
         DELETE FROM drafts WHERE id = ANY($2)",
    );
    delete.bind(keys).bind(ids).bind(column(JobName::ALL, |job| job.as_str())).execute(db).await?;
    Ok(())
}
