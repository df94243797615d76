//! `/metrics`. Gauges are read at each scrape, and only by a projector, since all would say the same.

use std::{sync::atomic::AtomicU64, time::Duration};

use axum::{extract::State, http::header, response::IntoResponse};
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::{Api, Environment, health::Monitor, status};
use crate::{
    contract::{SystemStatus, schemas::Operation},
    support::metrics::{METRICS, seconds_since},
};

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const STATUS_TIMEOUT: Duration = Duration::from_secs(6);

pub fn routes() -> Api<Monitor> {
    Api::new().route(
        scrape,
        Operation::get(
            "/metrics",
            "metrics",
            "Metrics for Prometheus, unless they have an address of their own",
        )
        .public()
        .answer_as("application/openmetrics-text", serde_json::json!({"type": "string"})),
    )
}

async fn scrape(State(monitor): State<Monitor>) -> impl IntoResponse {
    let mut registry = Registry::with_prefix("draftgate");
    METRICS.register(&mut registry);
    let (health, status) =
        tokio::join!(monitor.health(), system_status(&monitor.environment, monitor.has_gauges));
    gauge(&mut registry, "ready", "1 if this process can do its work", "", [("", health.ok.into())]);
    status.iter().for_each(|status| gauges(&mut registry, status));
    let mut text = String::new();
    _ = encode(&mut text, &registry);
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], text)
}

async fn system_status(environment: &Environment, is_wanted: bool) -> Option<SystemStatus> {
    let store = environment.store.as_ref().filter(|_| is_wanted)?;
    let read =
        async { status::read(&environment.config, &mut *store.db().await?, &environment.broker).await };
    tokio::time::timeout(STATUS_TIMEOUT, read).await.ok()?.ok()
}

/// Registers a gauge. An empty `label` means that it has no labels.
fn gauge<'a>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    label: &'static str,
    values: impl IntoIterator<Item = (&'a str, f64)>,
) {
    let family = Family::<Vec<(&str, String)>, Gauge<f64, AtomicU64>>::default();
    for (labelled, value) in values {
        family
            .get_or_create(&Vec::from_iter((!label.is_empty()).then(|| (label, labelled.to_owned()))))
            .set(value);
    }
    registry.register(name, help, family);
}

fn gauges(registry: &mut Registry, status: &SystemStatus) {
    let age = |time: Option<_>| time.map_or(0.0, seconds_since);
    let lag = status
        .backlog
        .iter()
        .flat_map(|backlog| [("intake", backlog.intake as f64), ("commands", backlog.commands as f64)]);
    gauge(registry, "consumer_lag", "Messages stored and not yet worked", "stream", lag);
    let outboxes =
        [("events", age(status.oldest_queued_event)), ("messages", age(status.oldest_queued_message))];
    gauge(registry, "outbox_age_seconds", "Age of the oldest unpublished row", "outbox", outboxes);
    let drafts = [("pending", status.pending_drafts as f64), ("failed", status.failed_sends as f64)];
    gauge(registry, "drafts", "Drafts that wait for a person", "status", drafts);
    let sends = [("claimed", status.claims.claimed as f64), ("unclaimed", status.claims.unclaimed as f64)];
    gauge(registry, "claim_sends", "Approved drafts that a source delivers", "state", sends);
    for (name, help, value) in [
        ("oldest_unclaimed_send_age_seconds", "0 if none waits", age(status.claims.oldest_unclaimed)),
        ("oldest_pending_draft_age_seconds", "0 if none is pending", age(status.oldest_pending_draft)),
        ("oldest_queued_copy_age_seconds", "0 if the broker has all copies", age(status.oldest_queued_copy)),
        ("stuck_messages", "Messages that the database cannot work", status.stuck_messages.total as f64),
        ("held_sends", "Approved drafts that wait for an admin's release", status.held_sends as f64),
        ("scheduled_sends", "Approved drafts that are not yet due", status.scheduled_sends.total as f64),
        ("retried_sends", "Approved drafts whose last attempt failed", status.retried_sends.total as f64),
        ("unwritten_drafts", "Pending drafts whose writer failed", status.unwritten_drafts.total as f64),
        ("blocked_recipients", "Recipients who must not be contacted", status.blocked_recipients as f64),
        ("pauses", "Pauses in force", status.pauses.len() as f64),
        ("database_behind", "1 if the database is behind the broker", status.database_is_behind.into()),
    ] {
        gauge(registry, name, help, "", [("", value)]);
    }
    let good_runs = status
        .polls
        .iter()
        .filter_map(|poll| Some((&*poll.source, poll.last_good_run.as_ref()?.at.timestamp() as f64)));
    gauge(
        registry,
        "poll_last_good_run_timestamp_seconds",
        "When a poll last succeeded",
        "source",
        good_runs,
    );
    let refusals =
        status.refused_webhooks.iter().map(|refused| (&*refused.source, refused.at.timestamp() as f64));
    gauge(
        registry,
        "webhook_last_refused_timestamp_seconds",
        "When a token or signature was last wrong, if within a day",
        "source",
        refusals,
    );
    let failing = status.polls.iter().map(|poll| (&*poll.source, poll.is_failing().into()));
    gauge(registry, "poll_failing", "1 if a poll's last run failed", "source", failing);
    let blocked = status.snapshots.iter().map(|report| (&*report.source, report.is_blocked().into()));
    gauge(
        registry,
        "snapshot_blocked",
        "1 if the last snapshot was held, invalid or cut short",
        "source",
        blocked,
    );
    let failing = status.gateways.iter().map(|gateway| (&*gateway.name, gateway.error.is_some().into()));
    gauge(registry, "gateway_failing", "1 if a gateway's server did not list its tools", "gateway", failing);
}
