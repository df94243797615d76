//! Answers "why did this send?" and "why did it not?": a draft's events, between the messages and
//! commands that changed nothing.

use serde::Serialize;

use super::draft::changes;
use crate::common::{
    domain::{CloudEvent, Draft, EventData, Outcome, Time},
    store::{self, Db, command_results, events, outcomes},
    wire::{CommandResult, OutcomeQuery},
};

/// Of each of the three sorts.
pub(super) const ENTRIES: i64 = 50;

#[derive(Serialize)]
pub(super) struct Entry {
    at: Time,
    title: String,
    detail: Option<String>,
    /// How the text of a tie differs from the draft's.
    changes: Vec<(&'static str, String, String)>,
    changed_nothing: bool,
}

/// Oldest first.
pub(super) async fn of(db: &mut Db, draft: &Draft) -> store::Result<Vec<Entry>> {
    let mut entries: Vec<Entry> =
        events::recent_of_draft(db, draft, ENTRIES).await?.iter().map(of_event).collect();
    let aside = |at, title, detail| Entry { at, title, detail, changes: Vec::new(), changed_nothing: true };
    let query = OutcomeQuery { entity: Some(draft.entity.clone()), ..OutcomeQuery::default() };
    for record in outcomes::list(db, &query, None, None, ENTRIES).await? {
        let is_ours = record.key.map_or(record.source == draft.source, |key| key == draft.key)
            && record.received_at >= draft.created_at;
        let left_no_event = !matches!(
            record.outcome,
            Outcome::Created | Outcome::Revised | Outcome::Tied | Outcome::Withdrawn
        );
        if is_ours && left_no_event && record.draft.is_none_or(|id| id == draft.id) {
            entries.push(aside(
                record.received_at,
                format!("A message from {} was dropped as {}", record.source, record.outcome),
                record.reason,
            ));
        }
    }
    for (at, result) in command_results::refused_for(db, draft.id, ENTRIES).await? {
        let detail = serde_json::from_str::<CommandResult>(&result).ok().and_then(|result| result.detail);
        entries.push(aside(at, "A command was refused".into(), detail));
    }
    entries.sort_by_key(|entry| entry.at);
    Ok(entries)
}

pub(super) fn of_event(event: &CloudEvent<EventData>) -> Entry {
    let data = &event.data;
    let by = data.by.as_deref().unwrap_or_default();
    let revision = data.draft.as_ref().map_or(0, |draft| draft.revision);
    let version = data.key.mark.as_ref().map_or("", |mark| &mark.text);
    let title = match event.short_type() {
        "created" => format!("Proposed by {by}, at version {version}"),
        "revised" => format!("Revised by {by} to revision {revision}, at version {version}"),
        "tied" => format!("Other text came from {by} at the same version, and was not taken"),
        "written" => format!("Written by {by}, as revision {revision}"),
        "edited" => format!("Edited by {by}, to revision {revision}"),
        "approved" => format!("Revision {revision} approved by {by}"),
        "redrafted" => format!("{by} asked for another text"),
        "expired" => "Expired with no decision".to_owned(),
        "write_failed" => "Could not be written".to_owned(),
        "notify_failed" => "The chat message could not be posted".to_owned(),
        "attempted" => "A delivery attempt failed".to_owned(),
        "sent" => "Delivered".to_owned(),
        "failed" => "Delivery failed".to_owned(),
        other => format!("{}{} by {by}", other[..1].to_uppercase(), &other[1..]),
    };
    let tie = data.tie.as_deref().zip(data.draft.as_ref());
    Entry {
        at: event.time,
        detail: data.reason.clone(),
        changes: tie.map(|(other, draft)| changes(&draft.content(), other)).unwrap_or_default(),
        changed_nothing: false,
        title,
    }
}
