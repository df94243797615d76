//! The queries and answers of the HTTP API.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Cursor, Sort};
use crate::domain::{
    Access, Digest, Draft, Message, Outcome, RunRow, SnapshotPart, Status, Time, json, limits,
};

pub const PAGE_ITEMS: i64 = 500;
pub const ROWS_PER_REQUEST: usize = 1000;
/// Lists, with commas, the line on which each of a request's rows stood in its file.
pub const LINES_HEADER: &str = "draftgate-lines";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Accepted {
    pub receipt: Digest,
    /// The broker already had these bytes. An older repeat is dropped later instead.
    pub duplicate: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct Items<T> {
    pub items: Vec<T>,
}

/// One handing-in of a message, which may not be its first.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Ticket {
    pub receipt: Digest,
    pub sequence: i64,
    /// Present for a row of a snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<RunRow>,
}

impl Ticket {
    /// `sequence` is where the broker has stored the message.
    pub fn of(message: &Message, sequence: u64) -> Self {
        Self {
            receipt: message.receipt,
            sequence: sequence as i64,
            row: message.snapshot.and_then(SnapshotPart::row),
        }
    }
}

/// The tickets whose outcomes are wanted.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedeemRequest {
    #[schemars(length(max = ROWS_PER_REQUEST))]
    items: Vec<TicketInput>,
}

/// A ticket that is handed back. As an input, it may have no other fields.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TicketInput {
    receipt: Digest,
    #[serde(deserialize_with = "json::whole")]
    sequence: i64,
    row: Option<RunRow>,
}

impl RedeemRequest {
    pub fn tickets(self) -> Vec<Ticket> {
        self.items
            .into_iter()
            .map(|TicketInput { receipt, sequence, row }| Ticket { receipt, sequence, row })
            .collect()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Receipt<O = Outcome> {
    pub received_at: Time,
    pub items: Vec<ItemOutcome<O>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ItemOutcome<O = Outcome> {
    pub outcome: O,
    pub reason: Option<String>,
    pub draft: Option<Uuid>,
    pub revision: Option<i32>,
    /// Read live: that revision is pending and has no body.
    pub needs_body: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitQuery {
    /// How long to wait for the answer to exist, such as `5s`. At most 30 seconds are waited.
    #[schemars(pattern("^(0|[0-9]{1,5}(ms|s|m))$"))]
    pub wait: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DraftQuery {
    pub status: Option<Status>,
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub kind: Option<String>,
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub entity: Option<String>,
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub source: Option<String>,
    /// Text in the entity, recipient, subject or body. One request reads 20,000 drafts at most, so a page may be
    /// short or empty and still have a `next_cursor`.
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub search: Option<String>,
    /// If true, only the drafts that you have taken.
    pub mine: Option<bool>,
    /// If true, only the pending drafts that you could approve now, and on which your approval would count.
    pub needs_me: Option<bool>,
    /// `newest` is the default. `expiry` lists the pending drafts, the soonest to expire first.
    pub sort: Option<Sort>,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    pub limit: Option<i64>,
    /// The `next_cursor` of the page before.
    #[schemars(with = "Option<String>", pattern(Cursor::PATTERN))]
    pub cursor: Option<Cursor>,
    /// Whom `mine` and `needs_me` are about.
    #[serde(skip)]
    pub asker: Option<Access>,
    /// The last draft that a search reads, if it cannot read them all.
    #[serde(skip)]
    pub last: Option<Cursor>,
}

pub const DEFAULT_PAGE_ITEMS: i64 = 50;

/// Newest first, unless another order was asked for.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// Takes one item more than the limit as the sign that another page follows.
    pub fn cut(mut items: Vec<T>, limit: i64, cursor_of: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() as i64 > limit;
        items.truncate(limit as usize);
        Self { next_cursor: items.last().filter(|_| has_more).map(cursor_of), items }
    }
}

/// A command that is stored and not yet decided.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommandStored {
    pub id: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub ok: bool,
    /// `ok`, or what is wrong, for each thing that this process depends on.
    pub checks: BTreeMap<String, String>,
}

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemDocument {
    #[serde(rename = "type")]
    pub problem_type: String,
    pub title: String,
    pub status: u16,
    /// Stable, for programs.
    pub code: String,
    pub detail: String,
    /// The path of the field at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// With `over_budget` and `rate_limited`, and at times with `overloaded`: when there is room again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
    /// With a refusal, the draft as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<Draft>,
}
