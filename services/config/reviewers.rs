//! The settings of the inbox and of chat tools.

use std::net::IpAddr;

use anyhow::ensure;
use ipnet::IpNet;
use serde::Deserialize;

use super::{Endpoint, Secret, WebUrl};
use crate::domain::{Interval, named_enum};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Inbox {
    /// The header that names the user. It counts only if a trusted proxy sent it.
    pub identity_header: Option<String>,
    trusted_proxies: Vec<Network>,
    pub session: Option<Interval>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| "expected an address or a network, such as \"10.0.0.0/24\"")
    }
}

impl Inbox {
    pub fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.0.contains(&peer.to_canonical()))
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.identity_header.is_some() != self.trusted_proxies.is_empty(),
            "inbox: `identity_header` and `trusted_proxies` go together"
        );
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slack {
    pub bot_token: Secret,
    pub signing_secret: Secret,
    #[serde(default = "slack_api")]
    pub api_url: WebUrl,
}

fn slack_api() -> WebUrl {
    WebUrl::try_from("https://slack.com/api".to_owned()).expect("this is a URL")
}

named_enum! {
    /// The shape of JSON that a chat tool's webhook shows.
    ChatFormat { Text = "text", Discord = "discord", Teams = "teams" }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// A channel's id.
    pub slack: Option<String>,
    pub webhook: Option<Endpoint>,
    /// If this is unset, the webhook's host decides the format.
    pub format: Option<ChatFormat>,
    pub remind_before: Option<Interval>,
}

impl Notify {
    pub(super) fn check(&self, has_slack: bool) -> anyhow::Result<()> {
        ensure!(self.slack.is_some() != self.webhook.is_some(), "notify needs either `slack` or `webhook`");
        ensure!(self.slack.is_none() || has_slack, "notify.slack needs a [slack] table");
        ensure!(self.slack.is_some() || self.remind_before.is_none(), "notify.remind_before is for Slack");
        ensure!(self.webhook.is_some() || self.format.is_none(), "notify.format is for a webhook");
        Ok(())
    }
}
