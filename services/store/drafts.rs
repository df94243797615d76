//! A statement that names its drafts tests `status || ''`, which no index serves. Statistics from before a burst
//! would otherwise make Postgres find them by reading every draft of that status.

use serde::Serialize;
use sqlx::{FromRow, Row, postgres::PgRow};
use uuid::Uuid;

use super::{
    Db, Result, StoreError, column,
    insert::Insert,
    tasks::JobName,
    types::{damaged, from_json},
};
use crate::domain::{
    DeliveryResult, Digest, Draft, DraftLabels, Fingerprint, JsonObject, Status, Time, Transport, json,
};

impl FromRow<'_, PgRow> for Draft {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            key: row.try_get("key")?,
            source: row.try_get("source")?,
            scope: row.try_get("scope")?,
            entity: row.try_get("entity")?,
            kind: row.try_get("kind")?,
            version: row.try_get("version")?,
            revision: row.try_get("revision")?,
            status: row.try_get("status")?,
            to: row.try_get("recipient")?,
            subject: row.try_get("subject")?,
            body: row.try_get("body")?,
            context: JsonObject::from_canonical(row.try_get("context")?).map_err(damaged)?,
            arguments: row
                .try_get::<Option<String>, _>("arguments")?
                .map(JsonObject::from_canonical)
                .transpose()
                .map_err(damaged)?,
            cc: row.try_get("cc")?,
            bcc: row.try_get("bcc")?,
            reply_to: row.try_get("reply_to")?,
            in_reply_to: row.try_get("in_reply_to")?,
            send_at: row.try_get("send_at")?,
            attachments: from_json(row.try_get::<Option<&str>, _>("attachments")?.unwrap_or("[]"))?,
            occasion: row.try_get("occasion")?,
            history: from_json(row.try_get::<Option<&str>, _>("history")?.unwrap_or("[]"))?,
            history_cut: row.try_get("history_cut")?,
            last_sent: row.try_get("last_sent")?,
            came_later: from_json(row.try_get::<Option<&str>, _>("came_later")?.unwrap_or("[]"))?,
            outdated: row.try_get::<Option<&str>, _>("outdated")?.map(from_json).transpose()?,
            ties: row.try_get("ties")?,
            created_at: row.try_get("created_at")?,
            updated_at: row.try_get("updated_at")?,
            expires_at: row.try_get("expires_at")?,
            quorum: row.try_get::<Option<&str>, _>("quorum")?.map(from_json).transpose()?,
            approvals: from_json(row.try_get::<Option<&str>, _>("approvals")?.unwrap_or("[]"))?,
            decided_by: row.try_get("decided_by")?,
            decided_at: row.try_get("decided_at")?,
            reason: row.try_get("reason")?,
            edited: row.try_get("edited")?,
            written: row.try_get("written")?,
            destination: row.try_get("destination")?,
            due_at: row.try_get("send_due_at")?,
            outgoing: from_json(row.try_get("outgoing")?)?,
            may_have_arrived: row.try_get("may_have_arrived")?,
            result: row
                .try_get::<Option<String>, _>("result")?
                .map(DeliveryResult::from_canonical)
                .transpose()
                .map_err(damaged)?,
            taken_by: row.try_get("taken_by")?,
            redo_of: row.try_get::<Option<&str>, _>("redo_of")?.map(from_json).transpose()?,
            erased: row.try_get("erased")?,
            proposed: Fingerprint {
                all: row.try_get("proposed_all")?,
                words: row.try_get("proposed_words")?,
            },
        })
    }
}

pub async fn get(db: &mut Db, id: Uuid) -> Result<Option<Draft>> {
    Ok(get_all(db, &[id]).await?.pop())
}

pub async fn get_all(db: &mut Db, ids: &[Uuid]) -> Result<Vec<Draft>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_as("SELECT * FROM drafts WHERE id = ANY($1)").bind(ids).fetch_all(db).await?)
}

