//! Serves the query API and the inbox, and turns decisions into commands.
//!
//! Reads Postgres. Writes only sessions and COMMANDS, so a crash can lose an answer and never a decision: a
//! request repeated with its `Idempotency-Key` gets the first result.

mod admin;
mod commands;
mod draft_lookup;
mod drafts;
mod inbox;
mod outcomes;
mod receipts;
mod slack;
mod streamed;
mod waiting;

use std::sync::Arc;

use axum::{
    Router,
    extract::FromRequestParts,
    http::request::Parts,
    middleware::map_request,
    routing::{get, post},
};

use crate::{
    broker::Broker,
    config::Config,
    domain::Verb,
    server::{
        Environment, Service,
        auth::{Caller, Tokens},
    },
    store::Store,
    support::{
        http::{Problem, unpack_request},
        shutdown::Shutdown,
    },
};

struct Review {
    config: Arc<Config>,
    broker: Broker,
    store: Store,
    draft_lookup: draft_lookup::DraftLookup,
    tokens: Tokens,
    slack: Option<Arc<slack::Interactions>>,
    shutdown: Shutdown,
}

type State = axum::extract::State<Arc<Review>>;

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let review = Review {
        slack: environment.config.slack.as_ref().map(slack::Interactions::new).transpose()?.map(Arc::new),
        config: environment.config.clone(),
        broker: environment.broker.clone(),
        store: environment.store_to_read()?,
        draft_lookup: draft_lookup::DraftLookup::start(environment.store_to_read()?),
        tokens: Tokens::of_everyone(&environment.config)?,
        shutdown: environment.shutdown.clone(),
    };
    let mut routes = Router::new()
        .merge(inbox::routes())
        .route("/v1/slack/interactions", post(slack::click))
        .route("/v1/receipts/{receipt}", get(receipts::get))
        .route("/v1/tickets", post(receipts::redeem))
        .route("/v1/outcomes", get(outcomes::list))
        .route("/v1/replays", post(outcomes::replay))
        .route("/v1/polls", get(outcomes::polls))
        .route("/v1/keys/{key}/reset", post(admin::reset))
        .route("/v1/pause", post(admin::pause))
        .route("/v1/resume", post(admin::resume))
        .route("/v1/guards", get(admin::guards))
        .route("/v1/status", get(admin::status))
        .route("/v1/held", get(admin::held))
        .route("/v1/drafts/{id}/release", post(admin::release))
        .route("/v1/drafts", get(drafts::list))
        .route("/v1/drafts/{id}", get(drafts::get))
        .route("/v1/drafts/{id}/events", get(drafts::history))
        .route("/v1/commands/{id}", get(commands::result));
    for verb in Verb::public() {
        let handler =
            move |state, caller, id, headers, body| commands::give(verb, state, caller, id, headers, body);
        routes = routes.route(&format!("/v1/drafts/{{id}}/{verb}"), post(handler));
    }
    Ok(Service::with_routes(routes.layer(map_request(unpack_request)).with_state(Arc::new(review))))
}

impl FromRequestParts<Arc<Review>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, review: &Arc<Review>) -> Result<Self, Problem> {
        review.tokens.authenticate(&parts.headers).cloned()
    }
}
