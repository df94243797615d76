//! All SQL, one file per table. Batches are passed as one array per column, so the number of
//! statements does not grow with the batch. Large inserts unnest their arrays in the select list,
//! because in FROM each would first be copied.
//!
//! To walk one status in the order of ids, write `status = ANY(ARRAY[…]) ORDER BY status, id`. With a
//! plain `=` the planner may walk the primary key instead, past every draft of another status.

pub mod accounts;
pub mod approver_lease;
pub mod blocks;
pub mod cards;
pub mod claims;
pub mod command_results;
pub mod copies;
pub mod decisions;
pub mod drafts;
pub mod erasure;
mod error;
pub mod event_outbox;
pub mod events;
pub mod failover;
pub mod files;
pub mod gateways;
pub mod held_sends;
pub mod history;
pub mod ids;
mod insert;
pub mod invalid_messages;
pub mod kept_messages;
pub mod keys;
pub mod listing;
pub mod message_outbox;
mod migrate;
pub mod model_usage;
pub mod notices;
pub mod origins;
pub mod outcomes;
pub mod overview;
pub mod pause_copy;
pub mod pauses;
mod pooler;
pub mod postgres_info;
pub mod receipts;
pub mod recovery_notes;
pub mod restored_spending;
pub mod restoring;
pub mod scheduled_sends;
mod scratch;
mod search;
pub mod seen_events;
pub mod send_order;
pub mod sessions;
pub mod snapshots;
pub mod spending;
pub mod spent_sends;
pub mod stream_positions;
pub mod stuck_messages;
pub mod tasks;
pub mod traces;
mod types;
mod visibility;
pub mod voucher_key;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::Context as _;
pub use error::StoreError;
use futures_util::future::BoxFuture;
pub use migrate::require_known_format;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, PgPool, Postgres, Row,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::domain::Time;

pub type Db = PgConnection;
pub type Transaction = sqlx::Transaction<'static, Postgres>;
pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// How long the writer of an outbox row, or whoever claims it, has before another may.
const OUTBOX_LEASE_SECONDS: f64 = 5.0;
/// The `application_name` of pooled connections.
const POOL_NAME: &str = "draftgate";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection that answered this recently is used without asking again.
const TRUSTED_IDLE_TIME: Duration = Duration::from_millis(100);

/// Planning a batch of up to this many rows costs more than running it, so it reuses earlier plans.
const SMALL_BATCH_ROWS: usize = 100;
/// A busy connection forgets its plans once in about this many uses, and an idle one at its next.
const USES_OF_A_PLAN: u32 = 200;

/// A plan made while a table was empty would scan it once it is large, so none is kept for long.
/// The timeout frees the locks of a process that froze inside a transaction.
const SESSION_SETTINGS: &str = "SET plan_cache_mode = force_custom_plan; SET random_page_cost = 1.1; \
    SET jit = off; SET idle_in_transaction_session_timeout = '10s'";

/// Bounds work on a connection whose peer may have vanished without closing it.
pub async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(Duration::from_secs(30), work).await.map_err(|_| StoreError::TimedOut)?
}

/// The same for a quick read that others wait behind.
pub async fn promptly<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(Duration::from_secs(5), work).await.map_err(|_| StoreError::TimedOut)?
}

/// Decides whether a connection may be used. `connections` rises with each new one.
pub trait Admission: Send + Sync {
    fn admit<'a>(&'a self, db: &'a mut Db, connections: u64) -> BoxFuture<'a, Result<()>>;
}

#[derive(Clone)]
pub struct Store {
    pool: PgPool,
    connections: Arc<AtomicU64>,
    /// The number of connections when a writer was last admitted.
    admitted_at: Arc<AtomicU64>,
    admission: Option<Arc<dyn Admission>>,
    scratch_schema: Option<String>,
}

impl Store {
    /// Connects only when first used.
    pub fn new(url: &str) -> anyhow::Result<Self> {
        Self::with_schema(url, None)
    }

    fn with_schema(url: &str, scratch_schema: Option<String>) -> anyhow::Result<Self> {
        let options: PgConnectOptions = url
            .parse()
            .context("DATABASE_URL is not a URL such as postgres://user:password@host/database")?;
        // PgBouncer refuses this parameter. Its default prints floats exactly too.
        let options = options.extra_float_digits(None);
        let settings = own_settings(scratch_schema.as_deref()) + SESSION_SETTINGS;
        let connections = Arc::new(AtomicU64::new(0));
        let counter = connections.clone();
        let pool = PgPoolOptions::new()
            .max_connections(12)
            .acquire_timeout(CONNECT_TIMEOUT)
            .after_connect(move |db, _| {
                counter.fetch_add(1, Ordering::SeqCst);
                let settings = AssertSqlSafe(settings.clone());
                Box::pin(async move { db.execute(settings).await.map(drop) })
            })
            .test_before_acquire(false)
            .before_acquire(|db, meta| Box::pin(freshen(db, meta.idle_for)))
            // The pool's own ping has no timeout, so each silent connection would cost it a place for good.
            // One to a read-only server is closed, so that the next can reach the new primary.
            .after_release(|db, _| {
                // Each connection would otherwise keep the room that its largest batch took.
                db.shrink_buffers();
                Box::pin(answered(is_writable(db)))
            })
            .connect_lazy_with(options.application_name(POOL_NAME).disable_statement_logging());
        Ok(Self { pool, connections, admitted_at: Arc::default(), admission: None, scratch_schema })
    }

