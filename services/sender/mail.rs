//! One attempt at an SMTP server. The steps are taken one by one, because a failure before the
//! message is handed over is known to have sent nothing, and one after it is not.

use std::time::Duration;

use anyhow::Context as _;
use lettre::{
    address::{Address, Envelope},
    transport::smtp::{
        Error,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, Certificate, TlsParameters},
        extension::ClientId,
    },
};
use tokio::time::timeout;

use super::Attempt;
use crate::common::{
    config::{Destination, MailServer, Tls},
    parcel::MailRequest,
};

const QUIT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Courier {
    server: Option<MailServer>,
    credentials: Option<Credentials>,
    authority: Option<Certificate>,
    timeout: Duration,
}

impl Courier {
    pub fn new(destination: &Destination, setting: &str) -> anyhow::Result<Self> {
        let credentials =
            destination.username.as_ref().zip(destination.password.as_ref()).map(|(username, password)| {
                anyhow::Ok(Credentials::new(
                    username.resolve(&format!("{setting}.username"))?,
                    password.resolve(&format!("{setting}.password"))?,
                ))
            });
        let authority = destination.ca_file.as_ref().map(|path| {
            let read = std::fs::read(path)
                .map_err(anyhow::Error::from)
                .and_then(|pem| Ok(Certificate::from_pem(&pem)?));
            read.with_context(|| format!("{setting}.ca_file: cannot read {}", path.display()))
        });
        Ok(Self {
            server: destination.smtp.clone(),
            credentials: credentials.transpose()?,
            authority: authority.transpose()?,
            timeout: destination.timeout(),
        })
    }

    pub async fn deliver(&self, request: &MailRequest) -> Attempt {
        let recipients: Result<Vec<Address>, _> = request.to.iter().map(|address| address.parse()).collect();
        let Some(envelope) = recipients.ok().and_then(|to| Envelope::new(request.from.parse().ok(), to).ok())
        else {
            return Attempt::Refused("its addresses cannot be read".into());
        };
        let mut connection = match timeout(self.timeout, self.connect(request, &envelope)).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(error)) if error.is_permanent() => return Attempt::Refused(error.to_string()),
            Ok(Err(error)) => return Attempt::Deferred(format!("cannot connect: {error}"), None),
            Err(_) => return Attempt::Deferred("cannot connect: no answer in time".into(), None),
        };
        let attempt =
            match timeout(self.timeout, connection.send(&envelope, request.message.as_bytes())).await {
                Ok(Ok(response)) => Attempt::Delivered(format!(
                    "the server answered {} {}",
                    response.code(),
                    response.first_line().unwrap_or_default()
                )),
                Ok(Err(error)) if error.is_permanent() || error.is_client() => {
                    Attempt::Refused(error.to_string())
                }
                Ok(Err(error)) if error.is_transient() => Attempt::Deferred(error.to_string(), None),
                Ok(Err(error)) => Attempt::Unknown(error.to_string(), None),
                Err(_) => return Attempt::Unknown("no answer in time".into(), None),
            };
        _ = timeout(QUIT_TIMEOUT, connection.quit()).await;
        attempt
    }

    async fn connect(
        &self,
        request: &MailRequest,
        envelope: &Envelope,
    ) -> Result<AsyncSmtpConnection, Error> {
        let MailServer { host, port } = &request.server;
        let tls = || {
            self.authority
                .iter()
                .cloned()
                .fold(TlsParameters::builder(host.clone()), |tls, authority| {
                    tls.add_root_certificate(authority)
                })
                .build_rustls()
        };
        let hello =
            envelope.from().map_or_else(ClientId::default, |from| ClientId::Domain(from.domain().to_owned()));
        let from_start = (request.tls == Tls::FromStart).then(tls).transpose()?;
        let mut connection =
            AsyncSmtpConnection::connect_tokio1((host.as_str(), *port), None, &hello, from_start, None)
                .await?;
        if request.tls == Tls::Upgrade {
            connection.starttls(tls()?, &hello).await?;
        }
        // If the config has moved on to another server, its password is not the old one's to see.
        if let Some(credentials) = self
            .credentials
            .as_ref()
            .filter(|_| self.server.as_ref().is_some_and(|server| server.host == *host))
        {
            connection.auth(DEFAULT_MECHANISMS, credentials).await?;
        }
        Ok(connection)
    }
}
