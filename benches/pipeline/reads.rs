//! How long people wait for pages and lists as the same traffic is kept for longer.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::{
    http::{Connection, request},
    report::{Report, percentile},
    rig::Rig,
    scale::{BODY_BYTES, report_at_size},
    workload::{self, ADMIN_TOKEN},
};

const PAGES: [(&str, &str); 17] = [
    ("list page", "/v1/drafts?status=pending"),
    ("list by expiry", "/v1/drafts?sort=expiry"),
    ("list of a rare kind", "/v1/drafts?kind=rare"),
    ("list of a rare source", "/v1/drafts?source=rare"),
    ("search for a common word", "/v1/drafts?search=customer"),
    ("search with no match", NO_MATCH),
    ("inbox", "/"),
    ("inbox, a rare source", "/?source=rare"),
    ("inbox, a search with no match", "/?search=xyzzy"),
    ("history", "/history"),
    ("history of a rare source", "/history?source=rare"),
    ("history of a rare reviewer", "/history?by=rare"),
    ("admin page", "/admin"),
    ("its reports", "/inbox/admin/reports"),
    ("stats of a week", "/v1/stats?since=7d"),
    ("status", "/v1/status"),
    ("end of an id", "/v1/ids?part=abcd12"),
];
const NO_MATCH: &str = "/v1/drafts?search=xyzzy";
const LEAST_SAMPLES: usize = 5;
const SAMPLING_TIME: Duration = Duration::from_millis(500);

/// Rows are written straight into `drafts`, since deciding a million would take many minutes. A draft arrives every
/// 26 seconds, or 100,000 in 30 days. Of ten, two stay pending, one expires, one is rejected and six are sent. Whatever
/// is rare is found only among the oldest.
const FILL: &str = "
    INSERT INTO drafts (id, key, revision, ties, created_at, updated_at, expires_at, sweep_at, lapsed_at, decided_at, decided_by,
        edited, written, status, source, scope, entity, kind, version, proposed_all, proposed_words, body, context)
    SELECT (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || left(md5(n::text), 20))::uuid, hash, 1, 0,
        at, at, expiry, expiry, CASE WHEN n % 10 = 2 THEN at END,
        CASE WHEN n % 10 > 2 THEN at END, CASE WHEN n % 10 <= 2 THEN NULL WHEN n < 20 THEN 'rare' ELSE 'reviewer' END, false, false,
        CASE n % 10 WHEN 0 THEN 'pending' WHEN 1 THEN 'pending' WHEN 2 THEN 'expired' WHEN 3 THEN 'rejected' ELSE 'sent' END,
        CASE WHEN n < 20 THEN 'rare' ELSE 'bench' END, '', 'customer-' || n, CASE WHEN n BETWEEN 20 AND 39 THEN 'rare' ELSE 'reply' END,
        '1', hash, hash, bodies.body, '{}'
    FROM generate_series(1, $1) n, sha256(int8send(n)) hash,
        LATERAL (SELECT now() - ($1 - n) * interval '26 seconds' AS at) created,
        LATERAL (SELECT at + CASE WHEN n % 10 = 2 THEN interval '0' ELSE interval '50 years' END AS expiry) expiring,
        LATERAL (SELECT $2[1 + n % cardinality($2)] AS body) bodies";

pub async fn measure(report: &mut Report, sizes: &[u64]) -> anyhow::Result<()> {
    for &held in sizes {
        let rig = Rig::start().await?;
        let bodies = Vec::from_iter((0..101).map(|index| workload::body(index, BODY_BYTES)));
        sqlx::query(FILL).bind(held as i64).bind(bodies).execute(&rig.database.pool).await?;
        for statement in ["VACUUM ANALYZE", "CHECKPOINT"] {
            sqlx::raw_sql(statement).execute(&rig.database.pool).await?;
        }
        let mut connection = Connection::open(rig.address).await?;
        let headers = sign_in(&mut connection).await?;
        for (name, path) in PAGES {
            let time = median_milliseconds(&mut connection, path, &headers).await?;
            report_at_size(report, sizes, held, (name.into(), time, "ms"));
        }
        let time = search_to_the_end(&mut connection, &headers).await?;
        report_at_size(report, sizes, held, ("search through every draft".into(), time, "ms"));
    }
    Ok(())
}

/// Gives headers that serve for both the API and the pages.
async fn sign_in(connection: &mut Connection) -> anyhow::Result<String> {
    let form = "Content-Type: application/x-www-form-urlencoded\r\nSec-Fetch-Site: same-origin";
    let head = connection.call(&request("POST /sign-in", form, &format!("token={ADMIN_TOKEN}"))).await?;
    let cookie = head.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
    Ok(format!(
        "Authorization: Bearer {ADMIN_TOKEN}\r\nCookie: {}",
        cookie.context("signing in set no cookie")?
    ))
}

async fn median_milliseconds(connection: &mut Connection, path: &str, headers: &str) -> anyhow::Result<f64> {
    let (mut times, first_started) = (Vec::new(), Instant::now());
    while times.len() < LEAST_SAMPLES || first_started.elapsed() < SAMPLING_TIME {
        let started = Instant::now();
        let head =
            connection.call(&request(&format!("GET {path}"), headers, "")).await.context(path.to_owned())?;
        times.push(started.elapsed().as_secs_f64() * 1000.0);
        ensure!(head.starts_with("HTTP/1.1 200"), "{path} redirects");
    }
    Ok(percentile(&times, 0.5))
}

async fn search_to_the_end(connection: &mut Connection, headers: &str) -> anyhow::Result<f64> {
    let (mut path, started) = (NO_MATCH.to_owned(), Instant::now());
    loop {
        let page: Value =
            serde_json::from_str(&connection.body(&request(&format!("GET {path}"), headers, "")).await?)?;
        match page["next_cursor"].as_str() {
            Some(cursor) => path = format!("{NO_MATCH}&cursor={cursor}"),
            None => return Ok(started.elapsed().as_secs_f64() * 1000.0),
        }
    }
}
