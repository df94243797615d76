//! The rows that the broker keeps a copy of, because no event holds them, and the outbox of those copies.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use uuid::Uuid;

use super::{Db, OUTBOX_LEASE_SECONDS, Result, column};
use crate::domain::{Digest, Time};

/// What a copy is of. The triggers of the migration `copies` spell the same names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Original {
    Card(Uuid),
    File(Digest),
    /// The use of a budget for model calls. That of the others follows from the log.
    Budget(Digest),
}

impl fmt::Display for Original {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Card(draft) => write!(formatter, "cards.{draft}"),
            Self::File(sha256) => write!(formatter, "files.{sha256}"),
            Self::Budget(id) => write!(formatter, "budgets.{id}"),
        }
    }
}

impl FromStr for Original {
    type Err = ();

    /// The name of a file's chunk, which has one more token, gives that file.
    fn from_str(name: &str) -> Result<Self, ()> {
        let mut tokens = name.split('.');
        match (tokens.next(), tokens.next().unwrap_or_default()) {
            (Some("cards"), draft) => draft.parse().map(Self::Card).map_err(drop),
            (Some("files"), sha256) => sha256.parse().map(Self::File).map_err(drop),
            (Some("budgets"), id) => id.parse().map(Self::Budget).map_err(drop),
            _ => Err(()),
        }
    }
}

pub async fn queue(db: &mut Db, originals: &[Original]) -> Result<()> {
    if originals.is_empty() {
        return Ok(());
    }
    let sql = "SELECT queue_copy(name) FROM unnest($1) name";
    sqlx::query(sql).bind(column(originals, Original::to_string)).execute(db).await?;
    Ok(())
}

/// Queues every card and file, for a stream that has none of them.
pub async fn queue_all(db: &mut Db) -> Result<()> {
    let sql = "INSERT INTO copy_outbox (name, due_at)
               SELECT 'cards.' || draft, now() FROM cards WHERE posted_as IS NOT NULL
               UNION ALL SELECT 'files.' || encode(sha256, 'hex'), now() FROM files WHERE sha256 IS NOT NULL
               ON CONFLICT (name) DO UPDATE SET generation = copy_outbox.generation + 1";
    sqlx::query(sql).execute(db).await?;
    Ok(())
}

fn originals(names: Vec<String>) -> Vec<Original> {
    names.iter().filter_map(|name| name.parse().ok()).collect()
}

pub async fn claim(db: &mut Db, limit: i64) -> Result<Vec<Original>> {
    let claim = sqlx::query_scalar(
        "UPDATE copy_outbox SET due_at = now() + make_interval(secs => $2)
         WHERE name = ANY(ARRAY(SELECT name FROM copy_outbox WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
         RETURNING name",
    );
    Ok(originals(claim.bind(limit).bind(OUTBOX_LEASE_SECONDS).fetch_all(db).await?))
}

/// Lists the files that are gone from here, and may still be in the broker.
pub async fn removed_files(db: &mut Db) -> Result<Vec<Original>> {
    let sql = "SELECT name FROM copy_outbox WHERE starts_with(name, 'files.')
               AND NOT EXISTS (SELECT FROM files WHERE 'files.' || encode(sha256, 'hex') = name)";
    Ok(originals(sqlx::query_scalar(sql).fetch_all(db).await?))
}

/// Keeps others from copying it until the transaction ends. Returns its generation, if it is still queued.
pub async fn lock(db: &mut Db, original: Original) -> Result<Option<i64>> {
    let name = original.to_string();
    sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
        .bind(&name)
        .execute(&mut *db)
        .await?;
    let sql = "SELECT generation FROM copy_outbox WHERE name = $1";
    Ok(sqlx::query_scalar(sql).bind(name).fetch_optional(db).await?)
}

pub async fn finish(db: &mut Db, original: Original, generation: i64) -> Result<()> {
    let sql = "DELETE FROM copy_outbox WHERE (name, generation) = ($1, $2)";
    sqlx::query(sql).bind(original.to_string()).bind(generation).execute(db).await?;
    Ok(())
}

/// Drops what this transaction has queued so far.
pub async fn forget_own(db: &mut Db) -> Result<()> {
    sqlx::query("DELETE FROM copy_outbox WHERE queued_at = now()").execute(db).await?;
    Ok(())
}

/// Returns when the copy that has waited longest was queued.
pub async fn oldest(db: &mut Db) -> Result<Option<Time>> {
    Ok(sqlx::query_scalar("SELECT min(queued_at) FROM copy_outbox").fetch_one(db).await?)
}

#[derive(FromRow, Serialize, Deserialize)]
pub struct CardCopy {
    channel: String,
    posted_as: String,
    rendering: Digest,
    reminded_for: Option<Time>,
}

pub async fn card(db: &mut Db, draft: Uuid) -> Result<Option<CardCopy>> {
    let sql = "SELECT channel, posted_as, rendering, reminded_for FROM cards WHERE draft = $1 AND posted_as IS NOT NULL";
    Ok(sqlx::query_as(sql).bind(draft).fetch_optional(db).await?)
}

pub async fn restore_card(db: &mut Db, draft: Uuid, card: &CardCopy) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO cards (draft, channel, posted_as, rendering, reminded_for) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (draft) DO UPDATE SET channel = $2, posted_as = $3, rendering = $4,
             reminded_for = greatest(cards.reminded_for, $5)",
    );
    let upsert = upsert.bind(draft).bind(&card.channel).bind(&card.posted_as).bind(card.rendering);
    upsert.bind(card.reminded_for).execute(db).await?;
    Ok(())
}

