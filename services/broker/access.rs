//! Where the broker is, and how we prove who we are. The variables are those of the `nats` tool.

use std::path::PathBuf;

use anyhow::Context as _;
use async_nats::{ConnectOptions, ServerAddr};
use clap::Args;
use percent_encoding::percent_decode_str;

#[derive(Args, Clone, Default)]
pub struct BrokerAccess {
    /// NATS with JetStream; separate several URLs with commas
    #[arg(
        long,
        env = "NATS_URL",
        hide_env_values = true,
        value_name = "URL",
        default_value = "nats://127.0.0.1:4222"
    )]
    nats_url: String,
    #[arg(long, env = "NATS_USER", value_name = "NAME", requires = "nats_password")]
    nats_user: Option<String>,
    #[arg(
        long,
        env = "NATS_PASSWORD",
        hide_env_values = true,
        value_name = "PASSWORD",
        requires = "nats_user"
    )]
    nats_password: Option<String>,
    /// A credentials file, with a JWT and a seed
    #[arg(long, env = "NATS_CREDS", value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// A file with an nkey seed
    #[arg(long, env = "NATS_NKEY", value_name = "FILE")]
    nats_nkey: Option<PathBuf>,
    /// The authority behind the server's certificate; makes TLS required
    #[arg(long, env = "NATS_CA", value_name = "FILE")]
    nats_ca: Option<PathBuf>,
    /// A client certificate; makes TLS required
    #[arg(long, env = "NATS_CERT", value_name = "FILE", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    #[arg(long, env = "NATS_KEY", value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
    /// For streams that are yet to be created [default: 1]
    #[arg(long, env = "DRAFTGATE_STREAM_REPLICAS", value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=5))]
    pub stream_replicas: Option<u8>,
}

impl BrokerAccess {
    pub fn at(nats_url: String) -> Self {
        Self { nats_url, ..Self::default() }
    }

    pub(super) fn servers(&self) -> anyhow::Result<Vec<ServerAddr>> {
        let servers: Result<_, _> = self.nats_url.split(',').map(|url| url.trim().parse()).collect();
        servers.context("NATS_URL is not a URL such as nats://127.0.0.1:4222")
    }

    pub(super) fn options(&self, first_server: &ServerAddr) -> anyhow::Result<ConnectOptions> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let read = |path: &PathBuf, setting: &str| {
            let text = std::fs::read_to_string(path);
            text.map(|text| text.trim().to_owned())
                .with_context(|| format!("{setting}: cannot read {}", path.display()))
        };
        let mut options = match (first_server.username(), first_server.password()) {
            (Some(user), Some(password)) => {
                ConnectOptions::with_user_and_password(decode(user), decode(password))
            }
            (Some(token), None) => ConnectOptions::with_token(decode(token)),
            _ => ConnectOptions::new(),
        };
        if let Some((user, password)) = self.nats_user.clone().zip(self.nats_password.clone()) {
            options = options.user_and_password(user, password);
        }
        if let Some(path) = &self.nats_creds {
            let credentials = read(path, "NATS_CREDS")? + "\n";
            options = options.credentials(&credentials).context("NATS_CREDS is not a credentials file")?;
        }
        if let Some(path) = &self.nats_nkey {
            options = options.nkey(read(path, "NATS_NKEY")?);
        }
        if let Some(path) = &self.nats_ca {
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = self.nats_cert.clone().zip(self.nats_key.clone()) {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        Ok(options)
    }
}
