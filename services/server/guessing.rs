//! Slows failed authentication, and limits the guessing of short tokens. The counts are the process's, so a
//! reload clears none.
//!
//! A delay alone limits nothing, since a guesser need not wait for it. A limit must also turn the right guess
//! away, which lets a stranger lock its holder out. So a long token, which nobody can guess, always passes.
//! Short ones share an allowance, and the clients that have shown one get another, which strangers cannot use up.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    net::SocketAddr,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    extract::ConnectInfo,
    http::{StatusCode, header, request::Parts},
};

use crate::{
    domain::limits,
    support::{
        http::{self, Problem},
        meter::{Meter, Rate},
        metrics::METRICS,
    },
};

/// Failures beyond these are answered late.
const PROMPT_FAILURES: Rate = Rate { limit: 10, per: Duration::from_secs(2) };
/// For wrong short tokens that differ.
const GUESSES: Rate = Rate { limit: 30, per: Duration::from_secs(300) };
/// The most connections, senders and wrong tokens that are remembered, of each.
const REMEMBERED: usize = 10_000;

static FAILURES: LazyLock<Mutex<Meter>> = LazyLock::new(Mutex::default);
static GUESSERS: LazyLock<Mutex<Guessers>> = LazyLock::new(Mutex::default);
/// Its key is secret, so nobody can pick values whose hashes are equal.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts a wrong token, signature or link, and delays the request's answer if there have been many.
pub fn note_failure(credential: &str) {
    let is_prompt = lock(&FAILURES).take(1, PROMPT_FAILURES, Instant::now()).is_ok();
    METRICS.count_auth_failure(credential, if is_prompt { "refused" } else { "delayed" });
    if !is_prompt {
        http::delay_answer();
    }
}

/// Fails if the request may not learn whether its short tokens are right. `right` is the one that is.
pub(super) fn require_allowance(request: &Parts, short: &[&str], right: Option<&str>) -> Result<(), Problem> {
    let hash = |token: &str| HASHER.hash_one(token.trim());
    let offered = Vec::from_iter(short.iter().map(|token| hash(token)));
    let (client, right) = (Client::of(request), right.map(hash));
    let allowed = lock(&GUESSERS).allow(client, &offered, right, Instant::now());
    allowed.map_err(|wait| {
        METRICS.count_auth_failure("token", "unchecked");
        http::delay_answer();
        let detail = format!(
            "too many wrong tokens have been tried, so those of under {} characters are not checked for now; try again in {} s",
            limits::LONG_TOKEN_CHARACTERS,
            wait.as_secs_f64().ceil()
        );
        // The token may be right, and every client of ours or of others knows to repeat after a 503.
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", detail).retry_in(wait)
    })
}

/// What a client is known by: its connection, or failing that, where it says it is and what it runs.
///
/// No proxy needs to be trusted. A made-up header only makes a stranger, and all strangers share one allowance.
#[derive(Clone, Copy)]
struct Client([u64; 2]);

impl Client {
    fn of(request: &Parts) -> Self {
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.0);
        let forwarded = request.headers.get_all("x-forwarded-for").iter().next_back();
        let sender = (peer.map(|peer| peer.ip()), forwarded, request.headers.get(header::USER_AGENT));
        let sender = HASHER.hash_one(sender);
        Self([HASHER.hash_one((sender, peer)), sender])
    }
}

/// Clients and tokens are held as hashes.
#[derive(Default)]
struct Guessers {
    /// For each of the two things that a client is known by, the first right token that it showed.
    known: [HashMap<u64, u64>; 2],
    /// One for strangers, and two for each token, so a token's holder gains little by posing as many clients.
    meters: HashMap<Option<(usize, u64)>, Meter>,
    /// A client that repeats an outdated token is not guessing.
    wrong: HashSet<u64>,
}

impl Guessers {
    fn allow(
        &mut self,
        client: Client,
        offered: &[u64],
        right: Option<u64>,
        now: Instant,
    ) -> Result<(), Duration> {
        let group = (0..2).find_map(|way| Some((way, *self.known[way].get(&client.0[way])?)));
        let meter = self.meters.entry(group).or_default();
        let Some(right) = right else {
            meter.take(offered.iter().filter(|token| !self.wrong.contains(token)).count(), GUESSES, now)?;
            if self.wrong.len() + offered.len() > REMEMBERED {
                self.wrong.clear();
            }
            self.wrong.extend(offered);
            return Ok(());
        };
        meter.take(0, GUESSES, now)?;
        for (known, id) in self.known.iter_mut().zip(client.0) {
            if known.len() >= REMEMBERED && !known.contains_key(&id) {
                forget_largest_group(known);
            }
            known.entry(id).or_insert(right);
        }
        Ok(())
    }
}

/// So the holder of one token cannot push out the few clients of another.
fn forget_largest_group(known: &mut HashMap<u64, u64>) {
    let mut sizes: HashMap<u64, usize> = HashMap::new();
    known.values().for_each(|token| *sizes.entry(*token).or_default() += 1);
    let largest = sizes.into_iter().max_by_key(|(_, size)| *size).map(|(token, _)| token);
    known.retain(|_, token| Some(*token) != largest);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tokens_holder_who_poses_as_many_clients_gets_few_guesses_and_pushes_nobody_out() {
        let (mut guessers, now) = (Guessers::default(), Instant::now());
        let (rightful, many) = (Client([0, 0]), 1..REMEMBERED as u64 * 5 / 2);
        guessers.allow(rightful, &[1], Some(1), now).unwrap();
        for id in many.clone() {
            guessers.allow(Client([id, id]), &[2], Some(2), now).unwrap();
        }
        assert!(guessers.known.iter().all(|known| known.len() <= REMEMBERED));
        let checked = many.filter(|id| guessers.allow(Client([*id, *id]), &[id + 2], None, now).is_ok());
        assert_eq!(checked.count(), 2 * GUESSES.limit as usize);
        assert_eq!(guessers.allow(rightful, &[1], Some(1), now), Ok(()));
    }
}