/// What is needed to route a command and to check its giver, without the draft's text.
#[derive(Clone, FromRow)]
pub struct DraftHeader {
    pub id: Uuid,
    pub key: Digest,
    pub kind: String,
    pub scope: String,
    pub source: String,
}

impl<'a> From<&'a DraftHeader> for DraftLabels<'a> {
    fn from(header: &'a DraftHeader) -> Self {
        Self { kind: &header.kind, scope: &header.scope, source: &header.source }
    }
}

/// A draft's key and kind never change, so they can be read before any lock is taken.
pub async fn headers(db: &mut Db, ids: &[Uuid]) -> Result<Vec<DraftHeader>> {
    let sql = "SELECT id, key, kind, scope, source FROM drafts WHERE id = ANY($1)";
    Ok(sqlx::query_as(sql).bind(ids).fetch_all(db).await?)
}

/// Finds the keys' drafts that our sender has yet to deliver, each as its key and id.
pub async fn undelivered(db: &mut Db, keys: &[Digest]) -> Result<Vec<(Digest, Uuid)>> {
    let sql = "SELECT key, id FROM drafts WHERE key = ANY($1) AND status || '' IN ('approved', 'failed') AND destination IS NOT NULL";
    Ok(sqlx::query_as(sql).bind(keys).fetch_all(db).await?)
}

/// Reads every draft of the keys by its id, with `None` for a row that is damaged.
pub async fn stored(db: &mut Db, keys: &[Digest]) -> Result<Vec<(Uuid, Option<Draft>)>> {
    let rows = sqlx::query("SELECT * FROM drafts WHERE key = ANY($1)").bind(keys).fetch_all(db).await?;
    rows.iter().map(|row| Ok((row.try_get("id")?, Draft::from_row(row).ok()))).collect()
}

