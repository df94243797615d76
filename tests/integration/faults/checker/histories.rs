//! The promises that each key's events must keep, and that each acknowledged message has left its trace there.

use std::collections::HashSet;

use super::{Broken, time};
use crate::{
    faults::evidence::{Event, Evidence},
    support::*,
};

pub(super) fn check(evidence: &Evidence, broken: &mut Broken) {
    for events in evidence.events.values() {
        history(events, broken);
    }
    let mut unpublished: HashSet<&String> = evidence.logged.keys().collect();
    for Event { id, time, .. } in evidence.events.values().flatten() {
        let is_logged = evidence.logged.get(id) == Some(&time.timestamp_micros().to_string());
        require!(broken, "p9", is_logged, "the stream holds an event {id} that the log lacks");
        unpublished.remove(id);
    }
    broken.extend(unpublished.iter().map(|id| ("p7", format!("event {id} was never published"))));
    acknowledgements(evidence, broken);
}

/// A gated call's version is the time of its arrival.
fn version(value: &Value) -> u64 {
    text(value).parse().unwrap_or_else(|_| time(value).timestamp_nanos_opt().unwrap() as u64)
}

fn history(events: &[Event], broken: &mut Broken) {
    let (mut pending, mut drafted_version, mut mark, mut is_missing) = (Vec::new(), None, 0, false);
    for (sequence, event) in (1..).zip(events) {
        let (id, key) = (&event.id, &event.data.key);
        require!(broken, "p7", event.sequence == sequence, "event {id} is not its key's number {sequence}");
        let earlier_mark = std::mem::replace(&mut mark, version(&key.mark["text"]));
        require!(broken, "p3", mark >= earlier_mark, "event {id} lowers the mark");
        let was_missing = std::mem::replace(&mut is_missing, key.snapshot["missing"] == true);
        let Some(draft) = &event.data.draft else { continue };
        pending.retain(|other| *other != &draft.id);
        pending.extend((draft.status == "pending").then_some(&draft.id));
        require!(broken, "p1", pending.len() <= 1, "event {id} leaves two drafts pending");
        match event.event_type.as_str() {
            // A redo copies its version.
            "draftgate.created" if !draft.redo_of.is_null() => {}
            "draftgate.created" | "draftgate.revised" => {
                let (earlier, now) = (drafted_version.replace(version(&draft.version)), drafted_version);
                require!(broken, "p2", earlier != now || was_missing, "event {id} drafts a version again");
                let is_newest = earlier <= now && now >= Some(earlier_mark);
                require!(broken, "p3", is_newest, "event {id} drafts an older version");
            }
            "draftgate.approved" => {
                let is_in_time = event.time < time(&draft.expires_at);
                require!(broken, "p6", is_in_time, "event {id} approves an expired draft");
            }
            _ => {}
        }
    }
}

fn acknowledgements(evidence: &Evidence, broken: &mut Broken) {
    for acknowledged in &evidence.record.messages {
        let (receipt, json) = (&acknowledged.receipt, &acknowledged.message.json);
        let Some(key) = evidence.receipts.get(receipt) else {
            let reason = evidence.invalid.get(receipt);
            let fate = reason.map_or("has no outcome".into(), |reason| format!("is invalid: {reason}"));
            broken.push(("p7", format!("{json} was acknowledged as {receipt}, and {fate}")));
            continue;
        };
        let Some(last) = evidence.events.get(key).and_then(|events| events.last()) else {
            broken.push(("p7", format!("{json} has an outcome, and its key has no event")));
            continue;
        };
        let has_counted = version(&last.data.key.mark["text"]) >= acknowledged.message.version;
        require!(broken, "p7", has_counted, "{json} is above its mark");
    }
}

#[test]
fn an_acknowledged_message_must_have_moved_its_keys_mark() {
    use crate::faults::producers::{Acknowledged, Message};

    let findings = |mark: Option<&str>| {
        let mut evidence = Evidence::default();
        let message = Message { version: 5, json: proposal("e", 5, "x").to_string() };
        evidence.record.messages.push(Acknowledged { receipt: "r".into(), message });
        evidence.receipts.insert("r".into(), "k".into());
        let event = |mark| {
            let data = json!({"key": {"id": "k", "mark": {"text": mark}}});
            let event =
                json!({"id": "k-1", "type": "", "time": "2026-01-01T00:00:00Z", "sequence": 1, "data": data});
            serde_json::from_value(event).unwrap()
        };
        evidence.events.extend(mark.map(|mark| ("k".to_owned(), vec![event(mark)])));
        let mut broken = Broken::new();
        acknowledgements(&evidence, &mut broken);
        super::one_of_each(&broken)
    };
    assert_contains(findings(None), "its key has no event");
    assert_contains(findings(Some("4")), "is above its mark");
    assert_eq!(findings(Some("5")), "");
}
