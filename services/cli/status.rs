use chrono::{TimeDelta, Utc};

use super::{
    client::Connection,
    output::{print, print_json, timestamp, timestamp_ahead},
};
use crate::{
    contract::{ClaimCounts, Setbacks, SystemStatus},
    domain::{SnapshotState, Time},
    support::visible::{count, reveal_line},
};

/// A copy that is younger is merely on its way.
const COPY_IS_LATE_AFTER: TimeDelta = TimeDelta::seconds(30);

pub async fn run(connection: Connection) -> anyhow::Result<()> {
    let status: SystemStatus = connection.as_user()?.get("/v1/status", &()).await?;
    match connection.json {
        true => print_json(&status),
        false => {
            lines(&status).iter().for_each(|(label, text)| print(format!("{label:9} {}", reveal_line(text))))
        }
    }
    Ok(())
}

fn age(time: Time) -> String {
    humantime::format_duration(
        std::time::Duration::from_secs((Utc::now() - time).num_seconds().max(0) as u64),
    )
    .to_string()
}

/// Lists the problems that have not yet failed for good, each with what to do about it.
pub(super) fn setbacks(status: &SystemStatus) -> Vec<(String, &'static str)> {
    let of_drafts = |setbacks: &Setbacks, noun: &str, state: &str| {
        let mut lines = Vec::from_iter(setbacks.kinds.iter().map(|latest| {
            let (drafts, ago) = (count(latest.drafts as u64, noun), age(latest.at));
            format!("{drafts} of {} {state}; {ago} ago, {}: {}", latest.kind, latest.draft, latest.reason)
        }));
        let others = setbacks.total - setbacks.kinds.iter().map(|latest| latest.drafts).sum::<i64>();
        lines.extend((others > 0).then(|| format!("{} of other kinds {state}", count(others as u64, noun))));
        lines.into_iter()
    };
    let retried = of_drafts(&status.retried_sends, "send", "being retried")
        .map(|line| (line, "mend the destination; `draftgate show` lists each attempt"));
    let unwritten = of_drafts(&status.unwritten_drafts, "draft", "not written")
        .map(|line| (line, "mend the writer, then use `draftgate redraft` or `draftgate edit`"));
    let refused = status.refused_webhooks.iter().map(|refused| {
        let line = format!(
            "a webhook for {} was refused {} ago: {}",
            refused.source,
            age(refused.at),
            refused.reason
        );
        (line, "if it was your sender's, give it the source's token or secret")
    });
    let config = status.refused_config.iter().map(|refused| {
        let line =
            format!("the old config stays in force in {}: {}", refused.services.join(", "), refused.reason);
        (line, "correct the file or the secret, and it is reloaded")
    });
    let snapshots = status.snapshots.iter().filter(|report| report.is_blocked()).map(|report| {
        let remedy = match report.state == SnapshotState::Held {
            true => "if it is right, confirm it with `draftgate snapshots --force SOURCE`",
            false => "mend the cause; the next whole run withdraws what is missing",
        };
        (format!("the last snapshot of {} {report}", report.source), remedy)
    });
    let stuck = status.stuck_messages.oldest.iter().map(|oldest| {
        let (messages, ago) = (count(status.stuck_messages.total as u64, "stuck message"), age(oldest.since));
        let line = format!("{messages}, the oldest on {} for {ago}: {}", oldest.subject, oldest.reason);
        (line, "run `draftgate rebuild`, after which they are worked")
    });
    let copies =
        status.oldest_queued_copy.filter(|queued| Utc::now() - *queued > COPY_IS_LATE_AFTER).map(|queued| {
            let line =
                format!("a restore would lack files or cards, whose copies have waited for {}", age(queued));
            (line, "check that a projector runs, and that the COPIES stream exists and has room")
        });
    config
        .chain(stuck)
        .chain(copies)
        .chain(snapshots)
        .chain(retried)
        .chain(unwritten)
        .chain(refused)
        .collect()
}

