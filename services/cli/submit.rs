//! Hands in a file's rows in order, and reports the outcome of each, in constant memory.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{bail, ensure};
use clap::Args;
use indicatif::ProgressBar;
use reqwest::Method;
use serde::Serialize;
use tokio::sync::mpsc;

use super::{
    client::{Client, Connection, Refused},
    output::{count, print, print_json, progress},
    rows::{self, Row, Rows},
};
use crate::common::{
    config::Name,
    domain::Outcome,
    visible::reveal_line,
    wire::{ItemOutcome, Items, Receipt, Ticket},
};

const BATCH_ROWS: usize = 500;
/// Fits the broker's smallest default limit.
const BATCH_BYTES: usize = 512 * 1024;
const BATCHES_AHEAD: usize = 8;
/// A file up to this long has every row's outcome printed.
const ROWS_LISTED: usize = 20;
const INVALID_ROWS_IN_JSON: usize = 1000;

#[derive(Args)]
pub struct Arguments {
    #[arg(long, value_parser = |name: &str| Name::try_from(name.to_owned()))]
    source: Name,
    /// JSON or JSON Lines; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

/// Each row's line, with its ticket or the reason why it could not be handed in.
type Batch = Vec<(u64, Result<Ticket, String>)>;

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let client = arguments.connection.as_source(&arguments.source.0)?;
    let rows = rows::open(&arguments.file)?;
    let path = format!("/v1/intake/{}/rows", arguments.source.0);
    let (sender, batches) = mpsc::channel(BATCHES_AHEAD);
    let mut report = Report::new();
    let (handed_in, collected) =
        tokio::join!(hand_in(&client, &path, rows, sender), collect(&client, batches, &mut report));
    if report.rows > 0 || handed_in.is_ok() {
        report.print(arguments.connection.json);
    }
    collected.and(handed_in)?;
    let invalid = report.outcomes.get(&Outcome::Invalid).copied().unwrap_or(0);
    ensure!(invalid == 0, "{} did not go in; all others did", count(invalid, "invalid item"));
    Ok(())
}

async fn hand_in(
    client: &Client,
    path: &str,
    mut rows: Rows,
    batches: mpsc::Sender<Batch>,
) -> anyhow::Result<()> {
    let (mut waiting, mut bytes) = (Vec::new(), 0);
    loop {
        let next = rows.recv().await.transpose();
        let size = match &next {
            Ok(Some(row)) => Some(row.json.as_ref().map_or(0, String::len)),
            _ => None,
        };
        let is_full = size.is_none_or(|size| waiting.len() == BATCH_ROWS || bytes + size > BATCH_BYTES);
        if is_full && !waiting.is_empty() {
            batches.send(post(client, path, std::mem::take(&mut waiting)).await?).await?;
            bytes = 0;
        }
        let Some(row) = next? else { return Ok(()) };
        bytes += size.unwrap_or(0);
        waiting.push(row);
    }
}

async fn post(client: &Client, path: &str, rows: Vec<Row>) -> anyhow::Result<Batch> {
    let readable: Vec<&str> = rows.iter().filter_map(|row| row.json.as_deref().ok()).collect();
    let request = client.request(Method::POST, path).body(format!("[{}]", readable.join(",")));
    let (tickets, refusal) = match client.fetch::<Items<Ticket>>(request).await {
        Ok(tickets) => (tickets.items, String::new()),
        // A large row travels alone, so it alone is refused.
        Err(error)
            if readable.len() == 1
                && error.downcast_ref().is_some_and(|Refused(problem)| problem.status == 413) =>
        {
            (Vec::new(), error.to_string())
        }
        Err(error) => return Err(error),
    };
    let mut tickets = tickets.into_iter();
    Ok(rows
        .into_iter()
        .map(|row| (row.line, row.json.and_then(|_| tickets.next().ok_or_else(|| refusal.clone()))))
        .collect())
}

async fn collect(
    client: &Client,
    mut batches: mpsc::Receiver<Batch>,
    report: &mut Report,
) -> anyhow::Result<()> {
    while let Some(batch) = batches.recv().await {
        let tickets: Vec<Ticket> = batch.iter().filter_map(|(_, ticket)| ticket.clone().ok()).collect();
        let mut receipts = redeem(client, tickets).await?.into_iter();
        for (line, ticket) in batch {
            let items = match ticket {
                Ok(_) => receipts.next().map(|receipt| receipt.items).unwrap_or_default(),
                Err(reason) => vec![ItemOutcome {
                    outcome: Outcome::Invalid,
                    reason: Some(reason),
                    draft: None,
                    revision: None,
                    needs_body: false,
                }],
            };
            report.add(line, items);
        }
    }
    Ok(())
}

async fn redeem(client: &Client, tickets: Vec<Ticket>) -> anyhow::Result<Vec<Receipt>> {
    let tickets = Items { items: tickets };
    for _ in 0..10 {
        let answers: Items<Option<Receipt>> = client.post("/v1/tickets?wait=30s", &tickets).await?;
        if let Some(receipts) = answers.items.into_iter().collect() {
            return Ok(receipts);
        }
        eprintln!("The rows are stored; still waiting for a projector.");
    }
    bail!(
        "no outcomes after five minutes; the rows handed in so far are stored, and running this again is safe"
    )
}

#[derive(Serialize)]
struct Report {
    rows: u64,
    outcomes: BTreeMap<Outcome, u64>,
    invalid: Vec<InvalidRow>,
    #[serde(skip)]
    listing: Vec<String>,
    #[serde(skip)]
    progress: ProgressBar,
}

#[derive(Serialize)]
struct InvalidRow {
    line: u64,
    reason: String,
}

impl Report {
    fn new() -> Self {
        Self {
            rows: 0,
            outcomes: BTreeMap::new(),
            invalid: Vec::new(),
            listing: Vec::new(),
            progress: progress("rows"),
        }
    }

    fn add(&mut self, line: u64, items: Vec<ItemOutcome>) {
        self.rows += 1;
        self.progress.inc(1);
        for item in items {
            *self.outcomes.entry(item.outcome).or_default() += 1;
            let reason = item.reason.unwrap_or_default();
            if item.outcome == Outcome::Invalid {
                self.progress.suspend(|| eprintln!("line {line}: invalid: {}", reveal_line(&reason)));
                if self.invalid.len() < INVALID_ROWS_IN_JSON {
                    self.invalid.push(InvalidRow { line, reason });
                }
            } else if self.listing.len() <= ROWS_LISTED {
                let draft = item
                    .draft
                    .zip(item.revision)
                    .map(|(id, revision)| format!("draft {id}, revision {revision}"));
                let details: Vec<String> = draft
                    .into_iter()
                    .chain(Some(reveal_line(&reason)).filter(|reason| !reason.is_empty()))
                    .collect();
                self.listing.push(
                    format!("line {line}: {:9}  {}", item.outcome, details.join(": ")).trim_end().to_owned(),
                );
            }
        }
    }

    fn print(&self, as_json: bool) {
        self.progress.finish_and_clear();
        if as_json {
            return print_json(self);
        }
        if self.listing.len() <= ROWS_LISTED {
            self.listing.iter().for_each(print);
        }
        let counts: Vec<String> =
            self.outcomes.iter().rev().map(|(outcome, number)| format!("{number} {outcome}")).collect();
        print(format!(
            "{}{}{}",
            count(self.rows, "row"),
            if counts.is_empty() { "" } else { ": " },
            counts.join(", ")
        ));
    }
}
