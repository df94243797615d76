//! The routes that every process serves, and the watch that recreates a lost stream.

use std::{collections::BTreeMap, time::Duration};

use axum::{Json, Router, extract::State, http::StatusCode, routing::get};
use tokio::{sync::watch, time::timeout};

use crate::common::{
    backoff::Backoff,
    schemas,
    service::{Environment, Service},
    store::{self, Store},
    wire::Health,
};

const STREAM_CHECK_INTERVAL: Duration = Duration::from_secs(3);
const DATABASE_TIMEOUT: Duration = Duration::from_secs(2);

/// What is wrong with the streams, if anything.
type StreamFault = Option<String>;

pub fn start(environment: &Environment, create_streams: bool) -> Service {
    let (report, streams) = watch::channel(StreamFault::None);
    let routes = Router::new()
        .route("/healthz", get(async || Json(Health { ok: true, checks: BTreeMap::new() })))
        .route("/readyz", get(readiness))
        .route("/openapi.json", get(async || Json(schemas::openapi())))
        .with_state((environment.clone(), streams));
    let Environment { broker, shutdown, .. } = environment.clone();
    Service::with_routes(routes).with_loop(async move {
        let mut backoff = Backoff::new("use the streams");
        while shutdown.sleep(STREAM_CHECK_INTERVAL).await {
            if broker.is_connected()
                && let Some(result) = shutdown.unless_begun(broker.ensure_streams(create_streams)).await
            {
                report.send_replace(result.as_ref().err().map(|error| format!("{error:#}")));
                backoff.note(result);
            }
        }
    })
}

async fn readiness(
    State((environment, streams)): State<(Environment, watch::Receiver<StreamFault>)>,
) -> (StatusCode, Json<Health>) {
    let nats = match environment.broker.is_connected() {
        true => streams.borrow().clone(),
        false => Some("not connected".to_owned()),
    };
    let mut faults = vec![("nats", nats)];
    if let Some(store) = &environment.store {
        faults.push(("postgres", (!answers(store).await).then(|| "does not answer".to_owned())));
    }
    let ok = faults.iter().all(|(_, fault)| fault.is_none());
    let checks = faults
        .into_iter()
        .map(|(name, fault)| (name.to_owned(), fault.unwrap_or_else(|| "ok".into())))
        .collect();
    (if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(Health { ok, checks }))
}

async fn answers(store: &Store) -> bool {
    matches!(timeout(DATABASE_TIMEOUT, async { store::now(&mut *store.db().await?).await }).await, Ok(Ok(_)))
}
