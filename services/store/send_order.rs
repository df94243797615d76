//! The order of one key's deliveries, which is that of their approval.
//!
//! Each statement first reads the key's drafts alone. The planner might otherwise begin with every
//! approved draft, which is slow just when a destination is down.

use std::collections::HashMap;

use sqlx::FromRow;
use uuid::Uuid;

use super::{Db, Result, tasks::JobName, types::derive_from_row};
use crate::{
    contract::EarlierSend,
    domain::{Digest, Draft, Status, Time},
};

const MOST_EARLIER_SENDS: i64 = 10;

derive_from_row!(EarlierSend { id, revision, status, decided_at, due_at, excerpt });

/// Lists the undelivered sends that were approved before the draft, or all of them if it is pending. Those
/// that it has to wait for come first, and then those that failed.
pub async fn earlier(db: &mut Db, draft: &Draft) -> Result<Vec<EarlierSend>> {
    let rows = sqlx::query_as(
        "WITH of_key AS MATERIALIZED (SELECT id, status, decided_at, destination FROM drafts WHERE key = $1),
             earlier AS (SELECT id FROM of_key WHERE status IN ('approved', 'failed') AND destination IS NOT NULL
                 AND ($2 IS NULL OR (decided_at, id) < ($2, $3)) ORDER BY status, decided_at, id LIMIT $4)
         SELECT id, revision, status, decided_at, CASE WHEN status = 'approved' AND send_due_at > now() THEN send_due_at END AS due_at,
             left(coalesce(body, arguments), 200) AS excerpt
         FROM drafts WHERE id = ANY(ARRAY(SELECT id FROM earlier)) ORDER BY status, decided_at, id",
    );
    let rows = rows.bind(draft.key).bind(draft.decided_at).bind(draft.id).bind(MOST_EARLIER_SENDS);
    Ok(rows.fetch_all(db).await?)
}

/// What can have changed for a send since its task was claimed.
#[derive(FromRow)]
pub struct Standing {
    id: Uuid,
    pub status: Status,
    pub due_at: Option<Time>,
    pub is_held: bool,
    /// It must wait for an earlier send of its key.
    pub is_behind: bool,
    /// Another draft of its key was decided after it, and so may have overtaken it.
    pub is_followed: bool,
}

pub async fn standings(db: &mut Db, drafts: &[Uuid]) -> Result<HashMap<Uuid, Standing>> {
    let select = sqlx::query_as(
        "SELECT send.id, send.status, send.send_due_at AS due_at, is_behind, is_followed,
             EXISTS (SELECT FROM held_sends WHERE draft = send.id) AS is_held
         FROM unnest($1) AS wanted (id),
             LATERAL (SELECT id, key, status, decided_at, send_due_at FROM drafts WHERE id = wanted.id LIMIT 1) send,
             LATERAL (SELECT count(*) FILTER (WHERE (decided_at, id) > (send.decided_at, send.id)) > 0 AS is_followed,
                     count(*) FILTER (WHERE (decided_at, id) < (send.decided_at, send.id)
                         AND status = 'approved' AND destination IS NOT NULL) > 0 AS is_behind
                 FROM drafts WHERE key = send.key) of_key",
    );
    let rows: Vec<Standing> = select.bind(drafts).fetch_all(db).await?;
    Ok(rows.into_iter().map(|row| (row.id, row)).collect())
}

/// Finds the last send that was approved after the draft and has arrived, may have, or is on its way.
pub async fn overtaken_by(db: &mut Db, draft: &Draft) -> Result<Option<Uuid>> {
    if draft.destination.is_none() {
        return Ok(None);
    }
    let later = sqlx::query_scalar(
        "WITH of_key AS MATERIALIZED (SELECT id, status, decided_at, may_have_arrived FROM drafts WHERE key = $1)
         SELECT id FROM of_key WHERE (decided_at, id) > ($2, $3) AND (status = 'sent' OR may_have_arrived
             OR (SELECT in_flight FROM tasks WHERE job = 'deliver' AND draft = of_key.id))
         ORDER BY decided_at DESC, id DESC LIMIT 1",
    );
    Ok(later.bind(draft.key).bind(draft.decided_at).bind(draft.id).fetch_optional(db).await?)
}

/// Makes each key's next delivery due, if it has only been waiting for its turn. Returns the job to wake if
/// any became due.
pub async fn start_next(db: &mut Db, keys: &[Digest]) -> Result<Option<JobName>> {
    let started = sqlx::query(
        "WITH of_keys AS MATERIALIZED (SELECT key, id, status, decided_at, destination, send_due_at FROM drafts WHERE key = ANY($1)),
             next AS (SELECT DISTINCT ON (key) id, send_due_at FROM of_keys
                 WHERE status = 'approved' AND destination IS NOT NULL ORDER BY key, decided_at, id)
         UPDATE tasks SET due_at = now() WHERE job = 'deliver' AND claim IS NULL AND attempts = 0 AND due_at > now()
             AND draft = ANY(ARRAY(SELECT id FROM next WHERE (send_due_at > now()) IS NOT TRUE))",
    );
    Ok((started.bind(keys).execute(db).await?.rows_affected() > 0).then_some(JobName::Deliver))
}

/// Lists the later drafts of the key, which warn of this one while it is undelivered.
pub async fn followers(db: &mut Db, draft: &Draft) -> Result<Vec<Uuid>> {
    let later = sqlx::query_scalar(
        "WITH of_key AS MATERIALIZED (SELECT id, status, decided_at FROM drafts WHERE key = $1)
         SELECT id FROM of_key WHERE status = 'pending' OR (status = 'approved' AND (decided_at, id) > ($2, $3))",
    );
    Ok(later.bind(draft.key).bind(draft.decided_at).bind(draft.id).fetch_all(db).await?)
}
