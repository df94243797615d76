use std::{collections::HashSet, time::Duration};

use serde::Serialize;
use sqlx::{FromRow, Row, postgres::PgRow};
use uuid::Uuid;

use super::{Db, Result, column};
use crate::domain::{Draft, TaskState, Time, named_enum};

named_enum! {
    JobName {
        Write = "write",
        Deliver = "deliver",
        Notify = "notify",
        Remind = "remind",
        MailWaiting = "mail_waiting",
        MailEscalated = "mail_escalated",
        MailUndelivered = "mail_undelivered",
        PostEscalated = "post_escalated",
        PostUndelivered = "post_undelivered",
    }
}

/// A worker's hold on a task. Every later statement names it, so a worker that lost it changes nothing.
#[derive(Clone)]
pub struct Claim {
    pub job: JobName,
    pub draft: Uuid,
    pub lane: String,
    pub token: Uuid,
}

pub struct Task {
    pub claim: Claim,
    /// The draft is read together with `generation`, so a later change to it makes the task come again.
    pub draft: Draft,
    /// Its deadlines count from here. For a delivery that is not yet due, this is still to come.
    pub queued_at: Time,
    /// How many attempts came before this one.
    pub attempts: i32,
    /// How often in a row more was asked of it while it was being worked.
    pub overtaken: i32,
    /// The last worker died during its attempt.
    pub was_in_flight: bool,
    pub input: Option<String>,
    generation: i64,
    /// This is the draft's trace when the task is loaded, and the work's own span once that has begun.
    pub traceparent: Option<String>,
}

pub struct NewTask<'a> {
    pub draft: Uuid,
    pub lane: &'a str,
    /// `None` leaves it waiting to be released.
    pub delay: Option<Duration>,
    /// `None` keeps the input of a task that is already there.
    pub input: Option<String>,
}

/// Adds tasks, at most one for each draft. A task that is already there and still waiting is put off again,
/// up to ten times its delay, so that a burst of changes is worked once.
pub async fn add(db: &mut Db, job: JobName, tasks: &[NewTask<'_>]) -> Result<()> {
    if tasks.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "INSERT INTO tasks (job, draft, lane, input, queued_at, due_at)
         SELECT $1, draft, lane, input, now(), now() + make_interval(secs => delay)
         FROM unnest($2, $3, $4, $5) AS new (draft, lane, input, delay) ORDER BY draft
         ON CONFLICT (job, draft) DO UPDATE SET generation = tasks.generation + 1, lane = excluded.lane,
             input = coalesce(excluded.input, tasks.input),
             due_at = CASE WHEN tasks.due_at IS NULL THEN excluded.due_at
                 WHEN tasks.claim IS NOT NULL OR tasks.attempts > 0 THEN tasks.due_at
                 ELSE least(excluded.due_at, tasks.queued_at + 10 * (excluded.due_at - now())) END",
    )
    .bind(job.as_str())
    .bind(column(tasks, |task| task.draft))
    .bind(column(tasks, |task| task.lane))
    .bind(column(tasks, |task| task.input.as_deref()))
    .bind(column(tasks, |task| task.delay.map(|delay| delay.as_secs_f64())))
    .execute(db)
    .await?;
    Ok(())
}

/// What an event can do to a task that is already there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Remove,
    Park,
    Restart,
    /// Starts it afresh once the broker holds its send, unless a worker has it.
    AwaitSend,
    /// Makes a delivery due when its draft says, unless a worker has it. Its deadlines move along if they
    /// have not begun before this transaction.
    FollowDraft,
}

pub async fn change(db: &mut Db, job: JobName, change: Change, drafts: &[Uuid]) -> Result<()> {
    let sql = match change {
        Change::Remove => "DELETE FROM tasks WHERE job = $1 AND draft = ANY($2)",
        Change::Park => {
            "UPDATE tasks SET due_at = NULL, claim = NULL, in_flight = false WHERE job = $1 AND draft = ANY($2)"
        }
        Change::AwaitSend => {
            "UPDATE tasks SET due_at = NULL, queued_at = now(), attempts = 0 WHERE job = $1 AND draft = ANY($2) AND claim IS NULL"
        }
        Change::FollowDraft => {
            "UPDATE tasks SET due_at = CASE WHEN due_at IS NOT NULL THEN send_due_at END,
                 queued_at = CASE WHEN queued_at >= now() THEN send_due_at ELSE queued_at END
             FROM drafts WHERE job = $1 AND draft = ANY($2) AND id = ANY($2) AND id = draft AND claim IS NULL
                 AND send_due_at IS NOT NULL"
        }
        Change::Restart => {
            "UPDATE tasks SET due_at = now(), queued_at = now(), attempts = 0, claim = NULL, in_flight = false
             WHERE job = $1 AND draft = ANY($2)"
        }
    };
    sqlx::query(sql).bind(job.as_str()).bind(drafts).execute(db).await?;
    Ok(())
}

#[derive(FromRow)]
pub struct WaitingLane {
    pub lane: String,
    pub seconds_until_due: f64,
}