/// Inserts or updates the drafts. None may be given twice, since a statement cannot change a row twice.
pub async fn save(db: &mut Db, mut drafts: Vec<&Draft>) -> Result<()> {
    if drafts.is_empty() {
        return Ok(());
    }
    // A key's old draft must close before its new one meets the unique index.
    drafts.sort_by_key(|draft| draft.is_pending());
    // A new field fails to compile here. Give it a column below, and then name it in this pattern.
    #[rustfmt::skip]
    let Draft {
        id: _, key: _, source: _, scope: _, entity: _, kind: _, version: _, revision: _, status: _, to: _,
        subject: _, body: _, context: _, ties: _, created_at: _, updated_at: _, expires_at: _, decided_by: _,
        decided_at: _, reason: _, edited: _, written: _, proposed: Fingerprint { all: _, words: _ },
        destination: _, outgoing: _, erased: _, may_have_arrived: _, arguments: _, result: _,
        cc: _, bcc: _, reply_to: _, in_reply_to: _, send_at: _, attachments: _,
        occasion: _, history: _, history_cut: _, last_sent: _, came_later: _, outdated: _,
        quorum: _, approvals: _, redo_of: _,
        taken_by: _, due_at: _,
    } = drafts[0];
    let insert = Insert::new("drafts", &drafts)
        .column("id", |draft| draft.id)
        .column("key", |draft| draft.key)
        .column("source", |draft| draft.source.as_str())
        .column("scope", |draft| draft.scope.as_str())
        .column("entity", |draft| draft.entity.as_str())
        .column("kind", |draft| draft.kind.as_str())
        .column("version", |draft| draft.version.as_str())
        .column("revision", |draft| draft.revision)
        .column("status", |draft| draft.status.as_str())
        .column("recipient", |draft| draft.to.as_deref())
        .column("subject", |draft| draft.subject.as_deref())
        .column("body", |draft| draft.body.as_deref())
        .column("context", |draft| draft.context.as_str())
        .column("arguments", |draft| draft.arguments.as_ref().map(JsonObject::as_str))
        .column("cc", |draft| draft.cc.as_deref())
        .column("bcc", |draft| draft.bcc.as_deref())
        .column("reply_to", |draft| draft.reply_to.as_deref())
        .column("in_reply_to", |draft| draft.in_reply_to.as_deref())
        .column("send_at", |draft| draft.send_at)
        .column("attachments", |draft| list_of(&draft.attachments))
        .column("occasion", |draft| draft.occasion.as_deref())
        .column("history", |draft| list_of(&draft.history))
        .column("history_cut", |draft| draft.history_cut)
        .column("last_sent", |draft| draft.last_sent.as_deref())
        .column("came_later", |draft| list_of(&draft.came_later))
        .column("outdated", |draft| draft.outdated.as_ref().map(json::to_string))
        .column("ties", |draft| draft.ties)
        .column("created_at", |draft| draft.created_at)
        .column("updated_at", |draft| draft.updated_at)
        .column("expires_at", |draft| draft.expires_at)
        .column("sweep_at", |draft| draft.expires_at)
        .column("lapsed_at", |draft| lapse_time(draft))
        .column("quorum", |draft| quorum_of(draft))
        .column("approvals", |draft| approvals_of(draft))
        .column("decided_by", |draft| draft.decided_by.as_deref())
        .column("decided_at", |draft| draft.decided_at)
        .column("reason", |draft| draft.reason.as_deref())
        .column("edited", |draft| draft.edited)
        .column("written", |draft| draft.written)
        .column("proposed_all", |draft| draft.proposed.all)
        .column("proposed_words", |draft| draft.proposed.words)
        .column("destination", |draft| draft.destination.map(Transport::as_str))
        .column("send_due_at", |draft| draft.due_at)
        .column("outgoing", |draft| json::to_string(&draft.outgoing))
        .column("result", |draft| draft.result.as_ref().map(DeliveryResult::as_str))
        .column("taken_by", |draft| draft.taken_by.as_deref())
        .column("redo_of", |draft| draft.redo_of.as_ref().map(json::to_string))
        .column("erased", |draft| draft.erased)
        .column("may_have_arrived", |draft| draft.may_have_arrived);
    let changes =
        insert.assignments_except(&["id", "key", "scope", "entity", "kind", "created_at", "sweep_at"]);
    insert
        .query(|insert| {
            format!(
                "{insert} ON CONFLICT (id) DO UPDATE SET {changes},
                 sweep_at = least(drafts.sweep_at, excluded.expires_at)"
            )
        })?
        .execute(db)
        .await?;
    Ok(())
}

fn lapse_time(draft: &Draft) -> Option<Time> {
    match draft.status {
        Status::Expired => Some(draft.expires_at),
        Status::Withdrawn => Some(draft.updated_at),
        _ => None,
    }
}

fn quorum_of(draft: &Draft) -> Option<String> {
    draft.quorum.as_ref().map(json::to_string)
}

fn approvals_of(draft: &Draft) -> Option<String> {
    list_of(&draft.approvals)
}

/// An empty list is stored as null.
fn list_of(items: &[impl Serialize]) -> Option<String> {
    (!items.is_empty()).then(|| json::to_string(&items))
}

