//! Secrets and HMACs, for the webhooks that we receive and those that we send.

use anyhow::Context as _;
use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use crate::domain::named_enum;

named_enum! {
    #[derive(Default)]
    Algorithm { Sha1 = "sha1", #[default] Sha256 = "sha256", Sha512 = "sha512" }
}

pub fn hmac(algorithm: Algorithm, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    match algorithm {
        Algorithm::Sha1 => compute::<Hmac<Sha1>>(key, parts),
        Algorithm::Sha256 => compute::<Hmac<Sha256>>(key, parts),
        Algorithm::Sha512 => compute::<Hmac<Sha512>>(key, parts),
    }
}

fn compute<M: Mac + KeyInit>(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mut mac = M::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().to_vec()
}

/// A Standard Webhooks secret is base64, usually behind `whsec_`.
pub fn standard_webhooks_key(secret: &str, setting: &str) -> anyhow::Result<Vec<u8>> {
    let key = STANDARD.decode(secret.trim_start_matches("whsec_")).ok().filter(|key| !key.is_empty());
    key.with_context(|| {
        format!(
            "{setting} must be `whsec_` and base64, such as `echo whsec_$(openssl rand -base64 32)` prints"
        )
    })
}

pub fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}