/// Lists the lanes that have tasks waiting. It skips from lane to lane in the index, so a long backlog
/// costs nothing.
pub async fn lanes(db: &mut Db, job: JobName) -> Result<Vec<WaitingLane>> {
    let lanes = sqlx::query_as(
        "WITH RECURSIVE first AS (
             (SELECT lane, due_at FROM tasks WHERE job = $1 AND due_at IS NOT NULL ORDER BY lane, due_at LIMIT 1)
             UNION ALL SELECT next.* FROM first, LATERAL (
                 SELECT lane, due_at FROM tasks WHERE job = $1 AND due_at IS NOT NULL AND lane > first.lane
                 ORDER BY lane, due_at LIMIT 1) next)
         SELECT lane, extract(epoch FROM due_at - now())::float8 AS seconds_until_due FROM first
         WHERE $1 <> 'deliver' OR NOT EXISTS (SELECT FROM pauses WHERE kind IN ('*', lane))",
    );
    Ok(lanes.bind(job.as_str()).fetch_all(db).await?)
}

pub async fn claim(
    db: &mut Db,
    job: JobName,
    lane: &str,
    limit: usize,
    lease: Duration,
) -> Result<Vec<Claim>> {
    let token = Uuid::new_v4();
    let drafts = sqlx::query_scalar(
        "UPDATE tasks SET claim = $3, due_at = now() + make_interval(secs => $5) WHERE job = $1 AND draft = ANY(ARRAY(
             SELECT draft FROM tasks WHERE job = $1 AND lane = $2 AND due_at <= now()
             ORDER BY due_at LIMIT $4 FOR UPDATE SKIP LOCKED))
         RETURNING draft",
    );
    let drafts: Vec<Uuid> = drafts
        .bind(job.as_str())
        .bind(lane)
        .bind(token)
        .bind(limit as i64)
        .bind(lease.as_secs_f64())
        .fetch_all(db)
        .await?;
    Ok(drafts.into_iter().map(|draft| Claim { job, draft, lane: lane.to_owned(), token }).collect())
}

type Query = sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments>;

fn on_claimed(sql: &'static str, claim: &Claim) -> Query {
    sqlx::query(sql).bind(claim.job.as_str()).bind(claim.draft).bind(claim.token)
}

pub async fn load(db: &mut Db, claim: &Claim) -> Result<Option<Task>> {
    load_all(db, std::slice::from_ref(claim)).await?.pop().transpose()
}

/// Loads the tasks that are still held, of claims that were made together. A damaged one fails alone.
pub async fn load_all(db: &mut Db, claims: &[Claim]) -> Result<Vec<Result<Task>>> {
    let Some(first) = claims.first() else { return Ok(Vec::new()) };
    let select = sqlx::query(
        "SELECT drafts.*, queued_at, attempts, overtaken, in_flight, generation, input, traceparent
         FROM tasks JOIN drafts ON id = draft LEFT JOIN traces USING (draft)
         WHERE job = $1 AND draft = ANY($2) AND id = ANY($2) AND claim = $3",
    );
    let select = select.bind(first.job.as_str()).bind(column(claims, |claim| claim.draft)).bind(first.token);
    let read = |row: &PgRow| {
        let draft = Draft::from_row(row)?;
        Ok(Task {
            claim: Claim { draft: draft.id, ..first.clone() },
            draft,
            queued_at: row.try_get("queued_at")?,
            attempts: row.try_get("attempts")?,
            overtaken: row.try_get("overtaken")?,
            was_in_flight: row.try_get("in_flight")?,
            generation: row.try_get("generation")?,
            input: row.try_get("input")?,
            traceparent: row.try_get("traceparent")?,
        })
    };
    Ok(select.fetch_all(db).await?.iter().map(read).collect())
}

/// Returns the lease's new end, or `None` if the claim is lost.
pub async fn renew(db: &mut Db, claim: &Claim, lease: Duration) -> Result<Option<Time>> {
    let sql = "UPDATE tasks SET due_at = now() + make_interval(secs => $4)
               WHERE (job, draft, claim) = ($1, $2, $3) RETURNING due_at";
    let row = on_claimed(sql, claim).bind(lease.as_secs_f64()).fetch_optional(db).await?;
    Ok(row.map(|row| row.try_get("due_at")).transpose()?)
}

#[derive(PartialEq)]
pub enum ClaimState {
    Held,
    /// Another worker or an event has taken the task, and the statement changed nothing.
    Lost,
}

async fn change_claimed(db: &mut Db, change: Query) -> Result<ClaimState> {
    Ok(if change.execute(db).await?.rows_affected() == 1 { ClaimState::Held } else { ClaimState::Lost })
}

pub async fn begin_attempt(db: &mut Db, claim: &Claim) -> Result<ClaimState> {
    let sql =
        "UPDATE tasks SET attempts = attempts + 1, in_flight = true WHERE (job, draft, claim) = ($1, $2, $3)";
    change_claimed(db, on_claimed(sql, claim)).await
}

