//! One transaction for a batch of commands.

use std::collections::{HashMap, HashSet};

use tracing::warn;
use uuid::Uuid;

use super::{
    Approver,
    gate::Gate,
    received::{AnyCommand, Parsed, Received},
};
use crate::{
    config::Config,
    contract::{AdminCommand, CommandResult, Stream},
    domain::{Digest, Draft, FieldError, Refusal, RefusalCode, Time, Verb, json},
    ledger::{Ledger, batch::BatchWork, pause_copy, stuck},
    store::{
        self, StoreError, Transaction, blocks,
        command_results::{self, Decided, StoredResult},
        drafts, traces, voucher_key,
    },
    support::{
        fail_point,
        metrics::{METRICS, seconds_since},
        trace::{Span, SpanKind},
    },
};

/// The key and kind of each draft that exists.
type Targets = HashMap<Uuid, (Digest, String)>;

impl BatchWork for Approver {
    type Item = Received;
    const JOB: &'static str = "apply commands";

    async fn commit(&self, batch: &[Received]) -> store::Result<()> {
        let commands: Vec<(&str, &Parsed)> = batch.iter().filter_map(Received::valid).collect();
        let mut transaction = self.store.begin_batch(commands.len()).await?;
        if !self.lease.renew(&mut transaction).await? {
            for received in batch {
                self.broker.give_back(&received.delivery).await;
            }
            return Ok(());
        }
        let (mut ledger, targets) = open_ledger(transaction, &commands).await?;
        let mut gate = open_gate(&self.config, &mut ledger, &commands, &targets).await?;
        let ids: Vec<&str> = commands.iter().map(|(id, _)| *id).collect();
        let mut results = command_results::by_id(ledger.db(), &ids).await?;

        let key = self.voucher_key.get(voucher_key::get(ledger.db())).await?;
        let parents = traces::of(ledger.db(), &Vec::from_iter(targets.keys().copied())).await?;
        let (mut decided, mut reports, mut approvals) = (Vec::new(), Vec::new(), traces::Parents::new());
        for received in batch {
            let Some((id, parsed)) = received.valid() else { continue };
            if !results.contains_key(id) {
                let parent = parsed.command.draft().and_then(|draft| parents.get(&draft));
                let span = Span::start(parsed.verb, SpanKind::Consumer, parent.map(String::as_str));
                let vouched = received.vouched(key, &self.config, ledger.now);
                let command = vouched.as_ref().unwrap_or(&parsed.command);
                let result = decide(id, command, parsed.given_at, &targets, &mut gate, &mut ledger).await?;
                let draft = result.draft.as_ref().map(|draft| draft.id);
                let is_approval = result.applied && parsed.verb == Verb::Approve.as_str();
                let is_vote = is_approval && result.draft.as_ref().is_some_and(Draft::is_pending);
                if is_approval && !is_vote {
                    approvals.extend(draft.zip(span.traceparent()));
                }
                let applied = if is_vote { "voted" } else { "applied" };
                reports.push((span, parsed.verb, result.code.map_or(applied, RefusalCode::as_str)));
                results.insert(
                    id.to_owned(),
                    StoredResult { request: parsed.fingerprint, draft, json: json::to_string(&result) },
                );
                let by = parsed.command.by().to_string();
                let event_sequence = event_holding(&result, &mut ledger);
                decided.push(Decided {
                    id,
                    verb: parsed.verb,
                    by,
                    is_refused: !result.applied,
                    event_sequence,
                });
            }
        }
        gate.save(&mut ledger).await?;
        let now = ledger.now;
        command_results::add(ledger.db(), &decided, &results, now).await?;
        traces::save(ledger.db(), approvals).await?;
        self.relay.hand_over(ledger.commit(&self.config).await?).await;
        for (span, verb, result) in reports {
            span.note("draftgate.result", result);
            METRICS.count_command(verb, result);
        }
        // A restore must not undo a pause that was answered.
        if changes_pauses(&commands) {
            pause_copy::publish(&self.store, &self.broker).await?;
        }

        for received in batch {
            METRICS.command_delay.observe(seconds_since(received.delivery.received_at));
            if received.valid().is_none() {
                METRICS.count_command("unreadable", RefusalCode::Invalid.as_str());
            }
            match &received.id {
                Some(id) => {
                    self.broker
                        .tell(self.broker.names.result(id), answer(id, received, &results).into())
                        .await
                }
                None => warn!(
                    stream_sequence = received.delivery.sequence,
                    "a command has no valid `id`, so it is dropped unanswered"
                ),
            }
            fail_point::pass("before-ack");
            self.broker.ack(&received.delivery).await;
        }
        fail_point::pass("after-ack");
        Ok(())
    }

    fn set_aside(received: &mut Received, reason: &str) {
        received.parsed = Err(FieldError::whole(reason));
    }
}

impl Approver {
    pub(super) async fn keep_stuck(&self, batch: &[Received], places: Vec<(usize, StoreError)>) {
        for (place, cause) in places {
            stuck::keep(&self.store, &self.broker, Stream::Commands, &batch[place].delivery, &cause).await;
        }
    }
}