fn lines(status: &SystemStatus) -> Vec<(&'static str, String)> {
    let backlog =
        status.backlog.as_ref().map_or("unknown, since the broker does not answer".to_owned(), |backlog| {
            format!("{}, {}", count(backlog.intake, "message"), count(backlog.commands, "command"))
        });
    let queued = status.oldest_queued_event.into_iter().chain(status.oldest_queued_message).min();
    let oldest = status.oldest_pending_draft.map(|time| format!(", the oldest for {}", age(time)));
    let mut lines = vec![
        ("Backlog", backlog),
        (
            "Outbox",
            queued.map_or("empty".to_owned(), |time| format!("its oldest row has waited {}", age(time))),
        ),
        ("Pending", count(status.pending_drafts as u64, "draft") + &oldest.unwrap_or_default()),
    ];
    lines.extend(status.scheduled_sends.next_due_at.map(|next| {
        let sends = count(status.scheduled_sends.total as u64, "send");
        ("Scheduled", format!("{sends}, the next due at {}", timestamp_ahead(next)))
    }));
    let ClaimCounts { claimed, unclaimed, oldest_unclaimed } = status.claims;
    if claimed + unclaimed > 0 {
        let oldest =
            oldest_unclaimed.map(|time| format!(", the oldest for {}", age(time))).unwrap_or_default();
        lines.push((
            "Claims",
            format!("{} claimed, {unclaimed} waiting{oldest}", count(claimed as u64, "send")),
        ));
    }
    if status.blocked_recipients > 0 {
        lines.push(("Blocked", count(status.blocked_recipients as u64, "recipient")));
    }
    if status.database_is_behind {
        lines.push((
            "Halted",
            "the database is behind the broker: draftgate rebuild --from-stream".to_owned(),
        ));
    }
    let failures = [
        (status.failed_sends, "failed send", "draftgate list --status failed"),
        (status.held_sends, "held send", "draftgate held"),
        (status.invalid_items, "invalid item", "draftgate outcomes --outcome invalid"),
        (status.failed_notifications, "failed notification", "see the inbox's admin page"),
    ];
    let failures = failures
        .iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, noun, next)| format!("{}: {next}", count(*number as u64, noun)))
        .chain(setbacks(status).into_iter().map(|(what, _)| what));
    let pauses = status.pauses.iter().map(|pause| {
        format!(
            "{}, by {} since {}",
            pause.kind.as_deref().unwrap_or("every kind"),
            pause.by,
            timestamp(pause.since)
        )
    });
    let polls = status.polls.iter().map(|poll| {
        let good = poll
            .last_good_run
            .as_ref()
            .map_or("no good run yet".to_owned(), |run| format!("last good run {} ago", age(run.at)));
        let error = poll
            .last_error
            .as_ref()
            .filter(|_| poll.is_failing())
            .map(|error| format!("; failing: {}", error.message));
        format!("{}: {good}{}", poll.source, error.unwrap_or_default())
    });
    for (label, texts) in
        [("Failures", failures.collect::<Vec<_>>()), ("Paused", pauses.collect()), ("Polls", polls.collect())]
    {
        lines.extend(texts.is_empty().then(|| (label, "none".to_owned())));
        lines.extend(texts.into_iter().map(|text| (label, text)));
    }
    let snapshots = status.snapshots.iter().filter(|report| !report.is_blocked());
    lines.extend(snapshots.map(|report| {
        ("Snapshots", format!("{}, as of {} ago: {report}", report.source, age(report.as_of)))
    }));
    lines.extend(status.gateways.iter().map(|gateway| {
        let tools = || count(gateway.tools as u64, "tool");
        let state = gateway.error.as_ref().map_or_else(tools, |error| format!("failing: {error}"));
        ("Gateways", format!("{}, asked {} ago: {state}", gateway.name, age(gateway.checked_at)))
    }));
    lines
}