/// Begins an attempt at each delivery. Returns the draft and the token of those whose claim is still held.
pub async fn begin_deliveries(db: &mut Db, claims: &[&Claim]) -> Result<HashSet<(Uuid, Uuid)>> {
    let update = sqlx::query_as(
        "UPDATE tasks SET attempts = attempts + 1, in_flight = true FROM unnest($1, $2) AS held (id, token)
         WHERE job = 'deliver' AND draft = ANY($1) AND (draft, claim) = (id, token) RETURNING draft, claim",
    );
    let update = update.bind(column(claims, |claim| claim.draft)).bind(column(claims, |claim| claim.token));
    Ok(update.fetch_all(db).await?.into_iter().collect())
}

/// Stores what is left of work that is partly done. It ignores the claim, since that part stays done.
pub async fn set_input(db: &mut Db, claim: &Claim, input: &str) -> Result<()> {
    let update = sqlx::query("UPDATE tasks SET input = $3 WHERE (job, draft) = ($1, $2)");
    update.bind(claim.job.as_str()).bind(claim.draft).bind(input).execute(db).await?;
    Ok(())
}

/// When a task that its worker gives back is due again.
pub enum Due {
    After(Duration),
    Never,
}

pub async fn give_back(db: &mut Db, claim: &Claim, due: Due) -> Result<ClaimState> {
    let sql = "UPDATE tasks SET claim = NULL, due_at = now() + make_interval(secs => $4), in_flight = false
               WHERE (job, draft, claim) = ($1, $2, $3)";
    let delay = match due {
        Due::After(delay) => Some(delay.as_secs_f64()),
        Due::Never => None,
    };
    change_claimed(db, on_claimed(sql, claim).bind(delay)).await
}

/// Parks deliveries as in flight, until the reports of their success are applied. It ignores who holds a task
/// now, since a success that is learned late must also stop the next attempt.
pub async fn mark_delivered(db: &mut Db, drafts: &[Uuid]) -> Result<()> {
    let sql = "UPDATE tasks SET claim = NULL, due_at = NULL, in_flight = true WHERE job = 'deliver' AND draft = ANY($1)";
    sqlx::query(sql).bind(drafts).execute(db).await?;
    Ok(())
}

/// Removes the task, unless more was asked of it meanwhile.
pub async fn complete(db: &mut Db, task: &Task) -> Result<ClaimState> {
    let delete =
        on_claimed("DELETE FROM tasks WHERE (job, draft, claim, generation) = ($1, $2, $3, $4)", &task.claim);
    if delete.bind(task.generation).execute(&mut *db).await?.rows_affected() == 1 {
        return Ok(ClaimState::Held);
    }
    let sql =
        "UPDATE tasks SET claim = NULL, due_at = now(), queued_at = now(), attempts = 0, in_flight = false,
                   overtaken = overtaken + 1
               WHERE (job, draft, claim) = ($1, $2, $3)";
    change_claimed(db, on_claimed(sql, &task.claim)).await
}

pub async fn delivery_state(db: &mut Db, draft: Uuid) -> Result<TaskState> {
    let sql = "SELECT in_flight, due_at IS NULL FROM tasks WHERE job = 'deliver' AND draft = $1";
    Ok(match sqlx::query_as(sql).bind(draft).fetch_optional(db).await? {
        None => TaskState::Missing,
        Some((false, _)) => TaskState::Waiting,
        Some((true, false)) => TaskState::UnderWay,
        Some((true, true)) => TaskState::Arrived,
    })
}

/// Reads the request that was fixed at the draft's approval.
pub async fn delivery_input(db: &mut Db, draft: Uuid) -> Result<Option<String>> {
    let sql = "SELECT input FROM tasks WHERE job = 'deliver' AND draft = $1 AND input IS NOT NULL";
    Ok(sqlx::query_scalar(sql).bind(draft).fetch_optional(db).await?)
}

/// Returns those of the drafts for which a delivery attempt has begun, and is not known to have failed.
pub async fn in_flight(db: &mut Db, drafts: &[Uuid]) -> Result<Vec<Uuid>> {
    let sql = "SELECT draft FROM tasks WHERE job = 'deliver' AND draft = ANY($1) AND in_flight";
    Ok(sqlx::query_scalar(sql).bind(drafts).fetch_all(db).await?)
}

#[derive(Debug, Serialize)]
pub struct Progress {
    /// When it is next worked. `None` while it is under way, or waits for something else.
    pub due_at: Option<Time>,
    pub is_under_way: bool,
}

/// Returns `None` if the job has nothing more to do for the draft.
pub async fn progress(db: &mut Db, job: JobName, draft: Uuid) -> Result<Option<Progress>> {
    let sql = "SELECT due_at, CASE WHEN claim IS NULL THEN in_flight ELSE due_at > now() END AS is_under_way
               FROM tasks WHERE job = $1 AND draft = $2";
    let row = sqlx::query(sql).bind(job.as_str()).bind(draft).fetch_optional(db).await?;
    let Some(row) = row else { return Ok(None) };
    let is_under_way: bool = row.try_get("is_under_way")?;
    // While a worker has it, the column holds the end of the lease.
    let due_at = row.try_get::<Option<Time>, _>("due_at")?.filter(|_| !is_under_way);
    Ok(Some(Progress { due_at, is_under_way }))
}
