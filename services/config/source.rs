use std::sync::OnceLock;

use anyhow::{Context as _, ensure};
use axum::http::HeaderName;
use serde::Deserialize;

use super::{Handshake, KindFilter, Name, Poll, Provider, Rule, Scheme, Secret, Secrets, WebUrl};
use crate::domain::{
    Allowance, DateOrder, DecimalMark, Interval, Locale, MaxVanish, OnTie, VersionMode, Zone,
};

/// A configured producer.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Source {
    pub token: Option<Secret>,
    /// The header that holds the token, for a sender that cannot set `Authorization`.
    pub token_header: Option<String>,
    pub kinds: KindFilter,
    /// Setting this keeps a source's keys when it is renamed, or shares them with another source.
    pub namespace: Option<Name>,
    pub versions: VersionMode,
    on_tie: Option<OnTie>,
    timezone: Zone,
    date_order: Option<DateOrder>,
    decimal_mark: Option<DecimalMark>,
    pub provider: Option<Provider>,
    pub secret: Secrets,
    /// How far a signed timestamp may be from our clock.
    pub tolerance: Option<Interval>,
    /// The URL that the provider posts to, where it signs that.
    pub public_url: Option<WebUrl>,
    hmac: Option<Scheme>,
    pub handshake: Option<Handshake>,
    /// Further HTTP headers that the rules may read.
    headers: Vec<String>,
    pub rules: Vec<Rule>,
    pub poll: Option<Poll>,
    /// How much it may hand in over HTTP and MCP, in each process.
    pub rate_limit: Option<Allowance>,
    max_vanish: Option<MaxVanish>,
    #[serde(skip)]
    scheme: OnceLock<Scheme>,
    #[serde(skip)]
    reads_time: OnceLock<bool>,
}

impl Source {
    pub fn is_native(&self) -> bool {
        self.provider.is_none() && self.rules.is_empty()
    }

    pub fn on_tie(&self) -> OnTie {
        self.on_tie.or(self.provider.map(Provider::on_tie)).unwrap_or_default()
    }

    pub fn locale(&self) -> Locale {
        Locale { timezone: self.timezone, date_order: self.date_order, decimal_mark: self.decimal_mark }
    }

    /// Whether the same payload can give another proposal at another time.
    pub fn reads_time(&self) -> bool {
        *self.reads_time.get_or_init(|| self.rules.iter().any(Rule::reads_time))
    }

    pub fn max_vanish(&self) -> MaxVanish {
        self.poll.as_ref().and_then(|poll| poll.max_vanish).or(self.max_vanish).unwrap_or_default()
    }

    pub fn scheme(&self) -> &Scheme {
        self.scheme
            .get_or_init(|| self.hmac.clone().or(self.provider.map(Provider::scheme)).unwrap_or_default())
    }

    /// Whether an HTTP header travels with the message.
    pub fn keeps_header(&self, name: &str) -> bool {
        let Scheme { event_header, id_header, .. } = self.scheme();
        let listed = self.headers.iter().chain(event_header).chain(id_header).map(String::as_str);
        listed
            .chain(self.provider.map_or(&[][..], Provider::other_headers).iter().copied())
            .any(|kept| kept.eq_ignore_ascii_case(name))
    }

    pub(super) fn check(&self, has_public_url: bool) -> anyhow::Result<()> {
        ensure!(
            (self.provider == Some(Provider::Hmac)) == self.hmac.is_some(),
            "provider = \"hmac\" and an `hmac` table go together"
        );
        self.hmac.as_ref().map_or(Ok(()), Scheme::check)?;
        self.handshake.as_ref().map_or(Ok(()), Handshake::check)?;
        let is_signed = !self.secret.0.is_empty();
        ensure!(
            !is_signed || !self.scheme().header.is_empty(),
            "`secret` needs a provider that signs; this source takes a `token`"
        );
        ensure!(
            !is_signed
                || !self.scheme().signed().contains("{url}")
                || has_public_url
                || self.public_url.is_some(),
            "the provider signs the URL that it posts to, so set `public_url`"
        );
        let is_credential =
            |name: &String| ["authorization", "cookie"].contains(&name.to_lowercase().as_str());
        ensure!(
            !self.headers.iter().any(is_credential),
            "`headers` are stored with each message, so they may not hold credentials"
        );
        if let Some(name) = &self.token_header {
            ensure!(self.token.is_some(), "`token_header` needs a `token`");
            ensure!(name.parse::<HeaderName>().is_ok(), "`token_header` is not the name of a header");
            ensure!(
                !self.keeps_header(name),
                "{name} holds the token, so it may not be stored with each message"
            );
        }
        for (index, rule) in self.rules.iter().enumerate() {
            rule.check(self.versions).with_context(|| format!("rule {}", index + 1))?;
        }
        self.poll.as_ref().map_or(Ok(()), Poll::check)
    }
}
