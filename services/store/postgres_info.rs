use sqlx::FromRow;

use super::{Db, Result};
use crate::domain::Time;

/// What `doctor` wants to know of the server.
#[derive(FromRow)]
pub struct PostgresInfo {
    pub major: i32,
    pub is_read_only: bool,
    pub encoding: String,
    pub now: Time,
    /// The settings that durability needs, and that are off.
    pub durability_off: Vec<String>,
    pub forbidden_tables: Vec<String>,
    pub shared_buffers_bytes: i64,
    /// Of the tables that intake touches all over, with their indexes.
    pub busy_bytes: i64,
}

pub async fn read(db: &mut Db) -> Result<PostgresInfo> {
    let info = sqlx::query_as(
        "SELECT current_setting('server_version_num')::int / 10000 AS major,
             current_setting('transaction_read_only')::bool AS is_read_only,
             current_setting('server_encoding') AS encoding, clock_timestamp() AS now,
             ARRAY(SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off') AS durability_off,
             ARRAY(SELECT DISTINCT relname::text FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS needed
                   WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND relname <> '_sqlx_migrations'
                     AND NOT has_table_privilege(oid, needed)) AS forbidden_tables,
             pg_size_bytes(current_setting('shared_buffers')) AS shared_buffers_bytes,
             coalesce(pg_total_relation_size(to_regclass('drafts')) + pg_total_relation_size(to_regclass('keys')), 0) AS busy_bytes",
    );
    Ok(info.fetch_one(db).await?)
}
