use std::collections::BTreeMap;

use anyhow::ensure;
use serde::Deserialize;

use super::Secret;

/// `[sources.*.handshake]`: how a sender checks the URL, by asking for a challenge back.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handshake {
    /// The query parameter that holds the challenge.
    pub param: Option<String>,
    /// The challenge's dotted path, if it comes in a JSON body instead.
    pub field: Option<String>,
    /// Other parameters, or other fields, with the values that mark a request as the check.
    #[serde(default)]
    pub when: BTreeMap<String, String>,
    /// The query parameter in which the sender repeats `token`.
    pub token_param: Option<String>,
    pub token: Option<Secret>,
    /// Answers with a JSON object that has the challenge under this name, in place of plain text.
    pub answer_field: Option<String>,
}

impl Handshake {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(self.param.is_some() != self.field.is_some(), "handshake needs either `param` or `field`");
        ensure!(
            self.token.is_some() == self.token_param.is_some(),
            "handshake.token and handshake.token_param go together"
        );
        ensure!(
            self.token.is_none() || self.param.is_some(),
            "handshake.token goes with `param`; a challenge in the body is let in as any message is"
        );
        Ok(())
    }
}
