use super::{
    client::Connection,
    output::{print_page, timestamp},
};
use crate::{contract::PollState, support::visible::count};

pub async fn run(connection: Connection) -> anyhow::Result<()> {
    let page = connection.as_user()?.get("/v1/polls", &()).await?;
    print_page(
        &page,
        connection.json,
        "No source is polled.",
        &["SOURCE", "LAST GOOD RUN", "LAST ERROR"],
        row,
    );
    Ok(())
}

fn row(poll: &PollState) -> Vec<String> {
    let good = poll.last_good_run.as_ref().map(|run| {
        format!(
            "{}, {} on {}",
            timestamp(run.at),
            count(run.items as u64, "item"),
            count(run.pages as u64, "page")
        )
    });
    let error = poll.last_error.as_ref().map(|error| format!("{}, {}", timestamp(error.at), error.message));
    vec![poll.source.clone(), good.unwrap_or_else(|| "none".into()), error.unwrap_or_else(|| "none".into())]
}
