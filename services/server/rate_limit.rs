//! A source's `rate_limit`. Each process counts for itself, across its services and across reloads.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::http::StatusCode;

use crate::{
    config::Source,
    support::{
        http::Problem,
        meter::{Meter, Rate},
        metrics::METRICS,
    },
};

static METERS: Mutex<BTreeMap<String, Meter>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub struct RateLimited {
    detail: String,
    wait: Duration,
}

impl From<RateLimited> for Problem {
    fn from(RateLimited { detail, wait }: RateLimited) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail).retry_in(wait)
    }
}

/// Counts what a request hands in. Call it only once the sender is known, so that no stranger uses up the limit.
pub fn admit(name: &str, source: &Source, via: &str, count: usize) -> Result<(), RateLimited> {
    let Some(allowance) = source.rate_limit else { return Ok(()) };
    let rate = Rate { limit: allowance.limit.get(), per: allowance.per.0 };
    let mut meters = METERS.lock().unwrap_or_else(PoisonError::into_inner);
    let taken = meters.entry(name.to_owned()).or_default().take(count.max(1), rate, Instant::now());
    drop(meters);
    taken.map_err(|wait| {
        METRICS.count_rate_limited(name, via);
        let detail = format!(
            "the source {name} is over its `rate_limit` of {} in {}, so nothing was stored; try again in {} s",
            allowance.limit,
            allowance.per,
            wait.as_secs_f64().ceil()
        );
        RateLimited { detail, wait }
    })
}
