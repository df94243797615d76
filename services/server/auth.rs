use std::{collections::HashMap, sync::Arc};

use anyhow::bail;
use axum::http::{HeaderMap, header};

use crate::{
    config::{Config, Role, Secret, User},
    domain::Digest,
    support::http::Problem,
};

/// Whoever holds a token.
#[derive(Clone)]
pub enum Actor {
    /// Sources may share a token.
    Sources(Vec<String>),
    User {
        name: String,
        user: Arc<User>,
    },
}

impl Actor {
    pub fn is_source(&self, source: &str) -> bool {
        matches!(self, Self::Sources(names) if names.iter().any(|name| name == source))
    }

    /// The user's name and limits, if they have at least this role.
    pub fn require(&self, role: Role) -> Result<(&str, &User), Problem> {
        match self {
            Self::User { name, user } if user.role >= role => Ok((name, user)),
            Self::User { name, user } => {
                Err(Problem::forbidden(format!("this needs the role {role}, and {name} is a {}", user.role)))
            }
            Self::Sources(_) => Err(Problem::forbidden("this needs a user's token, and yours is a source's")),
        }
    }

    /// For an admin's act on one kind or, with `None`, on what belongs to no single kind.
    pub fn require_admin_of(&self, kind: Option<&str>) -> Result<(), Problem> {
        let (name, user) = self.require(Role::Admin)?;
        match user.kinds.names() {
            Some(kinds) if kind.is_none_or(|kind| !kinds.contains(&kind)) => {
                Err(Problem::forbidden(format!(
                    "this concerns {}, and {name} is limited to {}",
                    kind.unwrap_or("every kind"),
                    kinds.join(", ")
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Tokens are looked up by hash, so the time taken says nothing about them.
#[derive(Default)]
pub struct Tokens(HashMap<Digest, Actor>);

impl Tokens {
    pub fn of_sources(config: &Config) -> anyhow::Result<Self> {
        let mut tokens = Self::default();
        for (name, source) in &config.sources {
            let Some(hash) = hash_of(source.token.as_ref(), &format!("sources.{name}.token"))? else {
                continue;
            };
            if let Actor::Sources(names) = tokens.0.entry(hash).or_insert(Actor::Sources(Vec::new())) {
                names.push(name.clone());
            }
        }
        Ok(tokens)
    }

    pub fn of_everyone(config: &Config) -> anyhow::Result<Self> {
        let mut tokens = Self::of_sources(config)?;
        for (name, user) in &config.users {
            let Some(hash) = hash_of(user.token.as_ref(), &format!("users.{name}.token"))? else { continue };
            match tokens.0.insert(hash, Actor::User { name: name.clone(), user: Arc::new(user.clone()) }) {
                Some(Actor::Sources(sources)) => bail!(Config::shared_token_error(&sources[0], name)),
                Some(Actor::User { name: other, .. }) => {
                    bail!(
                        "users.{other} and users.{name} have the same token, so a decision could not be told apart"
                    )
                }
                None => {}
            }
        }
        Ok(tokens)
    }

    pub fn holder(&self, token: &str) -> Option<&Actor> {
        self.0.get(&Self::proof(token))
    }

    /// What a session keeps of the token that opened it.
    pub fn proof(token: &str) -> Digest {
        Digest::of_concatenation(&[token.trim().as_bytes()])
    }

    pub fn proof_of(&self, user: &str) -> Option<Digest> {
        self.0
            .iter()
            .find(|(_, actor)| matches!(actor, Actor::User { name, .. } if name == user))
            .map(|(hash, _)| *hash)
    }

    pub fn authenticate(&self, headers: &HeaderMap) -> Result<&Actor, Problem> {
        let token = credentials(headers, "bearer")
            .ok_or_else(|| Problem::unauthorized("send the header `Authorization: Bearer <token>`"))?;
        self.holder(token).ok_or_else(|| Problem::unauthorized("the token is not valid here"))
    }
}

/// What follows the scheme in `Authorization`.
pub fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials)
}

fn hash_of(token: Option<&Secret>, setting: &str) -> anyhow::Result<Option<Digest>> {
    token.map(|token| Ok(Tokens::proof(&token.resolve(setting)?))).transpose()
}
