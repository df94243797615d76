//! Cuts a batch into two that share no key. Committed side by side, one is weighed while Postgres writes the other,
//! and each key's messages keep their order.

use super::fetch::Fetched;
use crate::{domain::Item, ledger::projection::Arrival};

/// Below this many items, a second transaction costs more than it saves.
const LEAST_ITEMS: usize = 128;

/// Gives the batch whole if it is small, or if one of its messages belongs to neither half alone.
pub(super) fn of(batch: Vec<Fetched>) -> Vec<Vec<Fetched>> {
    let arrivals = || batch.iter().map(|(_, arrival)| arrival);
    let items: usize = arrivals().map(|arrival| arrival.items.len()).sum();
    if items < LEAST_ITEMS || arrivals().any(|arrival| is_in_first_half(arrival).is_none()) {
        return vec![batch];
    }
    let (first, second): (Vec<Fetched>, _) =
        batch.into_iter().partition(|(_, arrival)| is_in_first_half(arrival) == Some(true));
    [first, second].into_iter().filter(|half| !half.is_empty()).collect()
}

fn is_in_first_half(arrival: &Arrival) -> Option<bool> {
    // The parts of a snapshot all write to their run.
    if arrival.message.snapshot.is_some() {
        return None;
    }
    let mut sides = arrival.items.iter().filter_map(Item::proposal).map(|proposal| proposal.key.0[0] < 128);
    let side = sides.next().unwrap_or(true);
    sides.all(|other| other == side).then_some(side)
}
