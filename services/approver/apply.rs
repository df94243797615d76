//! One transaction for a batch of commands.

use std::collections::HashMap;

use tracing::warn;
use uuid::Uuid;

use super::{
    Approver,
    gate::Gate,
    request::{Instruction, Order, Request},
};
use crate::{
    contract::{AdminAction, CommandResult},
    domain::{Digest, FieldError, Refusal, RefusalCode, Verb, json},
    ledger::{Ledger, batch::BatchWork},
    store::{
        self, Transaction,
        command_results::{self, Decided, StoredResult},
        drafts, traces,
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
    type Item = Request;
    const JOB: &'static str = "apply commands";

    async fn commit(&self, requests: &[Request]) -> store::Result<()> {
        let orders: Vec<(&str, &Order)> = requests.iter().filter_map(Request::valid_order).collect();
        let mut transaction = self.store.begin_batch(orders.len()).await?;
        if !self.lease.renew(&mut transaction).await? {
            for request in requests {
                self.broker.give_back(&request.delivery).await;
            }
            return Ok(());
        }
        let (mut ledger, targets) = open_ledger(transaction, &orders).await?;
        let mut gate = Gate::lock(&self.config, &mut ledger).await?;
        let ids: Vec<&str> = orders.iter().map(|(id, _)| *id).collect();
        let mut results = command_results::by_id(ledger.db(), &ids).await?;

        let parents = traces::of(ledger.db(), &Vec::from_iter(targets.keys().copied())).await?;
        let (mut decided, mut reports, mut approvals) = (Vec::new(), Vec::new(), traces::Parents::new());
        for &(id, order) in &orders {
            if !results.contains_key(id) {
                let parent = order.instruction.draft().and_then(|draft| parents.get(&draft));
                let span = Span::start(order.verb, SpanKind::Consumer, parent.map(String::as_str));
                let result = decide(id, order, &targets, &mut gate, &mut ledger).await?;
                let draft = result.draft.as_ref().map(|draft| draft.id);
                if result.applied && order.verb == Verb::Approve.as_str() {
                    approvals.extend(draft.zip(span.traceparent()));
                }
                reports.push((span, order.verb, result.code.map_or("applied", RefusalCode::as_str)));
                results.insert(
                    id.to_owned(),
                    StoredResult { request: order.fingerprint, draft, json: json::to_string(&result) },
                );
                let by = order.instruction.by();
                decided.push(Decided { id, verb: order.verb, by, is_refused: !result.applied });
            }
        }
        gate.save_deliveries(&mut ledger).await?;
        let now = ledger.now;
        command_results::add(ledger.db(), &decided, &results, now).await?;
        traces::save(ledger.db(), approvals).await?;
        self.relay.hand_over(ledger.commit(&self.config).await?).await;
        for (span, verb, result) in reports {
            span.note("draftgate.result", result);
            METRICS.count_command(verb, result);
        }

        for request in requests {
            METRICS.command_delay.observe(seconds_since(request.delivery.received_at));
            if request.valid_order().is_none() {
                METRICS.count_command("unreadable", RefusalCode::Invalid.as_str());
            }
            match &request.id {
                Some(id) => {
                    self.broker.tell(self.broker.names.result(id), answer(id, request, &results).into()).await
                }
                None => warn!(
                    stream_sequence = request.delivery.sequence,
                    "a command has no valid `id`, so it is dropped unanswered"
                ),
            }
            fail_point::pass("before-ack");
            self.broker.ack(&request.delivery).await;
        }
        fail_point::pass("after-ack");
        Ok(())
    }

    fn set_aside(request: &mut Request, reason: &str) {
        request.order = Err(FieldError::whole(reason));
    }
}

async fn open_ledger(
    mut transaction: Transaction,
    orders: &[(&str, &Order)],
) -> store::Result<(Ledger, Targets)> {
    let (mut ids, mut keys) = (Vec::new(), Vec::new());
    for (_, order) in orders {
        ids.extend(order.instruction.draft());
        if let Instruction::Admin { action: AdminAction::Reset(key), .. } = order.instruction {
            keys.push(key);
        }
    }
    let found = drafts::origins(&mut transaction, &ids).await?;
    let wanted: Vec<(Digest, Uuid)> = found.iter().map(|draft| (draft.key, draft.id)).collect();
    keys.extend(wanted.iter().map(|(key, _)| *key));
    let mut ledger = Ledger::open(transaction, keys).await?;
    ledger.load_drafts(&wanted).await?;
    Ok((ledger, found.into_iter().map(|draft| (draft.id, (draft.key, draft.kind))).collect()))
}

async fn decide<'a>(
    id: &str,
    order: &'a Order,
    targets: &Targets,
    gate: &mut Gate<'a>,
    ledger: &mut Ledger,
) -> store::Result<CommandResult> {
    let now = ledger.now;
    let (decision, draft) = match &order.instruction {
        Instruction::Admin { action: AdminAction::Reset(key), by } => {
            (ledger.record(*key).reset(by, now), None)
        }
        Instruction::Admin { action: AdminAction::SetPaused { kind, is_paused }, by } => {
            (gate.set_paused(ledger, kind.as_deref(), by, *is_paused, order.given_at).await?, None)
        }
        Instruction::Admin { action: AdminAction::Release(draft), by } => match targets.get(draft) {
            Some(&(key, _)) => {
                (gate.release(ledger, key, *draft, by).await?, ledger.record(key).draft(*draft).cloned())
            }
            None => (Err(RefusalCode::NotFound.because("no such draft")), None),
        },
        // A tool that the broker limits to one kind must not learn of, or change, another.
        Instruction::Draft { command, kind } => {
            match targets.get(&command.draft).filter(|(_, actual)| actual == kind) {
                Some(&(key, _)) => (
                    gate.decide(ledger, key, kind, command).await?,
                    ledger.record(key).draft(command.draft).cloned(),
                ),
                None => (Err(RefusalCode::NotFound.because("no such draft of this kind")), None),
            }
        }
    };
    Ok(CommandResult::new(id, decision.err(), draft))
}

fn answer(id: &str, request: &Request, results: &HashMap<String, StoredResult>) -> String {
    let refuse = |refusal: Refusal| json::to_string(&CommandResult::new(id, Some(refusal), None));
    match (&request.order, results.get(id)) {
        (Err(error), _) => refuse(RefusalCode::Invalid.because(error.to_string())),
        (Ok(order), Some(stored)) if stored.request == order.fingerprint => stored.json.clone(),
        _ => refuse(RefusalCode::CommandIdReused.because("another command has already used this id")),
    }
}
