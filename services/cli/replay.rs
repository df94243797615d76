use clap::Args;

use super::{
    client::Connection,
    report::{OutcomeReport, Place, redeem},
};
use crate::{
    contract::{ReplayRequest, Replayed},
    domain::{Digest, Outcome},
};

#[derive(Args)]
pub struct Arguments {
    /// Only this message
    receipt: Option<Digest>,
    /// Only this source's messages
    #[arg(long)]
    source: Option<String>,
    /// invalid, ignored or stale [default: the first two]
    #[arg(long)]
    outcome: Option<Outcome>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(Arguments { receipt, source, outcome, connection }: Arguments) -> anyhow::Result<()> {
    let client = connection.as_user()?;
    let mut request = ReplayRequest { receipt, source, outcome, cursor: None };
    let mut report = OutcomeReport::new("message");
    loop {
        let Replayed { tickets, gone, next_cursor } = client.post("/v1/replays", &request).await?;
        for (ticket, receipt) in tickets.iter().zip(redeem(&client, tickets.clone()).await?) {
            report.add(Place::Receipt(ticket.receipt), receipt.items);
        }
        for receipt in gone {
            eprintln!(
                "{}: can no longer be replayed; have its source send it again",
                Place::Receipt(receipt)
            );
        }
        request.cursor = next_cursor;
        if request.cursor.is_none() {
            report.print(connection.json);
            return report.require_all_valid();
        }
    }
}
