use clap::Args;

use super::{
    answers::Verbatim,
    client::Connection,
    output::{print, print_page, quoted, shorten, timestamp},
    page_flags::PageFlags,
};
use crate::{
    contract::{Open, OutcomeQuery, OutcomeRecord, Page},
    domain::Outcome,
    support::visible::reveal_line,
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
    /// Words in the message's payload; each match is shown with it
    #[arg(long)]
    search: Option<String>,
    /// Show each outcome with its message's payload
    #[arg(long)]
    payloads: bool,
    #[command(flatten)]
    page: PageFlags<String>,
    #[command(flatten)]
    connection: Connection,
}

type Record = Verbatim<OutcomeRecord<Open<Outcome>>>;

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments {
        source,
        entity,
        outcome,
        search,
        payloads,
        page: PageFlags { limit, cursor },
        connection,
    } = arguments;
    let (client, has_payloads) = (connection.as_user()?, payloads || search.is_some());
    let payloads = payloads.then_some(true);
    let mut query = OutcomeQuery { source, entity, outcome, search, payloads, limit, cursor };
    let mut page: Page<Record> = client.get("/v1/outcomes", &query).await?;
    // A search reads only so much in one request.
    while page.items.is_empty() && page.next_cursor.is_some() {
        query.cursor = page.next_cursor;
        page = client.get("/v1/outcomes", &query).await?;
    }
    if has_payloads && !connection.json && !page.items.is_empty() {
        page.items.iter().for_each(print_with_payload);
        page.next_cursor.iter().for_each(|cursor| print(format!("More may follow: add --cursor {cursor}")));
    } else {
        let header = ["RECEIVED", "SOURCE", "LINE", "KIND", "ENTITY", "VERSION", "OUTCOME", "WHY"];
        print_page(&page, connection.json, "No outcomes.", &header, row);
    }
    Ok(())
}

fn why(record: &Record) -> Option<String> {
    record.reason.clone().or(record.draft.map(|id| format!("draft {id}")))
}

fn print_with_payload(record: &Record) {
    let mut heading =
        format!("{}, receipt {:.12}, from {}", timestamp(record.received_at), record.receipt, record.source);
    heading.extend(record.line.map(|line| format!(", line {line}")));
    heading.extend(record.entity.as_ref().map(|entity| format!(", for {entity}")));
    heading += &format!(": {}", record.outcome);
    heading.extend(why(record).map(|why| format!(": {why}")));
    print(reveal_line(&heading));
    print(record.payload.as_deref().map_or("  (no longer kept)".into(), |payload| quoted(payload, "  │ ")));
}

fn row(record: &Record) -> Vec<String> {
    let short = |text: &Option<String>| shorten(text.as_deref().unwrap_or("-"), 30);
    vec![
        timestamp(record.received_at),
        shorten(&record.source, 30),
        record.line.map_or("-".into(), |line| line.to_string()),
        short(&record.kind),
        short(&record.entity),
        short(&record.version),
        record.outcome.to_string(),
        why(record).unwrap_or_default(),
    ]
}
