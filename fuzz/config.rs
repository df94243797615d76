//! The library's templates and providers, and as much of a config as a signature's verifier reads. The real
//! one would bring the HTTP and mail clients with it.

#[path = "../services/config/provider.rs"]
mod provider;
#[path = "../services/config/template/mod.rs"]
pub mod template;

pub use provider::{Encoding, Provider, Scheme, TimestampFormat};

use crate::domain::Interval;

pub struct Config {
    pub public_url: Option<WebUrl>,
}

pub struct Source {
    pub provider: Option<Provider>,
    pub secret: Secrets,
    pub tolerance: Option<Interval>,
    pub public_url: Option<WebUrl>,
    scheme: Scheme,
}

impl Source {
    pub fn signed_by(provider: Provider, secret: &'static str) -> Self {
        let (secret, scheme) = (Secrets(vec![Secret(secret)]), provider.scheme());
        Self { provider: Some(provider), secret, tolerance: None, public_url: None, scheme }
    }

    pub fn scheme(&self) -> &Scheme {
        &self.scheme
    }
}

pub struct Secrets(pub Vec<Secret>);

pub struct Secret(&'static str);

impl Secret {
    pub fn resolve(&self, _setting: &str) -> anyhow::Result<String> {
        Ok(self.0.to_owned())
    }
}

pub struct WebUrl(pub &'static str);

impl WebUrl {
    pub fn joined(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }
}