pub async fn drop_cards_without_draft(db: &mut Db) -> Result<()> {
    sqlx::query("DELETE FROM cards WHERE NOT EXISTS (SELECT FROM drafts WHERE id = draft)")
        .execute(db)
        .await?;
    Ok(())
}

#[derive(FromRow)]
pub struct CardedDraft {
    pub id: Uuid,
    pub kind: String,
    pub scope: String,
}

/// Lists the drafts whose Slack card may await an update or a reminder. `copied` says when each card was last
/// copied, and a draft that changed just before that may have changed while its card was being shown.
pub async fn cards_to_check(db: &mut Db, copied: &[(Uuid, Time)]) -> Result<Vec<CardedDraft>> {
    let select = sqlx::query_as(
        "SELECT id, kind, scope FROM cards JOIN drafts ON id = draft LEFT JOIN unnest($1, $2) AS copied (draft, at) USING (draft)
         WHERE posted_as <> '' AND (status IN ('pending', 'approved') OR updated_at > copied.at
             OR updated_at > (SELECT max(updated_at) FROM drafts) - interval '1 minute')",
    );
    let select = select.bind(column(copied, |(draft, _)| *draft)).bind(column(copied, |(_, at)| *at));
    Ok(select.fetch_all(db).await?)
}

#[derive(FromRow, Serialize, Deserialize)]
pub struct FileCopy {
    pub id: Uuid,
    #[sqlx(try_from = "i64")]
    pub size: u64,
    pub uploaders: Vec<String>,
    uploaded_at: Time,
}

pub async fn file(db: &mut Db, sha256: Digest) -> Result<Option<FileCopy>> {
    let sql = "SELECT id, size, uploaders, uploaded_at FROM files WHERE sha256 = $1";
    Ok(sqlx::query_as(sql).bind(sha256).fetch_optional(db).await?)
}

/// Adds the copy's uploaders to a file that is here. `is_new` says that this transaction has stored it.
pub async fn restore_uploads(db: &mut Db, sha256: Digest, file: &FileCopy, is_new: bool) -> Result<()> {
    let update = sqlx::query(
        "UPDATE files SET uploaders = ARRAY(SELECT DISTINCT unnest(uploaders || $2)),
             uploaded_at = CASE WHEN $4 THEN $3 ELSE greatest(uploaded_at, $3) END WHERE sha256 = $1",
    );
    update.bind(sha256).bind(&file.uploaders).bind(file.uploaded_at).bind(is_new).execute(db).await?;
    Ok(())
}

/// Uses of a budget that came close together. All count from the last of them.
#[derive(FromRow, Serialize, Deserialize)]
pub struct Uses {
    pub count: i32,
    pub spent_at: Time,
    pub expires_at: Time,
}

/// Sums a budget's uses over each thousandth of its window, so that its copy is small under any limit.
pub async fn uses(db: &mut Db, budget: Digest) -> Result<Vec<Uses>> {
    let select = sqlx::query_as(
        "SELECT count(*)::integer AS count, max(spent_at) AS spent_at, max(expires_at) AS expires_at
         FROM spending WHERE budget = $1 AND expires_at > now()
         GROUP BY floor(1000 * extract(epoch FROM spending.spent_at)
             / nullif(extract(epoch FROM spending.expires_at - spending.spent_at), 0)) ORDER BY 2",
    );
    Ok(select.bind(budget).fetch_all(db).await?)
}

/// Lists the kinds for which a model has answered.
pub async fn written_kinds(db: &mut Db) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar("SELECT DISTINCT kind FROM model_usage").fetch_all(db).await?)
}
