//! Takes messages over HTTP and from polls, and stores them in INTAKE.
//!
//! Reads the config. Writes the broker, and answers only after its ack, so a crash loses nothing
//! that was acknowledged. It needs no database, and goes on accepting while that is down.

mod access;
mod handshake;
mod meta;
mod poll;
mod rows;
mod snapshots;
mod webhook;

use std::{collections::HashMap, sync::Arc};

use axum::{http::Method, middleware::map_response};
use poll::Poller;
use serde_json::json;

use crate::{
    broker::Broker,
    config::{Config, Source},
    contract::{
        Accepted, BeginRequest, BegunRun, Items, ROWS_PER_REQUEST, RowsQuery, Ticket,
        schemas::{Operation, Security},
    },
    domain::{Digest, SnapshotEnd, limits},
    server::{Api, Environment, Service, auth::Tokens},
    sources::signature::Verifier,
    support::http::Problem,
};

struct Intake {
    config: Arc<Config>,
    broker: Broker,
    tokens: Tokens,
    verifiers: HashMap<String, Verifier>,
    handshake_tokens: HashMap<String, Digest>,
    refusal_log: access::RefusalLog,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let (mut service, mut verifiers) = (Service::default(), HashMap::new());
    for (name, source) in &environment.config.sources {
        verifiers.extend(
            Verifier::for_source(&environment.config, name, source)?.map(|verifier| (name.clone(), verifier)),
        );
        if let Some(poll) = &source.poll {
            service = service.with_loop(Poller::new(environment, name, poll)?.run());
        }
    }
    let intake = Intake {
        verifiers,
        config: environment.config.clone(),
        broker: environment.broker.clone(),
        tokens: Tokens::of_sources(&environment.config)?,
        handshake_tokens: handshake::tokens(&environment.config)?,
        refusal_log: access::RefusalLog::default(),
    };
    let routes =
        routes().into_router().layer(map_response(access::ask_for_basic)).with_state(Arc::new(intake));
    Ok(Service { routes, ..service })
}

pub fn operations() -> Vec<Operation> {
    routes().operations
}

fn routes() -> Api<Arc<Intake>> {
    const PATH: &str = "/v1/intake/{source}";
    let probe = |method, id, summary| Operation::new(method, PATH, id, summary).public().problems(&[404]);
    Api::new()
        .route(
            webhook::accept,
            Operation::post(
                PATH,
                "intake",
                "Hand in one message; a source with a provider or rules takes any body",
            )
            .security(Security::SourceToken)
            .rate_limited()
            .idempotent()
            .body_of_proposals()
            .answer::<Accepted>(),
        )
        .route(
            handshake::get,
            Operation::get(
                PATH,
                "intakeHandshake",
                "Answer the challenge that the source's `handshake` describes",
            )
            .security(Security::OptionalSourceToken)
            .problems(&[404, 405])
            .answer_as("text/plain", json!({"type": "string"}))
            .answer_as("application/json", json!({"type": "object"})),
        )
        .route(handshake::probe, probe(Method::HEAD, "intakeProbe", "Check that the source exists"))
        .route(
            handshake::probe,
            probe(Method::OPTIONS, "intakeOptions", "Ask for leave to post, as a CloudEvents sender does"),
        )
        .route(
            rows::accept,
            Operation::post(
                "/v1/intake/{source}/rows",
                "intakeRows",
                "Hand in up to 1,000 rows, each as a message of its own",
            )
            .security(Security::SourceToken)
            .rate_limited()
            .query::<RowsQuery>()
            .body_as("application/json", json!({"type": "array", "items": {}, "maxItems": ROWS_PER_REQUEST}))
            .answer::<Items<Ticket>>(),
        )
        .route(
            snapshots::begin,
            Operation::post(
                "/v1/intake/{source}/snapshots",
                "beginSnapshot",
                "Begin a run whose rows are the whole truth",
            )
            .security(Security::SourceToken)
            .body::<BeginRequest>()
            .answer::<BegunRun>(),
        )
        .route(
            snapshots::end,
            Operation::post(
                "/v1/intake/{source}/snapshots/end",
                "endSnapshot",
                "End a snapshot, which withdraws what it lacks",
            )
            .security(Security::SourceToken)
            .rate_limited()
            .body::<SnapshotEnd>()
            .answer::<BegunRun>(),
        )
}

impl Intake {
    fn source(&self, name: &str) -> Result<&Source, Problem> {
        self.config
            .sources
            .get(name)
            .ok_or_else(|| Problem::not_found(format!("no source is named {}", limits::quote(name))))
    }

    fn body_limit(&self) -> usize {
        self.broker.max_payload_bytes()
    }
}
