//! Takes messages over HTTP and stores them in INTAKE.
//!
//! Reads the config. Writes the broker, and answers only after its ack, so a crash loses nothing
//! that was acknowledged. It needs no database, and goes on accepting while that is down.

mod rows;
mod webhook;

use std::sync::Arc;

use axum::{Router, http::HeaderMap, routing::post};
use bytes::Bytes;
use chrono::Utc;
use uuid::Uuid;

use crate::common::{
    broker::Broker,
    config::{Config, Source},
    domain::{VersionMode, limits},
    http::{Problem, Tokens},
    mapping::{Message, Meta},
    service::{Environment, Service},
};

/// Room within the broker's limit for our headers.
const HEADER_ROOM_BYTES: usize = 16 * 1024;

struct Intake {
    config: Arc<Config>,
    broker: Broker,
    tokens: Tokens,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let intake = Intake {
        config: environment.config.clone(),
        broker: environment.broker.clone(),
        tokens: Tokens::of_sources(&environment.config)?,
    };
    let routes = Router::new()
        .route("/v1/intake/{source}", post(webhook::accept))
        .route("/v1/intake/{source}/rows", post(rows::accept))
        .with_state(Arc::new(intake));
    Ok(Service::with_routes(routes))
}

impl Intake {
    fn source(&self, name: &str) -> Result<&Source, Problem> {
        self.config
            .sources
            .get(name)
            .ok_or_else(|| Problem::not_found(format!("no source is named {}", limits::quote(name))))
    }

    fn require_token(&self, name: &str, headers: &HeaderMap) -> Result<(), Problem> {
        if !self.tokens.authenticate(headers)?.is_source(name) {
            // Not 403: some senders stop retrying for good on that.
            return Err(Problem::unauthorized("the token is another source's"));
        }
        Ok(())
    }

    fn body_limit(&self) -> usize {
        self.broker.max_message_bytes().saturating_sub(HEADER_ROOM_BYTES)
    }
}

fn message(name: &str, source: &Source, mut meta: Meta, payload: Bytes) -> Message {
    if source.versions == VersionMode::Arrival && meta.get(Meta::IDEMPOTENCY_KEY).is_none() {
        // Equal bytes may be a change back, so the broker must not take them for a repeat.
        meta.0.insert(Meta::NONCE.into(), Uuid::new_v4().to_string());
    }
    Message::new(name.to_owned(), meta.encode(), payload, Utc::now())
}
