//! Who is calling: one source, known by its token.

use std::sync::{Arc, OnceLock};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use url::{Host, Url};
use uuid::Uuid;

use super::Mcp;
use crate::{
    config::{Config, Source},
    domain::Draft,
    server::rate_limit::RateLimited,
    store::drafts,
    support::http::Problem,
};

/// A source that takes native proposals and has its token to itself.
#[derive(Clone)]
pub(super) struct Agent {
    pub mcp: Arc<Mcp>,
    pub source: String,
    /// Set by a tool that met the rate limit, so that the transport can answer with its status.
    pub rate_limited: Arc<OnceLock<RateLimited>>,
}

impl FromRequestParts<Arc<Mcp>> for Agent {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, mcp: &Arc<Mcp>) -> Result<Self, Problem> {
        check_origin(&mcp.config, &parts.headers)?;
        let holder = mcp.tokens.authenticate(parts)?;
        match holder.visibility().sources().unwrap_or_default() {
            [source] if mcp.config.sources[source].is_native() => {
                Ok(Self { mcp: mcp.clone(), source: source.clone(), rate_limited: Arc::default() })
            }
            [source] => Err(Problem::forbidden(format!(
                "the source {source} has a provider or rules; give the agent a source without them"
            ))),
            sources => Err(Problem::forbidden(format!(
                "the sources {} share this token; give the agent a token of its own",
                sources.join(" and ")
            ))),
        }
    }
}

impl Agent {
    pub fn settings(&self) -> &Source {
        &self.mcp.config.sources[&self.source]
    }

    pub fn owns(&self, draft: &Draft) -> bool {
        draft.source == self.source
    }

    /// Another source's draft is one that does not exist.
    pub async fn draft(&self, id: Uuid) -> Result<Draft, Problem> {
        let draft = drafts::get(&mut *self.mcp.store.db().await?, id).await?;
        draft
            .filter(|draft| self.owns(draft))
            .ok_or_else(|| Problem::not_found(format!("you have no draft with the id {id}")))
    }
}

/// Keeps other sites' pages out, as MCP requires against DNS rebinding. A browser sends `Origin` with every
/// POST, so `Host` needs no list, and any name that leads here through an ingress or a cluster works.
fn check_origin(config: &Config, headers: &HeaderMap) -> Result<(), Problem> {
    let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
    let is_ours = |origin: Url| {
        let is_local = match origin.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        is_local || config.public_url.as_ref().is_some_and(|url| url.0.origin() == origin.origin())
    };
    match origin.to_str().ok().and_then(|origin| origin.parse().ok()).is_some_and(is_ours) {
        true => Ok(()),
        false => Err(Problem::forbidden("the request's Origin is neither `public_url` nor localhost")),
    }
}
