use std::time::Duration;

use anyhow::Context as _;
use reqwest::{Client, redirect::Policy};

/// A client for one configured address. It follows no redirect, so its credentials go nowhere else.
pub fn client(url: &str, timeout: Duration) -> anyhow::Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("draftgate/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .connect_timeout(timeout.min(Duration::from_secs(10)))
        .timeout(timeout);
    // Plain HTTP then works on a machine that has no root certificates.
    let builder = if url.starts_with("http:") { builder.tls_certs_only([]) } else { builder };
    builder.build().context("cannot set up TLS; are the system's root certificates installed?")
}
