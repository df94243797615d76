//! The config that the replicas run, and the change to it that each reload brings.

use std::{fs, time::Duration};

use super::{agents, claimers, exporter, producers::PAIRED};
use crate::support::*;

/// Its sends wait for `undo_for`, and some also for a `send_at`.
pub const DELAYED: &str = "delayed";
/// Reloads change between this and a second more.
pub const LEAST_UNDO_FOR: Duration = Duration::from_secs(2);

/// What the last release can also read.
pub fn released(destination: &str, outside: &str, expires_after: Duration) -> String {
    format!(
        "[defaults]\nexpires_after = '{}s'
         [kinds.hook]\ndestination = {{ webhook = '{destination}/hook/edition-0', bearer = 'destination-token' }}
         [kinds.once]\ndestination = {{ webhook = '{destination}/once/edition-0', at_most_once = true }}
         [kinds.brief]\nexpires_after = '400ms'
         [kinds.written]\nwriter = {{ model = 'm', prompt = '{{{{ subject }}}}' }}\nnotify = {{ webhook = '{outside}' }}
         [models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = '{outside}'\napi_key = 'model-token'
         [sources.shop]\ntoken = 'shop-token'
         [users.second]\ntoken = 'second-token'\nrole = 'reviewer'",
        expires_after.as_secs()
    )
}

/// Claims, gated calls, snapshots, quorums and delayed sends.
pub fn since_release(destination: &str, tools: &McpServer) -> String {
    let kinds = format!(
        "[kinds.{PAIRED}]\nexpires_after = '15s'
         [[kinds.{PAIRED}.approval]]\nneeded = 2
         [kinds.{DELAYED}]\n{}\ndestination.webhook = '{destination}/delayed/edition-0'",
        undo_for(0)
    );
    [claimers::config(), agents::config(tools), exporter::config(destination), kinds].join("\n")
}

fn undo_for(edition: u64) -> String {
    format!("undo_for = '{}s'", LEAST_UNDO_FOR.as_secs() + edition % 2)
}

/// Moves the webhooks to other paths, and the sends that wait to other times.
pub fn replace_edition(system: &System, old: u64) {
    let path = system.directory.path().join("draftgate.toml");
    let config = fs::read_to_string(&path).unwrap().replace(&undo_for(old), &undo_for(old + 1));
    let config = config.replace(&format!("/edition-{old}'"), &format!("/edition-{}'", old + 1));
    // A replica that is starting must not read half of it.
    fs::rename(system.write("next.toml", config), path).unwrap();
}
