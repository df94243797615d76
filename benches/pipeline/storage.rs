//! The bytes that are kept for a draft that is created, approved and sent.

use std::{cell::RefCell, collections::BTreeMap};

use anyhow::ensure;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    http,
    report::Report,
    rig::{Rig, until},
    workload,
};

/// Drafts pass in rounds with a vacuum after each, so that freed space is used again, as it is over weeks.
const ROUNDS: u64 = 20;
const DRAFTS_IN_ROUND: u64 = 500;
const DRAFTS: u64 = ROUNDS * DRAFTS_IN_ROUND;
/// Smaller tables count only in the total.
const LEAST_BYTES_SHOWN: f64 = 20.0;

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    let rig = Rig::start().await?;
    let (before, wal_before) = (table_bytes(&rig).await?, wal_bytes(&rig).await?);
    for round in 0..ROUNDS {
        pass_drafts(&rig, round * DRAFTS_IN_ROUND..(round + 1) * DRAFTS_IN_ROUND).await?;
        sqlx::raw_sql("VACUUM").execute(&rig.database.pool).await?;
    }
    ensure!(rig.database.number("count(*) FROM events").await? == 3 * DRAFTS, "a draft has other events");

    let mut total = 0.0;
    for (table, after) in table_bytes(&rig).await? {
        let bytes = (after - before[&table]) as f64 / DRAFTS as f64;
        if bytes >= LEAST_BYTES_SHOWN {
            report.add(format!("storage: {table}"), bytes, "bytes/draft");
        }
        total += bytes;
    }
    report.add("storage: all tables", total, "bytes/draft");
    report.add("storage: WAL", (wal_bytes(&rig).await? - wal_before) as f64 / DRAFTS as f64, "bytes/draft");
    for stream in ["INTAKE", "COMMANDS", "EVENTS", "SENDS"] {
        let bytes = rig.stream(stream).await?.bytes;
        report.add(format!("storage: {stream}"), bytes as f64 / DRAFTS as f64, "bytes/draft");
    }
    Ok(())
}

async fn pass_drafts(rig: &Rig, keys: std::ops::Range<u64>) -> anyhow::Result<()> {
    let (total, keys) = (keys.end, RefCell::new(keys));
    http::call_all(rig.address, async || keys.borrow_mut().next().map(workload::ordinary_webhook)).await?;
    rig.until_drained().await?;
    let drafts = rig.pending_drafts(DRAFTS_IN_ROUND).await?;
    command_all(rig, "approve", &drafts, json!({"revision": 1})).await?;
    until(async || Ok(rig.stream("SENDS").await?.messages == total)).await?;
    command_all(rig, "sent", &drafts, json!({})).await?;
    until(async || Ok(rig.database.number("count(*) FROM drafts WHERE status = 'sent'").await? == total))
        .await?;
    rig.until_drained().await
}

async fn command_all(rig: &Rig, verb: &str, drafts: &[(Uuid, i32)], fields: Value) -> anyhow::Result<()> {
    let give = async |(draft, _): (Uuid, i32)| {
        let mut command = fields.clone();
        (command["id"], command["draft"], command["by"]) =
            (json!(Uuid::now_v7()), json!(draft), json!("reviewer"));
        rig.jetstream
            .publish(format!("draftgate.commands.{verb}.reply"), command.to_string().into())
            .await?
            .await?;
        Ok(())
    };
    stream::iter(drafts.iter().copied()).map(Ok).try_for_each_concurrent(http::CONNECTIONS, give).await
}

/// With their indexes and free space.
async fn table_bytes(rig: &Rig) -> anyhow::Result<BTreeMap<String, i64>> {
    let select =
        sqlx::query_as("SELECT relname::text, pg_total_relation_size(relid) FROM pg_stat_user_tables");
    Ok(select.fetch_all(&rig.database.pool).await?.into_iter().collect())
}

async fn wal_bytes(rig: &Rig) -> anyhow::Result<u64> {
    rig.database.number("pg_current_wal_lsn() - '0/0'").await
}