/// The one statement that approves, with every guard on the updated row itself. The domain has
/// checked the same under the key's lock, but the clock has moved since.
pub async fn approve(db: &mut Db, drafts: &[&Draft]) -> Result<()> {
    if drafts.is_empty() {
        return Ok(());
    }
    // The CASE hides the guards from the planner. It would expect one row to pass them, and so compare each row
    // with every draft of the batch.
    let approved = sqlx::query(
        "UPDATE drafts SET status = 'approved', decided_by = seen.decided_by, decided_at = seen.at,
             updated_at = seen.at, reason = NULL, destination = seen.destination, outgoing = seen.outgoing,
             quorum = seen.quorum, approvals = seen.approvals, send_due_at = seen.due_at
         FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9)
             AS seen (id, revision, decided_by, at, destination, outgoing, quorum, approvals, due_at)
         WHERE drafts.id = seen.id AND CASE WHEN drafts.revision = seen.revision
             THEN status = 'pending' AND expires_at > clock_timestamp() AND coalesce(body, arguments) IS NOT NULL END",
    )
    .bind(column(drafts, |draft| draft.id))
    .bind(column(drafts, |draft| draft.revision))
    .bind(column(drafts, |draft| draft.decided_by.as_deref()))
    .bind(column(drafts, |draft| draft.decided_at))
    .bind(column(drafts, |draft| draft.destination.map(Transport::as_str)))
    .bind(column(drafts, |draft| json::to_string(&draft.outgoing)))
    .bind(column(drafts, |draft| quorum_of(draft)))
    .bind(column(drafts, |draft| approvals_of(draft)))
    .bind(column(drafts, |draft| draft.due_at))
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

/// Moves the sweep to the new expiry of drafts that were revised since it was planned.
pub async fn postpone_sweep(db: &mut Db, keys: &[Digest]) -> Result<()> {
    let sql = "UPDATE drafts SET sweep_at = expires_at WHERE key = ANY($1) AND status || '' = 'pending' AND sweep_at < expires_at";
    sqlx::query(sql).bind(keys).execute(db).await?;
    Ok(())
}

pub async fn sweep_again_in(db: &mut Db, key: Digest, delay: std::time::Duration) -> Result<()> {
    let sql = "UPDATE drafts SET sweep_at = now() + make_interval(secs => $2) WHERE key = $1 AND status || '' = 'pending'";
    sqlx::query(sql).bind(key).bind(delay.as_secs_f64()).execute(db).await?;
    Ok(())
}

pub async fn delete(db: &mut Db, ids: &[Uuid]) -> Result<()> {
    sqlx::query("DELETE FROM drafts WHERE id = ANY($1)").bind(ids).execute(db).await?;
    Ok(())
}

/// An id begins with its time, which keeps a scan by age to one end of an index.
pub(super) fn first_id_at(time: Time) -> Uuid {
    Uuid::from_u128((time.timestamp_millis().max(0) as u128) << 80)
}

/// Finds drafts that closed before `cutoff`, each as its key and id.
pub async fn closed_before(db: &mut Db, cutoff: Time, limit: i64) -> Result<Vec<(Digest, Uuid)>> {
    let closed = sqlx::query_as(
        "SELECT key, id FROM unnest($1) AS closed (status), LATERAL (
             SELECT key, id FROM drafts WHERE status = ANY(ARRAY[closed.status]) AND id < $2 AND updated_at < $3
             ORDER BY status, id LIMIT $4) oldest LIMIT $4",
    );
    Ok(closed
        .bind(Status::CLOSED.map(Status::as_str))
        .bind(first_id_at(cutoff))
        .bind(cutoff)
        .bind(limit)
        .fetch_all(db)
        .await?)
}

/// Removes the drafts with their events, tasks and cards. Their files are pruned once no other draft holds them.
pub async fn forget(db: &mut Db, keys: &[Digest], ids: &[Uuid]) -> Result<()> {
    super::command_results::copy_from_log(db, ids).await?;
    let delete = sqlx::query(
        "WITH log AS (DELETE FROM events WHERE key = ANY($1) AND draft = ANY($2)),
             work AS (DELETE FROM tasks WHERE job = ANY($3) AND draft = ANY($2)),
             chat AS (DELETE FROM cards WHERE draft = ANY($2)),
             attached AS (DELETE FROM draft_files WHERE draft = ANY($2)),
             spans AS (DELETE FROM traces WHERE draft = ANY($2))
         DELETE FROM drafts WHERE id = ANY($2)",
    );
    delete.bind(keys).bind(ids).bind(column(JobName::ALL, |job| job.as_str())).execute(db).await?;
    Ok(())
}
