use super::{Db, Result};
use crate::domain::Time;

/// What `doctor` wants to know of the server.
pub struct Facts {
    pub major: i32,
    pub is_read_only: bool,
    pub encoding: String,
    pub now: Time,
    /// The settings that durability needs, and that are off.
    pub durability_off: Vec<String>,
    pub forbidden_tables: Vec<String>,
}

pub async fn read(db: &mut Db) -> Result<Facts> {
    let facts = sqlx::query_as(
        "SELECT current_setting('server_version_num')::int / 10000, current_setting('transaction_read_only')::bool,
             current_setting('server_encoding'), clock_timestamp(),
             ARRAY(SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'),
             ARRAY(SELECT DISTINCT relname::text FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS needed
                   WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace AND relname <> '_sqlx_migrations'
                     AND NOT has_table_privilege(oid, needed))",
    );
    let (major, is_read_only, encoding, now, durability_off, forbidden_tables) = facts.fetch_one(db).await?;
    Ok(Facts { major, is_read_only, encoding, now, durability_off, forbidden_tables })
}
