//! What this process has counted. Every label value comes from the code or the config, never from
//! a message, so the number of series is bounded.

use std::sync::LazyLock;

use chrono::Utc;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::domain::Time;

type Labels = [(&'static str, String); 2];

pub struct Metrics {
    outcomes: Family<Labels, Counter>,
    intake_refusals: Family<Labels, Counter>,
    auth_failures: Family<Labels, Counter>,
    rate_limited: Family<Labels, Counter>,
    snapshots: Family<Labels, Counter>,
    commands: Family<Labels, Counter>,
    deliveries: Family<Labels, Counter>,
    gateway_calls: Family<Labels, Counter>,
    model_tokens: Family<Labels, Counter>,
    mcp_calls: Family<Labels, Counter>,
    sign_ins: Family<Labels, Counter>,
    notices: Family<Labels, Counter>,
    requests: Family<Labels, Histogram, fn() -> Histogram>,
    waiters: Gauge,
    reloads: Counter,
    config_refused: Gauge,
    pub projection_delay: Histogram,
    pub command_delay: Histogram,
    pub delivery_duration: Histogram,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    outcomes: Family::default(),
    intake_refusals: Family::default(),
    auth_failures: Family::default(),
    rate_limited: Family::default(),
    snapshots: Family::default(),
    commands: Family::default(),
    deliveries: Family::default(),
    gateway_calls: Family::default(),
    model_tokens: Family::default(),
    mcp_calls: Family::default(),
    sign_ins: Family::default(),
    notices: Family::default(),
    requests: Family::new_with_constructor(seconds),
    waiters: Gauge::default(),
    reloads: Counter::default(),
    config_refused: Gauge::default(),
    projection_delay: seconds(),
    command_delay: seconds(),
    delivery_duration: seconds(),
});

/// Makes a histogram whose buckets reach from a millisecond to about three minutes.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 3.0, 12))
}

fn labels(names: [&'static str; 2], values: [&str; 2]) -> Labels {
    [0, 1].map(|index| (names[index], values[index].to_owned()))
}

pub fn seconds_since(time: Time) -> f64 {
    (Utc::now() - time).as_seconds_f64().max(0.0)
}

/// Counts in a gauge for as long as it lives.
pub struct Counted<'a>(&'a Gauge);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn count_waiter(&self) -> Counted<'_> {
        self.waiters.inc();
        Counted(&self.waiters)
    }

    pub fn count_reload(&self, is_in_force: bool) {
        self.reloads.inc_by(is_in_force.into());
        self.config_refused.set((!is_in_force).into());
    }

    pub fn count_outcomes(&self, source: &str, outcome: &str, count: u64) {
        self.outcomes.get_or_create(&labels(["source", "outcome"], [source, outcome])).inc_by(count);
    }

    pub fn count_intake_refusal(&self, source: &str, cause: &str) {
        self.intake_refusals.get_or_create(&labels(["source", "cause"], [source, cause])).inc();
    }

    pub fn count_auth_failure(&self, credential: &str, result: &str) {
        self.auth_failures.get_or_create(&labels(["credential", "result"], [credential, result])).inc();
    }

    pub fn count_rate_limited(&self, source: &str, via: &str) {
        self.rate_limited.get_or_create(&labels(["source", "via"], [source, via])).inc();
    }

    pub fn count_snapshot(&self, source: &str, state: &str) {
        self.snapshots.get_or_create(&labels(["source", "state"], [source, state])).inc();
    }

    pub fn count_command(&self, verb: &str, result: &str) {
        self.commands.get_or_create(&labels(["verb", "result"], [verb, result])).inc();
    }

    pub fn count_gateway_call(&self, gateway: &str, result: &str) {
        self.gateway_calls.get_or_create(&labels(["gateway", "result"], [gateway, result])).inc();
    }

    pub fn count_delivery(&self, kind: &str, result: &str) {
        self.deliveries.get_or_create(&labels(["kind", "result"], [kind, result])).inc();
    }

    pub fn count_notice(&self, notice: &str, result: &str) {
        self.notices.get_or_create(&labels(["notice", "result"], [notice, result])).inc();
    }

    pub fn count_tokens(&self, model: &str, direction: &str, tokens: u32) {
        self.model_tokens
            .get_or_create(&labels(["model", "direction"], [model, direction]))
            .inc_by(tokens.into());
    }

    pub fn count_mcp_call(&self, tool: &str, result: &str) {
        self.mcp_calls.get_or_create(&labels(["tool", "result"], [tool, result])).inc();
    }

    pub fn count_sign_in(&self, method: &str, result: &str) {
        self.sign_ins.get_or_create(&labels(["method", "result"], [method, result])).inc();
    }

    pub fn time_request(&self, route: &str, status: &str, seconds: f64) {
        self.requests.get_or_create(&labels(["route", "status"], [route, status])).observe(seconds);
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register("outcomes", "Items projected", self.outcomes.clone());
        registry.register(
            "intake_refusals",
            "Requests with a wrong token or signature",
            self.intake_refusals.clone(),
        );
        registry.register("auth_failures", "Wrong or unchecked credentials", self.auth_failures.clone());
        registry.register("rate_limited", "Requests over a source's rate limit", self.rate_limited.clone());
        registry.register("snapshots", "Snapshots that are over", self.snapshots.clone());
        registry.register("commands", "Commands applied or refused", self.commands.clone());
        registry.register("gateway_calls", "Calls that agents made of a gateway", self.gateway_calls.clone());
        registry.register("deliveries", "Delivery attempts", self.deliveries.clone());
        registry.register("notices", "Attempts to mail or post a notice", self.notices.clone());
        registry.register("waiters", "Requests that wait for a decision", self.waiters.clone());
        registry.register("config_reloads", "Configs put in force since the start", self.reloads.clone());
        registry.register("config_refused", "1 if the last reload failed", self.config_refused.clone());
        registry.register("model_tokens", "Tokens that models have reported", self.model_tokens.clone());
        registry.register("mcp_calls", "Tool calls over MCP", self.mcp_calls.clone());
        registry.register("sign_ins", "Attempts to sign in to the inbox", self.sign_ins.clone());
        registry.register("http_request_duration_seconds", "Time to answer", self.requests.clone());
        registry.register(
            "projection_delay_seconds",
            "From a message's arrival to its commit",
            self.projection_delay.clone(),
        );
        registry.register(
            "command_delay_seconds",
            "From a command's arrival to its commit",
            self.command_delay.clone(),
        );
        registry.register(
            "delivery_duration_seconds",
            "Length of a delivery attempt",
            self.delivery_duration.clone(),
        );
    }
}
