use std::collections::HashMap;

use axum::{Json, body::Body};

use super::{Review, State, outcomes::readable_outcomes, waiting::Waiting};
use crate::common::{
    domain::{Digest, Outcome},
    http::{Actor, Params, Problem, Segment, read_json},
    store::outcomes::{self, StoredOutcome},
    wire::{FieldError, ItemOutcome, Items, OutcomeRecord, ROWS_PER_REQUEST, Receipt, Ticket, WaitQuery},
};

pub(super) async fn get(
    review: State,
    actor: Actor,
    Segment(receipt): Segment<Digest>,
    Params(query): Params<WaitQuery>,
) -> Result<Json<Receipt>, Problem> {
    let mut waiting = Waiting::new(&query, &review.shutdown)?;
    loop {
        if let Some(stored) = look_up(&review, &actor, &[receipt]).await?.remove(&receipt) {
            return Ok(Json(Receipt {
                received_at: stored[0].record.received_at,
                items: stored.iter().map(item).collect(),
            }));
        }
        if !waiting.again().await {
            return Err(Problem::not_found("no such receipt, or its message is not yet projected"));
        }
    }
}

/// Where a receipt keeps its first outcomes, a ticket says what this handing-in did.
pub(super) async fn redeem(
    review: State,
    actor: Actor,
    Params(query): Params<WaitQuery>,
    body: Body,
) -> Result<Json<Items<Option<Receipt>>>, Problem> {
    let Items::<Ticket> { items: tickets } = read_json(body).await?;
    if tickets.len() > ROWS_PER_REQUEST {
        return Err(FieldError::new("items", format!("holds more than {ROWS_PER_REQUEST} tickets")).into());
    }
    let mut answers: Vec<Option<Receipt>> = vec![None; tickets.len()];
    let mut waiting = Waiting::new(&query, &review.shutdown)?;
    loop {
        let open: Vec<usize> = (0..tickets.len()).filter(|&index| answers[index].is_none()).collect();
        let receipts: Vec<Digest> = open.iter().map(|&index| tickets[index].receipt).collect();
        let stored = look_up(&review, &actor, &receipts).await?;
        for index in open {
            answers[index] =
                stored.get(&tickets[index].receipt).and_then(|rows| outcomes_of(tickets[index], rows));
        }
        if answers.iter().all(Option::is_some) || !waiting.again().await {
            return Ok(Json(Items { items: answers }));
        }
    }
}

fn item(row: &StoredOutcome) -> ItemOutcome {
    let OutcomeRecord { outcome, draft, revision, .. } = row.record;
    ItemOutcome { outcome, draft, revision, reason: row.record.reason.clone(), needs_body: row.needs_body }
}

fn outcomes_of(ticket: Ticket, rows: &[StoredOutcome]) -> Option<Receipt> {
    let of_this_ticket = |row: &StoredOutcome| {
        if row.record.outcome.is_provisional() {
            // An earlier handing-in may have failed for a reason that is now fixed.
            (row.stream_sequence >= ticket.sequence).then(|| item(row))
        } else if row.stream_sequence == ticket.sequence {
            Some(item(row))
        } else {
            Some(ItemOutcome { outcome: Outcome::Duplicate, reason: None, ..item(row) })
        }
    };
    Some(Receipt {
        received_at: rows.first()?.record.received_at,
        items: rows.iter().map(of_this_ticket).collect::<Option<_>>()?,
    })
}

async fn look_up(
    review: &Review,
    actor: &Actor,
    receipts: &[Digest],
) -> Result<HashMap<Digest, Vec<StoredOutcome>>, Problem> {
    let readable = readable_outcomes(actor)?;
    let mut by_receipt: HashMap<Digest, Vec<StoredOutcome>> = HashMap::new();
    for row in outcomes::of_receipts(&mut *review.store.db().await?, receipts, &readable).await? {
        by_receipt.entry(row.record.receipt).or_default().push(row);
    }
    Ok(by_receipt)
}
