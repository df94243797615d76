use std::{collections::HashMap, ops::Deref, sync::Arc};

use anyhow::bail;
use axum::http::{HeaderMap, header, request::Parts};

use super::guessing;
use crate::{
    config::{Config, Secret},
    domain::{Access, Digest, KnownBy, limits},
    support::http::Problem,
};

/// Whoever made a request, once a token, a session or Slack's signature has shown who they are.
#[derive(Clone)]
pub struct Caller(Arc<Access>);

impl Caller {
    pub fn new(access: Access) -> Self {
        Self(Arc::new(access))
    }
}

impl Deref for Caller {
    type Target = Access;

    fn deref(&self) -> &Access {
        &self.0
    }
}

/// Tokens are looked up by hash, so the time taken says nothing about them.
#[derive(Default)]
pub struct Tokens {
    holders: HashMap<Digest, Caller>,
    /// If none can be guessed, a short token is simply wrong.
    has_guessable: bool,
}

impl Tokens {
    pub fn of_sources(config: &Config) -> anyhow::Result<Self> {
        let (mut tokens, mut holders) = (Self::default(), HashMap::<Digest, Vec<String>>::new());
        for (name, source) in &config.sources {
            let Some(hash) = tokens.hash_of(source.token.as_ref(), &format!("sources.{name}.token"))? else {
                continue;
            };
            holders.entry(hash).or_default().push(name.clone());
        }
        tokens
            .holders
            .extend(holders.into_iter().map(|(hash, names)| (hash, Caller::new(Access::of_sources(names)))));
        Ok(tokens)
    }

    pub fn of_everyone(config: &Config) -> anyhow::Result<Self> {
        let mut tokens = Self::of_sources(config)?;
        for (name, user) in &config.users {
            let Some(hash) = tokens.hash_of(user.token.as_ref(), &format!("users.{name}.token"))? else {
                continue;
            };
            let Some(access) = config.access_of_user(name, KnownBy::Token) else { continue };
            let Some(earlier) = tokens.holders.insert(hash, Caller::new(access)) else { continue };
            if let Some([source, ..]) = earlier.visibility().sources() {
                bail!(Config::shared_token_error(source, name));
            }
            let other = earlier.user_name().unwrap_or_default();
            bail!(
                "users.{other} and users.{name} have the same token, so a decision could not be told apart"
            );
        }
        Ok(tokens)
    }

    fn hash_of(&mut self, token: Option<&Secret>, setting: &str) -> anyhow::Result<Option<Digest>> {
        let Some(token) = token.map(|token| token.resolve(setting)).transpose()? else { return Ok(None) };
        self.has_guessable |= limits::is_guessable(&token);
        Ok(Some(Self::proof(&token)))
    }

    /// Nothing limits guessing here, so a request's tokens go through [`Self::find`] first.
    pub fn holder(&self, token: &str) -> Option<&Caller> {
        self.holders.get(&Self::proof(token))
    }

    /// Finds a holder that `fits` among those of a request's tokens, within the limit on guessing.
    pub fn find(
        &self,
        request: &Parts,
        offered: &[impl AsRef<str>],
        fits: impl Fn(&Caller) -> bool,
    ) -> Result<Option<&Caller>, Problem> {
        let tokens = || offered.iter().map(|token| token.as_ref());
        let found =
            tokens().find_map(|token| Some((token, self.holder(token).filter(|holder| fits(holder))?)));
        let right = found.map(|(token, _)| token);
        if self.has_guessable && right.is_none_or(limits::is_guessable) {
            let short: Vec<&str> = tokens().filter(|token| limits::is_guessable(token)).collect();
            if !short.is_empty() {
                guessing::require_allowance(request, &short, right)?;
            }
        }
        if found.is_none() && !offered.is_empty() {
            guessing::note_failure("token");
        }
        Ok(found.map(|(_, holder)| holder))
    }

    /// What a session keeps of the token that opened it.
    pub fn proof(token: &str) -> Digest {
        Digest::of_concatenation(&[token.trim().as_bytes()])
    }

    pub fn proof_of(&self, user: &str) -> Option<Digest> {
        self.holders.iter().find(|(_, caller)| caller.user_name() == Some(user)).map(|(hash, _)| *hash)
    }

    pub fn authenticate(&self, request: &Parts) -> Result<&Caller, Problem> {
        let token = credentials(&request.headers, "bearer")
            .ok_or_else(|| Problem::unauthorized("send the header `Authorization: Bearer <token>`"))?;
        self.find(request, &[token], |_| true)?
            .ok_or_else(|| Problem::unauthorized("the token is not valid here"))
    }
}

/// What follows the scheme in `Authorization`.
pub fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials)
}
