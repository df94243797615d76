//! `pause`, `resume` and `guards`.

use clap::Args;

use super::{
    client::Connection,
    output::{print, print_json, print_table, timestamp},
};
use crate::contract::{AdminVerb, Guards, PauseRequest};

#[derive(Args)]
pub struct Arguments {
    /// The default is all
    kind: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn switch(verb: AdminVerb, Arguments { kind, connection }: Arguments) -> anyhow::Result<()> {
    let client = connection.as_user()?;
    client.command(&format!("/v1/{verb}"), &PauseRequest { kind }, Some).await?;
    let guards: Guards = client.get("/v1/guards", &()).await?;
    if connection.json {
        print_json(&guards)
    } else {
        print_pauses(&guards)
    }
    Ok(())
}

pub async fn show(connection: Connection) -> anyhow::Result<()> {
    let guards: Guards = connection.as_user()?.get("/v1/guards", &()).await?;
    if connection.json {
        print_json(&guards);
        return Ok(());
    }
    print_pauses(&guards);
    let budgets = guards
        .budgets
        .into_iter()
        .chain(guards.default_budgets)
        .map(|budget| vec![budget.name, format!("{} of {}", budget.used, budget.limit), budget.per]);
    let limits = guards
        .budget_limits
        .into_iter()
        .map(|budget| vec![budget.name, format!("at most {}", budget.limit), budget.per]);
    let usage = guards.model_usage.into_iter().map(|usage| {
        let counts = [usage.calls, usage.input_tokens, usage.output_tokens].map(|count| count.to_string());
        [[usage.day.to_string(), usage.model, usage.kind], counts].concat()
    });
    print_section(&["BUDGET", "USED", "PER"], budgets.chain(limits).collect());
    print_section(&["DAY", "MODEL", "KIND", "CALLS", "TOKENS IN", "TOKENS OUT"], usage.collect());
    Ok(())
}

fn print_section(header: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        print("");
        print_table(header, rows);
    }
}

fn print_pauses(guards: &Guards) {
    if guards.pauses.is_empty() {
        return print("Nothing is paused.");
    }
    let rows = guards.pauses.iter().map(|pause| {
        vec![
            pause.kind.clone().unwrap_or_else(|| "every kind".into()),
            timestamp(pause.since),
            pause.by.clone(),
        ]
    });
    print_table(&["PAUSED", "SINCE", "BY"], rows.collect());
}
