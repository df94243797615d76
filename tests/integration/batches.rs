//! What batching, side-by-side transactions and reused plans must not change.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::*;

#[tokio::test]
async fn a_backlog_is_projected_in_each_keys_order() {
    const KEYS: u32 = 150;
    let mut system = System::prepare("").await;
    system.serve(&["intake", "review"]).await;
    for version in 1..=12 {
        let of_key = |key: u32| proposal(&key.to_string(), version, &format!("text {version}"));
        let keys: Vec<u32> = (0..KEYS).map(|key| key * [7, 11, 13][version as usize % 3] % KEYS).collect();
        // The first batches are cut in halves. Messages of several keys then keep one whole.
        for keys in keys.chunks(if version == 10 { 3 } else { 1 }) {
            system.publish("crm", Value::from_iter(keys.iter().copied().map(of_key)).to_string()).await;
        }
    }
    system.serve(&["projector"]).await;
    system.settle().await;
    assert_eq!(system.count("drafts WHERE revision = 12 AND body = 'text 12'").await, i64::from(KEYS));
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
    tokio::time::sleep(Duration::from_millis(500)).await;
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

/// Passes a connection on to Postgres, and notes if it drops its plans without having paused. The
/// gap that is seen here is never shorter than the time that it lay idle in the pool.
async fn watch_plans(
    client: TcpStream,
    postgres_port: u16,
    has_dropped: Arc<AtomicBool>,
) -> std::io::Result<()> {
    const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
    let server = TcpStream::connect(("127.0.0.1", postgres_port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.into_split(), server.into_split());
    tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
    let (mut buffer, mut last_used) = ([0; 8192], Instant::now());
    while let length @ 1.. = from_client.read(&mut buffer).await? {
        if String::from_utf8_lossy(&buffer[..length]).contains("DISCARD PLANS")
            && last_used.elapsed() < SHORTEST_PAUSE
        {
            has_dropped.store(true, Ordering::Relaxed);
        }
        last_used = Instant::now();
        to_server.write_all(&buffer[..length]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_connection_that_never_pauses_still_drops_its_plans() {
    let mut system = System::prepare("").await;
    let (listener, has_dropped) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicBool::default()));
    let mut url: url::Url = system.database_url.parse().unwrap();
    let (postgres_port, noted) = (url.port().unwrap(), has_dropped.clone());
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    system.database_url = url.into();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(watch_plans(client, postgres_port, noted.clone()));
        }
    });
    system.serve(&["review"]).await;
    until("a busy connection drops its plans", async || {
        for _ in 0..50 {
            system.drafts("").await;
        }
        has_dropped.load(Ordering::Relaxed)
    })
    .await;
}
