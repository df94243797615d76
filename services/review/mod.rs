//! Serves the query API and the inbox, and turns decisions into commands.
//!
//! Reads Postgres. Writes only sessions, files and COMMANDS, so a crash can lose an answer and never a decision: a
//! request repeated with its `Idempotency-Key` gets the first result. [`claims`] also works delivery tasks,
//! [`snapshots`] marks a run as forced, and [`remap`] revises drafts through the ledger, a page in each transaction.

mod admin;
mod api;
mod blocks;
mod claims;
mod commands;
mod decisions;
mod draft_lookup;
mod drafts;
mod files;
mod history;
mod ids;
mod inbox;
mod outcomes;
mod payloads;
mod receipts;
mod remap;
mod replay;
mod results;
mod slack;
mod snapshots;
mod streamed;
mod waiting;

use std::sync::Arc;

pub use api::operations;
use axum::{extract::FromRequestParts, http::request::Parts, middleware::map_request};

use crate::{
    broker::Broker,
    config::Config,
    server::{
        Environment, Service, Waiters,
        auth::{Caller, Tokens},
        oidc::IdentityProvider,
        voucher::KeyCache,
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
    /// Unlike `store`, it refuses while the database is behind the broker.
    writing_store: Store,
    draft_lookup: draft_lookup::DraftLookup,
    results: results::Results,
    waiters: Waiters,
    claims: Arc<claims::Claims>,
    tokens: Tokens,
    oidc: Option<IdentityProvider>,
    voucher_key: KeyCache,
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
        writing_store: environment.store()?,
        draft_lookup: draft_lookup::DraftLookup::start(environment.store_to_read()?),
        results: results::Results::default(),
        waiters: Waiters::start(environment)?,
        claims: claims::Claims::new(environment)?,
        tokens: Tokens::of_everyone(&environment.config)?,
        oidc: IdentityProvider::of(&environment.config)?,
        shutdown: environment.stopping.clone(),
        voucher_key: KeyCache::default(),
    };
    // The inbox's pages and assets are the only routes outside the API.
    let routes = api::routes().into_router().merge(inbox::routes());
    // The test of what each route reveals finds the routes in this line.
    tracing::trace!("review serves {routes:?}");
    let loops = review.claims.loops();
    Ok(Service { routes: routes.layer(map_request(unpack_request)).with_state(Arc::new(review)), loops })
}

impl FromRequestParts<Arc<Review>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, review: &Arc<Review>) -> Result<Self, Problem> {
        review.tokens.authenticate(parts).cloned()
    }
}
