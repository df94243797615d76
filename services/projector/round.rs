//! Deals messages into batches that share no key, so that they can be committed side by side while
//! each key's messages keep their order.

use std::collections::HashMap;

use super::fetch::Fetched;
use crate::{
    domain::{Digest, Item},
    ledger::projection::Arrival,
};

const BATCHES: usize = 2;
/// Below this, a second transaction costs more than it saves.
const LEAST_BATCH_ITEMS: usize = 64;
/// A round takes no more messages once it has this many items or bytes.
const MOST_ITEMS: usize = 1000;
const MOST_BYTES: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Round {
    batches: [Vec<Fetched>; BATCHES],
    dealer: Dealer,
    bytes: usize,
}

impl Round {
    /// Hands the message back if it must wait for the next round.
    pub fn add(&mut self, fetched: Fetched) -> Option<Fetched> {
        let Arrival { message, items, .. } = &fetched.1;
        // Repeats of a message share their outcomes, even if they have no key.
        let keys =
            items.iter().filter_map(Item::proposal).map(|proposal| proposal.key).chain([message.receipt]);
        let Some(batch) = self.dealer.place(keys, items.len()) else { return Some(fetched) };
        self.bytes += message.payload.len();
        self.batches[batch].push(fetched);
        None
    }

    pub fn has_room(&self) -> bool {
        self.dealer.items.iter().sum::<usize>() < MOST_ITEMS && self.bytes < MOST_BYTES
    }

    pub fn into_batches(self) -> impl Iterator<Item = Vec<Fetched>> {
        self.batches.into_iter().filter(|batch| !batch.is_empty())
    }
}

#[derive(Default)]
struct Dealer {
    batch_of: HashMap<Digest, usize>,
    items: [usize; BATCHES],
}

impl Dealer {
    /// `None` if the keys are in more than one batch.
    fn place(&mut self, keys: impl Iterator<Item = Digest> + Clone, items: usize) -> Option<usize> {
        let mut holders = keys.clone().filter_map(|key| self.batch_of.get(&key).copied());
        let batch = match holders.next() {
            Some(first) => holders.all(|other| other == first).then_some(first)?,
            None if self.items[0] < LEAST_BATCH_ITEMS => 0,
            None => (0..BATCHES).min_by_key(|batch| self.items[*batch])?,
        };
        self.batch_of.extend(keys.map(|key| (key, batch)));
        self.items[batch] += items;
        Some(batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_in_one_batch() {
        let mut dealer = Dealer::default();
        let mut place = |keys: &[u8], items| dealer.place(keys.iter().map(|&key| Digest([key; 32])), items);
        assert_eq!(place(&[1], 1), Some(0));
        assert_eq!(place(&[2], LEAST_BATCH_ITEMS), Some(0));
        assert_eq!(place(&[3], 1), Some(1));
        assert_eq!(place(&[4, 1], 1), Some(0));
        assert_eq!(place(&[4], 1), Some(0));
        assert_eq!(place(&[3, 5, 4], 1), None);
        assert_eq!(place(&[5], 1), Some(1));
    }
}
