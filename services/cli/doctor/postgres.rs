use super::Diagnosis;
use crate::{
    cli::settings::Servers,
    store::{Store, postgres_info},
};

/// Past this, more buffers are a matter of measuring.
const SHIPPED_SHARED_BUFFERS_BYTES: i64 = 2 << 30;

/// Checks Postgres, and returns the store if the services could use it.
pub(super) async fn check(report: &mut Diagnosis, servers: &Servers) -> Option<Store> {
    let fix = "check DATABASE_URL, and that the server is up and lets this host in";
    let store = report.require(servers.store().await, fix)?;
    let facts = report.require(async { postgres_info::read(&mut *store.db().await?).await }.await, fix)?;
    match facts.major {
        15.. => report.ok(format!("Postgres {} answers", facts.major)),
        major => report.problem(format!("Postgres {major} is too old"), "upgrade to 15 or later"),
    }
    if facts.is_read_only {
        report.problem("the database is read-only", "point DATABASE_URL at the primary");
    }
    if facts.encoding != "UTF8" {
        report.problem(
            format!("the database's encoding is {}", facts.encoding),
            "create it with ENCODING 'UTF8'",
        );
    }
    for setting in facts.durability_off {
        report.warn(format!("Postgres has {setting} off, so a crash can lose decisions"), "turn it on");
    }
    if facts.shared_buffers_bytes < facts.busy_bytes.min(SHIPPED_SHARED_BUFFERS_BYTES) {
        let [buffers, busy] = [facts.shared_buffers_bytes, facts.busy_bytes].map(|bytes| bytes >> 20);
        report.warn(
            format!("drafts and keys take {busy} MB, and Postgres's shared_buffers hold {buffers} MB, which slows intake"),
            "raise shared_buffers and max_wal_size, as deploy/helm/files/postgres.conf does",
        );
    }
    let skew = (chrono::Utc::now() - facts.now).num_seconds().abs();
    if skew > 5 {
        report.warn(
            format!("this clock and the database's differ by {skew} seconds"),
            "keep both in time with NTP",
        );
    }
    if !facts.forbidden_tables.is_empty() {
        let what = format!("the user may not read and write {}", facts.forbidden_tables.join(", "));
        report.problem(what, "GRANT SELECT, INSERT, UPDATE, DELETE on them");
        return None;
    }
    report.require(store.require_migrated().await, "run that as a user who may create tables")?;
    report.ok("the database is migrated, and its tables are open to this user");
    Some(store)
}
