//! What batching, side-by-side transactions and reused plans must not change.

use crate::support::*;

#[tokio::test]
async fn a_backlog_is_projected_in_each_keys_order() {
    const KEYS: u32 = 150;
    let mut system = System::prepare("").await;
    system.serve(&["intake", "review"]).await;
    for version in 1..=6 {
        let of_key = |key: u32| proposal(&key.to_string(), version, &format!("text {version}"));
        let keys: Vec<u32> = (0..KEYS).map(|key| key * [7, 11, 13][version as usize % 3] % KEYS).collect();
        // Messages of several keys tie the batches of a round together.
        for keys in keys.chunks(if version % 3 == 0 { 3 } else { 1 }) {
            system.publish("crm", Value::from_iter(keys.iter().copied().map(of_key)).to_string()).await;
        }
    }
    system.serve(&["projector"]).await;
    system.settle().await;
    assert_eq!(system.count("drafts WHERE revision = 6 AND body = 'text 6'").await, i64::from(KEYS));
}

#[tokio::test]
async fn plans_made_for_empty_tables_are_dropped_once_they_have_grown() {
    const GROWTH: i64 = 20_000;
    let system = System::start("").await;
    system.sql("ALTER TABLE seen_events SET (autovacuum_enabled = off); ANALYZE").await;
    for entity in 0..20 {
        system.create(proposal(&format!("early {entity}"), 1, "x")).await;
    }
    system
        .sql(&format!(
            "INSERT INTO seen_events SELECT sha256(int4send(n)), now() FROM generate_series(1, {GROWTH}) n"
        ))
        .await;
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    for entity in 0..20 {
        system.create(proposal(&format!("late {entity}"), 1, "x")).await;
    }
    let table = "pg_stat_user_tables WHERE relname = 'seen_events'";
    until("Postgres has counted it all", async || {
        system.count(&format!("{table} AND n_tup_ins = {GROWTH} + 40")).await == 1
    })
    .await;
    assert_eq!(
        system.count(&format!("{table} AND seq_tup_read >= {GROWTH}")).await,
        0,
        "the table was scanned"
    );
}
