//! The TOML configuration. Loading checks everything but secrets, which each service resolves
//! for itself.

mod kind;
mod poll;
mod provider;
mod retention;
mod rule;
mod secret;
mod source;
mod user;
mod values;

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context as _, bail};
use serde::Deserialize;

pub use kind::Kind;
use kind::KindSettings;
pub use poll::Poll;
pub use provider::{Algorithm, Encoding, Provider, Scheme, TimestampFormat};
pub use retention::Retention;
pub use rule::Rule;
pub use secret::{Secret, Secrets};
pub use source::Source;
pub use user::{Role, User};
pub use values::{Interval, KindFilter, KindName, Name, WebUrl};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct File {
    prefix: Option<Name>,
    public_url: Option<WebUrl>,
    sources: BTreeMap<Name, Source>,
    users: BTreeMap<String, User>,
    defaults: KindSettings,
    retention: Retention,
    kinds: BTreeMap<KindName, KindSettings>,
}

pub struct Config {
    /// The first token of every subject.
    pub prefix: String,
    /// Where the outside reaches us.
    pub public_url: Option<WebUrl>,
    pub sources: BTreeMap<String, Source>,
    pub users: BTreeMap<String, User>,
    pub retention: Retention,
    kinds: BTreeMap<String, Kind>,
    other_kinds: Kind,
}

impl Config {
    /// With no file, there are no sources and no users, so nothing is open.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Self::parse("") };
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the config {}", path.display()))?;
        Self::parse(&text).with_context(|| format!("bad config in {}", path.display()))
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let file: File = toml::from_str(text).map_err(|error| locate(text, &error))?;
        let kinds = file.kinds.into_iter().map(|(name, settings)| (name.0, settings.over(&file.defaults)));
        let config = Self {
            prefix: file.prefix.map_or_else(|| "draftgate".into(), |name| name.0),
            sources: file.sources.into_iter().map(|(name, source)| (name.0, source)).collect(),
            public_url: file.public_url,
            users: file.users,
            retention: file.retention,
            kinds: kinds.collect(),
            other_kinds: KindSettings::default().over(&file.defaults),
        };
        config.check()?;
        Ok(config)
    }

    pub fn kind(&self, name: &str) -> &Kind {
        self.kinds.get(name).unwrap_or(&self.other_kinds)
    }

    pub fn shared_token_error(source: &str, user: &str) -> String {
        format!("sources.{source} and users.{user} have the same token, which would let a producer approve")
    }

    fn check(&self) -> anyhow::Result<()> {
        for (name, source) in &self.sources {
            source.check(self.public_url.is_some()).with_context(|| format!("sources.{name}"))?;
        }
        for (user_name, user) in &self.users {
            user::check_name(user_name).with_context(|| format!("users.{user_name}"))?;
            let shares_token = |source: &Source| source.token.is_some() && source.token == user.token;
            if let Some((source_name, _)) = self.sources.iter().find(|(_, source)| shares_token(source)) {
                bail!(Self::shared_token_error(source_name, user_name));
            }
        }
        Ok(())
    }
}

/// Names the line without quoting it, as the library would: it may hold a secret.
fn locate(text: &str, error: &toml::de::Error) -> anyhow::Error {
    match error.span().and_then(|span| text.get(..span.start)) {
        Some(before) => anyhow::anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message()),
        None => anyhow::anyhow!("{}", error.message()),
    }
}
