//! Checks a signature over the raw bytes.

use std::time::Duration;

use axum::http::HeaderMap;
use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::DateTime;
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

use crate::{
    config::{Config, Encoding, Provider, Scheme, Source, TimestampFormat},
    domain::Time,
    support::signing,
};

const DEFAULT_TOLERANCE: Duration = Duration::from_secs(300);

pub struct Verifier {
    scheme: Scheme,
    keys: Vec<Vec<u8>>,
    tolerance: Duration,
    /// The signed URL comes from the config, since a proxy changes the one that we see.
    url: String,
}

impl Verifier {
    pub fn new(scheme: Scheme, keys: Vec<Vec<u8>>) -> Self {
        Self { scheme, keys, tolerance: DEFAULT_TOLERANCE, url: String::new() }
    }

    /// Returns `None` for a source that has no secret.
    pub fn for_source(config: &Config, name: &str, source: &Source) -> anyhow::Result<Option<Self>> {
        let setting = format!("sources.{name}.secret");
        let mut keys = Vec::new();
        for secret in &source.secret.0 {
            let secret = secret.resolve(&setting)?;
            keys.push(match source.provider {
                Some(Provider::StandardWebhooks) => signing::standard_webhooks_key(&secret, &setting)?,
                _ => secret.into_bytes(),
            });
        }
        let own_url = source.public_url.as_ref().map(|url| url.0.to_string());
        Ok((!keys.is_empty()).then(|| Self {
            scheme: source.scheme().clone(),
            tolerance: source.tolerance.map_or(DEFAULT_TOLERANCE, |tolerance| tolerance.0),
            url: own_url
                .or_else(|| Some(config.public_url.as_ref()?.joined(&format!("/v1/intake/{name}"))))
                .unwrap_or_default(),
            keys,
        }))
    }

    pub fn verify(
        &self,
        headers: &HeaderMap,
        query: Option<&str>,
        body: &[u8],
        now: Time,
    ) -> Result<(), String> {
        let scheme = &self.scheme;
        let header = |name: &str| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .ok_or_else(|| format!("the header {name} is missing"))
        };
        let signatures: Vec<Vec<u8>> =
            parts(header(&scheme.header)?, &scheme.prefix).filter_map(|text| self.decode(text)).collect();
        let timestamp = scheme.timestamp_header.as_deref().map(header).transpose()?;
        let timestamp =
            timestamp.map(|value| parts(value, &scheme.timestamp_prefix).next().unwrap_or_default());
        let id = scheme
            .id_header
            .as_deref()
            .filter(|_| scheme.signed().contains("{id}"))
            .map(header)
            .transpose()?;
        let url = match query {
            Some(query) if !self.url.contains('?') => {
                format!("{}?{}", self.url, percent_decode_str(query).decode_utf8_lossy())
            }
            _ => self.url.clone(),
        };

        let signed: Vec<&[u8]> = scheme
            .signed()
            .split(['{', '}'])
            .enumerate()
            .map(|(index, piece)| match (index % 2, piece) {
                (1, "body") => body,
                (1, "timestamp") => timestamp.unwrap_or_default().as_bytes(),
                (1, "id") => id.unwrap_or_default().as_bytes(),
                (1, "url") => url.as_bytes(),
                _ => piece.as_bytes(),
            })
            .collect();
        let mut expected = self.keys.iter().map(|key| signing::hmac(scheme.algorithm, key, &signed));
        if !expected.any(|expected| signatures.iter().any(|signature| signature.ct_eq(&expected).into())) {
            return Err("the signature does not match the secret".into());
        }
        timestamp.map_or(Ok(()), |timestamp| self.check_age(timestamp, now))
    }

    fn decode(&self, signature: &str) -> Option<Vec<u8>> {
        match self.scheme.encoding {
            Encoding::Hex => hex::decode(signature).ok(),
            Encoding::Base64 => STANDARD.decode(signature).ok(),
        }
    }

    fn check_age(&self, timestamp: &str, now: Time) -> Result<(), String> {
        let signed_at = match self.scheme.timestamp_format {
            TimestampFormat::Seconds => timestamp.parse().ok().and_then(Time::from_timestamp_secs),
            TimestampFormat::Millis => timestamp.parse().ok().and_then(Time::from_timestamp_millis),
            TimestampFormat::Rfc3339 => {
                DateTime::parse_from_rfc3339(timestamp).ok().map(|time| time.to_utc())
            }
        };
        let distance = (now - signed_at.ok_or("the signature's timestamp cannot be read")?).abs();
        if distance.to_std().is_ok_and(|distance| distance <= self.tolerance) {
            return Ok(());
        }
        Err(format!(
            "the signature's timestamp is more than {} from our clock",
            humantime::format_duration(self.tolerance)
        ))
    }
}

/// The values behind `prefix` in a list such as `t=1,v1=a,v1=b` or `v1,a v1,b`.
fn parts<'a>(list: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let separates =
        move |character: char| [' ', ',', ';'].contains(&character) && !prefix.contains(character);
    list.split(separates).filter_map(move |part| part.strip_prefix(prefix))
}
