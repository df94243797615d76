//! Takes messages over HTTP and from polls, and stores them in INTAKE.
//!
//! Reads the config. Writes the broker, and answers only after its ack, so a crash loses nothing
//! that was acknowledged. It needs no database, and goes on accepting while that is down.

mod access;
mod handshake;
mod meta;
mod poll;
mod rows;
mod webhook;

use std::{collections::HashMap, sync::Arc};

use axum::{Router, middleware::map_response, routing::post};
use poll::Poller;

use crate::{
    broker::Broker,
    config::{Config, Source},
    domain::{Digest, limits},
    server::{Environment, Service, auth::Tokens},
    sources::signature::Verifier,
    support::http::Problem,
};

/// Room within the broker's limit for our headers.
const HEADER_ROOM_BYTES: usize = 16 * 1024;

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
    let routes = Router::new()
        .route(
            "/v1/intake/{source}",
            post(webhook::accept).get(handshake::get).head(handshake::probe).options(handshake::probe),
        )
        .route("/v1/intake/{source}/rows", post(rows::accept))
        .layer(map_response(access::ask_for_basic))
        .with_state(Arc::new(intake));
    Ok(Service { routes, ..service })
}

impl Intake {
    fn source(&self, name: &str) -> Result<&Source, Problem> {
        self.config
            .sources
            .get(name)
            .ok_or_else(|| Problem::not_found(format!("no source is named {}", limits::quote(name))))
    }

    fn body_limit(&self) -> usize {
        self.broker.max_message_bytes().saturating_sub(HEADER_ROOM_BYTES)
    }
}