    /// The same pool, for those who must pass `admission` at each use.
    pub fn admitting(&self, admission: Arc<dyn Admission>) -> Self {
        Self { admission: Some(admission), ..self.clone() }
    }

    async fn admitted<C: std::ops::DerefMut<Target = Db>>(&self, mut db: C) -> Result<C> {
        let Some(admission) = &self.admission else { return Ok(db) };
        let connections = self.connections.load(Ordering::SeqCst);
        if self.admitted_at.load(Ordering::SeqCst) < connections {
            // A connection to an old primary must not pass in place of one to the new primary.
            require_writable(&mut db).await?;
            failover::require_no_promotion(&mut db).await?;
        }
        admission.admit(&mut db, connections).await?;
        self.admitted_at.fetch_max(connections, Ordering::SeqCst);
        Ok(db)
    }

    /// A connection outside the pool, whose failure says why and where.
    pub async fn connect_directly(&self) -> anyhow::Result<Db> {
        self.reach(async {
            let mut db = self.open().await?;
            db.execute(AssertSqlSafe(own_settings(self.scratch_schema.as_deref()))).await?;
            Ok(db)
        })
        .await
    }

    async fn open(&self) -> sqlx::Result<Db> {
        let options = (*self.pool.connect_options()).clone().application_name("draftgate command");
        PgConnection::connect_with(&options).await
    }

    async fn reach<T>(&self, connect: impl Future<Output = sqlx::Result<T>>) -> anyhow::Result<T> {
        let options = self.pool.connect_options();
        let failure = match tokio::time::timeout(CONNECT_TIMEOUT, connect).await {
            Ok(Ok(reached)) => return Ok(reached),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        anyhow::bail!(
            "cannot reach Postgres at {}:{} (DATABASE_URL): {failure}",
            options.get_host(),
            options.get_port()
        )
    }

    pub async fn db(&self) -> Result<PoolConnection<Postgres>> {
        self.admitted(self.pool.acquire().await?).await
    }

    pub async fn begin(&self) -> Result<Transaction> {
        // Whatever the server's default: each statement must see what was committed before its locks.
        self.admitted(self.pool.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?).await
    }

    /// As [`Self::begin`], for statements that each take about `rows` rows.
    pub async fn begin_batch(&self, rows: usize) -> Result<Transaction> {
        if rows > SMALL_BATCH_ROWS {
            return self.begin().await;
        }
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL plan_cache_mode = force_generic_plan";
        self.admitted(self.pool.begin_with(begin).await?).await
    }

    /// Reads one moment of the database without blocking a writer.
    pub async fn begin_snapshot(&self) -> Result<Transaction> {
        Ok(self.pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?)
    }
}

/// What every session needs. These are statements, since a pooler may drop a connection's parameters in silence.
fn own_settings(scratch_schema: Option<&str>) -> String {
    let search_path = scratch_schema.map(|schema| format!("SET search_path = {schema}; "));
    format!("SET draftgate.format = {}; {}", migrate::FORMAT, search_path.unwrap_or_default())
}

/// Forgetting the plans also shows that the connection is alive.
async fn freshen(db: &mut Db, idle_for: Duration) -> sqlx::Result<bool> {
    if idle_for < TRUSTED_IDLE_TIME && !rand::random_ratio(1, USES_OF_A_PLAN) {
        return Ok(true);
    }
    answered(db.execute("DISCARD PLANS")).await.map(|_| true)
}

async fn answered<T>(call: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(PING_TIMEOUT, call).await.map_err(|_| sqlx::Error::PoolTimedOut)?
}

async fn is_writable(db: &mut Db) -> sqlx::Result<bool> {
    Ok(db.fetch_one("SHOW transaction_read_only").await?.try_get::<&str, _>(0)? == "off")
}

pub async fn require_writable(db: &mut Db) -> Result<()> {
    is_writable(db).await?.then_some(()).ok_or(StoreError::ReadOnly)
}

/// The one clock that all replicas share.
pub async fn now(db: &mut Db) -> Result<Time> {
    Ok(sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(db).await?)
}

fn column<'a, Item, Value>(rows: &'a [Item], value: impl Fn(&'a Item) -> Value) -> Vec<Value> {
    rows.iter().map(value).collect()
}
