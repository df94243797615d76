//! The routes that every process serves, and the watch over its streams and its database.

use std::{collections::BTreeMap, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Api, Environment, process::Options};
use crate::{
    broker::IfMissing,
    contract::{Health, Stream, schemas::Operation},
    store::{self, StoreError},
    support::backoff::Backoff,
};

const WATCH_INTERVAL: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Monitor {
    pub environment: Environment,
    pub has_gauges: bool,
    openapi: fn() -> Value,
    /// What was last found wrong with the streams' settings, if anything.
    stream_fault: tokio::sync::watch::Receiver<Option<String>>,
}

pub fn routes() -> Api<Monitor> {
    Api::new()
        .route(
            async || Json(Health { ok: true, checks: BTreeMap::new() }),
            Operation::get("/healthz", "health", "The process is running").public().answer::<Health>(),
        )
        .route(
            readiness,
            Operation::get("/readyz", "readiness", "The process can do its work; 503 if not")
                .public()
                .readiness_check()
                .answer::<Health>(),
        )
        .route(
            async |State(monitor): State<Monitor>| Json((monitor.openapi)()),
            Operation::get("/openapi.json", "openapi", "This document")
                .public()
                .answer_as("application/json", json!({"type": "object"})),
        )
}

/// The watch lasts for the whole process, so that a reload does not make it forget a fault.
pub fn start(environment: &Environment, options: &Options) -> (impl Future<Output = ()> + use<>, Monitor) {
    let Options { migrate, has_gauges, openapi, .. } = *options;
    let missing_streams = if migrate { IfMissing::Create } else { IfMissing::Fail };
    let (report, stream_fault) = tokio::sync::watch::channel(None);
    let monitor = Monitor { environment: environment.clone(), has_gauges, openapi, stream_fault };
    let environment = environment.clone();
    let watch = async move {
        let Environment { broker, stopping: shutdown, .. } = &environment;
        let mut backoff = Backoff::new("use the streams");
        while shutdown.sleep(WATCH_INTERVAL).await {
            if broker.is_connected()
                && let Some(result) = shutdown.unless_begun(broker.ensure_streams(missing_streams)).await
            {
                report.send_replace(result.as_ref().err().map(|error| format!("{error:#}")));
                backoff.note(result);
                // A restore into the same database breaks no connection, so only this can notice it.
                database_fault(&environment).await;
            }
        }
    };
    (watch, monitor)
}

async fn readiness(State(monitor): State<Monitor>) -> (StatusCode, Json<Health>) {
    let health = monitor.health().await;
    (if health.ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(health))
}

impl Monitor {
    pub fn of(&self, environment: &Environment) -> Self {
        Self { environment: environment.clone(), ..self.clone() }
    }

    pub async fn health(&self) -> Health {
        let (nats, postgres) =
            tokio::join!(broker_fault(&self.environment), database_fault(&self.environment));
        let mut faults = vec![("nats", nats.or_else(|| self.stream_fault.borrow().clone()))];
        faults.extend(self.environment.store.as_ref().map(|_| ("postgres", postgres)));
        let ok = faults.iter().all(|(_, fault)| fault.is_none());
        let checks =
            faults.into_iter().map(|(name, fault)| (name.to_owned(), fault.unwrap_or_else(|| "ok".into())));
        Health { ok, checks: checks.collect() }
    }
}

/// Sends the broker a request, since a stalled broker still looks connected for some seconds.
async fn broker_fault(environment: &Environment) -> Option<String> {
    match timeout(PROBE_TIMEOUT, environment.broker.existing_stream(Stream::Intake)).await {
        Ok(answer) => answer.err().map(|error| error.to_string()),
        Err(_) => Some("does not answer".to_owned()),
    }
}

async fn database_fault(environment: &Environment) -> Option<String> {
    let store = environment.store.as_ref()?;
    let check = async {
        let mut db = store.db().await?;
        store::require_writable(&mut db).await?;
        store::require_known_format(&mut db).await?;
        environment.continuity.check(&mut db).await?;
        store::failover::require_no_promotion(&mut db).await
    };
    match timeout(PROBE_TIMEOUT, check).await {
        Ok(Ok(())) => None,
        Ok(Err(
            error @ (StoreError::Behind
            | StoreError::ReadOnly
            | StoreError::Promoted
            | StoreError::LaterFormat(_)
            | StoreError::Unchecked(_)),
        )) => Some(error.to_string()),
        _ => Some("does not answer".to_owned()),
    }
}
