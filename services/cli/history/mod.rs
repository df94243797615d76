//! The commands that look back: `history`, `stats`, `export` and `try-rule`.

pub mod export;
pub mod try_rule;

use clap::Args;

use super::{
    answers::Verbatim,
    client::Connection,
    output::{print, print_json, print_page, print_table, shorten, timestamp},
    page_flags::PageFlags,
};
use crate::{
    contract::{DecisionFilter, DecisionRecord, HistoryQuery, Page, Ruling, Selection, Stats, StatsQuery},
    domain::Status,
    support::figures,
};

#[derive(Args)]
struct SelectionFlags {
    /// A day in UTC such as 2026-03-01, an RFC 3339 time, or an age such as 7d
    #[arg(long)]
    since: Option<String>,
    /// Written like --since; a day is included
    #[arg(long)]
    until: Option<String>,
    #[arg(long)]
    kind: Option<String>,
    #[arg(long)]
    source: Option<String>,
    #[arg(long)]
    scope: Option<String>,
}

impl From<SelectionFlags> for Selection {
    fn from(SelectionFlags { since, until, kind, source, scope }: SelectionFlags) -> Self {
        Self { since, until, kind, source, scope }
    }
}

#[derive(Args)]
struct FilterFlags {
    /// Someone who decided or voted, or rule:NAME
    #[arg(long)]
    by: Option<String>,
    /// approved or rejected
    #[arg(long)]
    decision: Option<Ruling>,
    /// The status today: approved, sent, failed, cancelled or rejected
    #[arg(long)]
    status: Option<Status>,
}

impl From<FilterFlags> for DecisionFilter {
    fn from(FilterFlags { by, decision, status }: FilterFlags) -> Self {
        Self { by, decision, status }
    }
}

#[derive(Args)]
pub struct ListArguments {
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    page: PageFlags<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn list(
    ListArguments { selection, filter, page: PageFlags { limit, cursor }, connection }: ListArguments,
) -> anyhow::Result<()> {
    let query = HistoryQuery { selection: selection.into(), filter: filter.into(), limit, cursor };
    let page: Page<Verbatim<DecisionRecord>> = connection.as_user()?.get("/v1/history", &query).await?;
    let header = ["ID", "DECIDED", "DECISION", "BY", "STATUS", "KIND", "ENTITY", "TEXT"];
    print_page(&page, connection.json, "No decisions.", &header, |record| {
        vec![
            record.id.to_string(),
            timestamp(record.decided_at),
            format!("{}{}", record.decision, if record.edited { " (edited)" } else { "" }),
            record.decider_names(),
            record.status.to_string(),
            record.kind.clone(),
            shorten(&record.entity, 24),
            shorten(if record.erased { "(erased)" } else { record.gist().unwrap_or_default() }, 40),
        ]
    });
    Ok(())
}

#[derive(Args)]
#[command(mut_arg("since", |since| since.default_value("30d")))]
pub struct StatsArguments {
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    connection: Connection,
}

pub async fn stats(StatsArguments { selection, connection }: StatsArguments) -> anyhow::Result<()> {
    let query = StatsQuery { selection: selection.into() };
    let stats: Verbatim<Stats> = connection.as_user()?.get("/v1/stats", &query).await?;
    if connection.json {
        print_json(&stats);
    } else if stats.groups.is_empty() {
        print("No draft was decided, expired or withdrawn in this period.");
    } else {
        let header = figures::HEADINGS.map(str::to_uppercase);
        let rows = stats.groups.iter().chain((stats.groups.len() > 1).then_some(&stats.total));
        print_table(&header.each_ref().map(String::as_str), rows.map(figures::cells).collect());
        print(
            "\nUNEDITED and EDITED are approvals by people. The last two columns are their time to decide.",
        );
    }
    Ok(())
}