fn changes_pauses(commands: &[(&str, &Parsed)]) -> bool {
    commands.iter().any(|(_, parsed)| {
        matches!(parsed.command, AnyCommand::Admin { command: AdminCommand::SetPaused { .. }, .. })
    })
}

async fn open_ledger(
    mut transaction: Transaction,
    commands: &[(&str, &Parsed)],
) -> store::Result<(Ledger, Targets)> {
    let (mut ids, mut keys, mut to_block) = (Vec::new(), Vec::new(), HashSet::new());
    for (_, parsed) in commands {
        ids.extend(parsed.command.draft());
        match parsed.command {
            AnyCommand::Admin { command: AdminCommand::Reset(key), .. } => keys.push(key),
            AnyCommand::Admin { command: AdminCommand::SetBlocked { recipient, is_blocked }, .. } => {
                keys.push(recipient);
                to_block.extend(is_blocked.then_some(recipient));
            }
            _ => {}
        }
    }
    let found = drafts::headers(&mut transaction, &ids).await?;
    let mut wanted: Vec<(Digest, Uuid)> = found.iter().map(|draft| (draft.key, draft.id)).collect();
    wanted.extend(blocks::undelivered_to(&mut transaction, &to_block).await?);
    keys.extend(wanted.iter().map(|(key, _)| *key));
    let mut ledger = Ledger::open(transaction, keys).await?;
    ledger.load_drafts(&wanted).await?;
    Ok((ledger, found.into_iter().map(|draft| (draft.id, (draft.key, draft.kind))).collect()))
}

async fn open_gate<'a>(
    config: &'a Config,
    ledger: &mut Ledger,
    commands: &[(&str, &Parsed)],
    targets: &Targets,
) -> store::Result<Gate<'a>> {
    let mut approvals = Vec::new();
    for (_, parsed) in commands {
        if let AnyCommand::Draft { command, .. } = &parsed.command
            && command.verb == Verb::Approve
        {
            approvals.extend(targets.get(&command.draft).map(|(key, _)| (*key, command)));
        }
    }
    let mut gate = Gate::open(config, ledger, changes_pauses(commands)).await?;
    gate.prepare(ledger, &approvals).await?;
    Ok(gate)
}

/// The sequence of the event that holds the draft just as the applied command left it, if there is one.
fn event_holding(result: &CommandResult, ledger: &mut Ledger) -> Option<i64> {
    let draft = result.draft.as_ref().filter(|_| result.applied)?;
    let data = &ledger.record(draft.key).last_event()?.data;
    (data.draft.as_ref() == Some(draft)).then_some(data.key.sequence)
}

async fn decide<'a>(
    id: &str,
    command: &AnyCommand,
    given_at: Time,
    targets: &'a Targets,
    gate: &mut Gate<'a>,
    ledger: &mut Ledger,
) -> store::Result<CommandResult> {
    let now = ledger.now;
    let (decision, draft) = match command {
        AnyCommand::Admin { command: AdminCommand::Reset(key), by } => {
            (ledger.record(*key).reset(by, now), None)
        }
        AnyCommand::Admin { command: AdminCommand::SetPaused { kind, is_paused }, by } => {
            (gate.set_paused(ledger, kind.as_deref(), by, *is_paused, given_at).await?, None)
        }
        AnyCommand::Admin { command: AdminCommand::SetBlocked { recipient, is_blocked }, by } => {
            let decision = gate.set_blocked(ledger, *recipient, *is_blocked, by).await?;
            let cancelled = decision.as_ref().ok().copied().filter(|_| *is_blocked);
            return Ok(CommandResult { cancelled, ..CommandResult::new(id, decision.err(), None) });
        }
        AnyCommand::Admin { command: AdminCommand::Release(id), by } => {
            match targets.get(id).and_then(|(key, _)| ledger.record(*key).draft(*id).cloned()) {
                Some(draft) => {
                    let key = draft.key;
                    (gate.release(ledger, draft, by).await?, ledger.record(key).draft(*id).cloned())
                }
                None => (Err(RefusalCode::NotFound.because("no such draft")), None),
            }
        }
        // A tool that the broker limits to one kind must not learn of, or change, another.
        AnyCommand::Draft { command, kind } => {
            match targets.get(&command.draft).filter(|(_, actual)| actual == kind) {
                Some((key, kind)) => {
                    let decision = gate.decide(ledger, *key, kind, command).await?;
                    let (record, is_redone) =
                        (ledger.record(*key), command.verb == Verb::Redo && decision.is_ok());
                    let draft = if is_redone { record.latest() } else { record.draft(command.draft) };
                    (decision, draft.cloned())
                }
                None => (Err(RefusalCode::NotFound.because("no such draft of this kind")), None),
            }
        }
    };
    Ok(CommandResult::new(id, decision.err(), draft))
}

fn answer(id: &str, received: &Received, results: &HashMap<String, StoredResult>) -> String {
    let refuse = |refusal: Refusal| json::to_string(&CommandResult::new(id, Some(refusal), None));
    match (&received.parsed, results.get(id)) {
        (Err(error), _) => refuse(RefusalCode::Invalid.because(error.to_string())),
        (Ok(parsed), Some(stored)) if stored.request == parsed.fingerprint => stored.json.clone(),
        _ => refuse(RefusalCode::CommandIdReused.because("another command has already used this id")),
    }
}
