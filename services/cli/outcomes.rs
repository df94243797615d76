use clap::Args;

use super::{
    answers::Verbatim,
    client::Connection,
    output::{print_page, shorten, timestamp},
};
use crate::{
    contract::{Open, OutcomeQuery, OutcomeRecord},
    domain::Outcome,
};

#[derive(Args)]
pub struct Arguments {
    #[arg(long)]
    source: Option<String>,
    #[arg(long)]
    entity: Option<String>,
    /// Such as invalid, ignored, stale or skipped
    #[arg(long)]
    outcome: Option<Outcome>,
    /// Up to 500 [default: 50]
    #[arg(long)]
    limit: Option<i64>,
    /// Continue after an earlier page
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { source, entity, outcome, limit, cursor, connection } = arguments;
    let page = connection
        .as_user()?
        .get("/v1/outcomes", &OutcomeQuery { source, entity, outcome, limit, cursor })
        .await?;
    let header = ["RECEIVED", "SOURCE", "KIND", "ENTITY", "VERSION", "OUTCOME", "WHY"];
    print_page(&page, connection.json, "No outcomes.", &header, row);
    Ok(())
}

fn row(record: &Verbatim<OutcomeRecord<Open<Outcome>>>) -> Vec<String> {
    let short = |text: &Option<String>| shorten(text.as_deref().unwrap_or("-"), 30);
    vec![
        timestamp(record.received_at),
        shorten(&record.source, 30),
        short(&record.kind),
        short(&record.entity),
        short(&record.version),
        record.outcome.to_string(),
        record.reason.clone().or(record.draft.map(|id| format!("draft {id}"))).unwrap_or_default(),
    ]
}
