//! Secrets that others could guess, or that are missing.

use super::Warning;
use crate::{
    config::{Config, Secret},
    domain::limits::{self, LONG_TOKEN_CHARACTERS},
};

impl Config {
    /// Lists the secrets, each with the name of its setting.
    pub fn secrets(&self) -> Vec<(String, &Secret)> {
        [tokens(self), other_secrets(self)].concat()
    }
}

pub(super) fn check(config: &Config) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (setting, secret) in config.secrets() {
        if secret.literal().is_some_and(looks_like_a_variable) {
            let what = format!("{setting} looks like a variable, but those very characters are the secret");
            warnings.push(Warning::new(
                what,
                "write it as \"env:NAME\" or \"file:PATH\", with nothing around it",
            ));
        }
    }
    for (setting, token) in
        tokens(config).iter().filter(|(_, token)| !token.literal().is_some_and(looks_like_a_variable))
    {
        if token.resolve(setting).is_ok_and(|token| limits::is_guessable(&token)) {
            let what = format!(
                "{setting} has fewer than {LONG_TOKEN_CHARACTERS} characters, so it can be guessed, and guessers can keep its new clients out"
            );
            warnings.push(Warning::new(what, "make one with `openssl rand -hex 32`"));
        }
    }
    for (setting, destination) in config.destinations() {
        let has_no_token =
            |name: &&str| config.sources.get(*name).is_some_and(|source| source.token.is_none());
        if let Some(source) = destination.claimed_by.as_ref().map(|name| &*name.0).filter(has_no_token) {
            let what = format!("{setting}.claimed_by: {source} has no token, so it cannot claim");
            warnings.push(Warning::new(what, "give the source a `token`"));
        }
    }
    for (name, source) in &config.sources {
        if source.rate_limit.is_some() && source.token.is_none() && source.secret.0.is_empty() {
            let what =
                format!("sources.{name}.rate_limit limits nothing, as the source has no token or secret");
            warnings
                .push(Warning::new(what, "remove it, since it does not hold for polls or NATS producers"));
        }
    }
    warnings
}

/// Whether the text is a variable as a shell, a template or another program's config would write one.
fn looks_like_a_variable(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_uppercase())
            && name
                .chars()
                .all(|letter| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_')
    };
    let is_between = |open, close| text.split_once(open).is_some_and(|(_, rest)| rest.ends_with(close));
    let last_word = text.split_whitespace().last().unwrap_or_default();
    is_between("${", '}')
        || is_between("$(", ')')
        || is_between("{{", '}')
        || last_word.strip_prefix(['$', '%']).is_some_and(|name| is_name(name.trim_end_matches('%')))
        || Secret::is_reference(&last_word.to_ascii_lowercase())
}

/// Lists the tokens of sources and users. The operator chooses these, so they can be too short.
fn tokens(config: &Config) -> Vec<(String, &Secret)> {
    let sources =
        config.sources.iter().map(|(name, source)| (format!("sources.{name}.token"), &source.token));
    let users = config.users.iter().map(|(name, user)| (format!("users.{name}.token"), &user.token));
    sources.chain(users).filter_map(|(setting, token)| Some((setting, token.as_ref()?))).collect()
}

fn other_secrets(config: &Config) -> Vec<(String, &Secret)> {
    let mut all = Vec::new();
    for (name, source) in &config.sources {
        all.extend(source.secret.0.iter().map(|secret| (format!("sources.{name}.secret"), secret)));
        let handshake_token = source.handshake.iter().flat_map(|handshake| &handshake.token);
        all.extend(handshake_token.map(|secret| (format!("sources.{name}.handshake.token"), secret)));
        let Some(poll) = &source.poll else { continue };
        all.extend(poll.bearer.iter().map(|secret| (format!("sources.{name}.poll.bearer"), secret)));
        all.extend(
            poll.headers
                .iter()
                .map(|(header, secret)| (format!("sources.{name}.poll.headers.{header}"), secret)),
        );
    }
    for (table, destination) in config.destinations() {
        all.extend(destination.secret.0.iter().map(|secret| (format!("{table}.secret"), secret)));
        for (key, secret) in [
            ("bearer", &destination.bearer),
            ("username", &destination.username),
            ("password", &destination.password),
        ] {
            all.extend(secret.iter().map(|secret| (format!("{table}.{key}"), secret)));
        }
        if let Some(basic) = &destination.basic {
            all.push((format!("{table}.basic.username"), &basic.username));
            all.extend(basic.password.iter().map(|secret| (format!("{table}.basic.password"), secret)));
        }
        if let Some(oauth2) = &destination.oauth2 {
            all.push((format!("{table}.oauth2.client_id"), &oauth2.client_id));
            all.push((format!("{table}.oauth2.client_secret"), &oauth2.client_secret));
        }
    }
    for (name, model) in &config.models {
        all.extend(model.api_key.iter().map(|secret| (format!("models.{name}.api_key"), secret)));
        all.extend(
            model.headers.iter().map(|(header, secret)| (format!("models.{name}.headers.{header}"), secret)),
        );
    }
    for (name, gateway) in &config.gateways {
        all.extend(gateway.bearer.iter().map(|secret| (format!("gateways.{name}.bearer"), secret)));
        for (table, secrets) in [("headers", &gateway.headers), ("env", &gateway.env)] {
            all.extend(
                secrets.iter().map(|(key, secret)| (format!("gateways.{name}.{table}.{key}"), secret)),
            );
        }
    }
    all.extend(config.oidc.iter().map(|oidc| ("oidc.client_secret".into(), &oidc.client_secret)));
    if let Some(slack) = &config.slack {
        all.push(("slack.bot_token".into(), &slack.bot_token));
        all.push(("slack.signing_secret".into(), &slack.signing_secret));
    }
    all
}
