//! Hands an agent's proposal in to INTAKE, as intake would, and learns what became of it.

use std::{collections::BTreeMap, time::Duration};

use chrono::{SecondsFormat, Utc};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::agent::Agent;
use crate::{
    broker::Outgoing,
    domain::{Digest, Draft, FieldError, Item, Message, Meta, Outcome, Proposal, Visibility, json},
    server::rate_limit,
    sources::mapping,
    store::{
        drafts, keys,
        receipts::{self, StoredOutcome},
    },
    support::{
        http::Problem,
        trace::{Span, SpanKind},
    },
};

const PROJECTION_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// The fields of a native proposal, each as it was written.
pub(super) type Fields = BTreeMap<String, Box<RawValue>>;

pub(super) fn field(name: &str, value: &impl Serialize) -> (String, Box<RawValue>) {
    (name.to_owned(), to_raw_value(value).expect("our types always serialize"))
}

pub(super) struct Proposed {
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// The revision that holds this proposal, if the outcome names a draft.
    pub revision: Option<i32>,
    /// The draft that the outcome names, or else the key's latest, if that is the agent's own.
    pub draft: Option<Draft>,
    /// The draft was made from what this proposal says and does. The key's latest may hold anything.
    pub is_same: bool,
}

impl Agent {
    /// A proposal without a version gets the time, since an agent's latest word is the one that counts.
    pub async fn propose(&self, mut fields: Fields) -> Result<Proposed, Problem> {
        if fields.get("version").is_none_or(|version| version.get() == "null") {
            fields.extend([field("version", &Utc::now().to_rfc3339_opts(SecondsFormat::Nanos, true))]);
        }
        let payload = json::to_string(&fields).into();
        let message = mapping::handed_in(&self.source, self.settings(), Meta::default(), payload);
        let proposal = self.check(&message)?;
        // A withdrawal is for a draft that was already counted, and must not wait while that is approved.
        if !fields.contains_key("withdraw") {
            rate_limit::admit(&self.source, self.settings(), "mcp", 1)
                .inspect_err(|refusal| _ = self.rate_limited.set(refusal.clone()))?;
        }
        let sequence = self.publish(&message).await?;
        let stored = tokio::time::timeout(PROJECTION_TIMEOUT, self.outcome_of(message.receipt, sequence));
        let record = stored.await.unwrap_or_else(|_| Err(not_yet_projected()))?.record;
        if record.outcome == Outcome::Invalid {
            return Err(FieldError::whole(record.reason.unwrap_or_default()).into());
        }
        let draft = match record.draft {
            Some(id) => drafts::get(&mut *self.mcp.store.db().await?, id).await?,
            None => {
                let mut found = keys::load(&mut *self.mcp.store.db().await?, &[proposal.key]).await?;
                found.pop().and_then(|mut key| key.drafts.pop())
            }
        };
        Ok(Proposed {
            outcome: record.outcome,
            reason: record.reason,
            revision: record.revision,
            is_same: draft.as_ref().is_some_and(|draft| {
                draft.proposed.words == proposal.content.fingerprint().words
                    && draft.occasion == proposal.occasion
            }),
            draft: draft.filter(|draft| self.owns(draft)),
        })
    }

    /// Maps the message as the projector will, so that nothing invalid is stored.
    fn check(&self, message: &Message) -> Result<Box<Proposal>, FieldError> {
        let item = mapping::map(&self.mcp.config, message).swap_remove(0);
        match item.unless_in_future(message.received_at) {
            Item::Proposal(proposal) => Ok(proposal),
            Item::Invalid { error, .. } => Err(error),
            Item::Ignored(reason) => Err(FieldError::whole(reason)),
        }
    }

    async fn publish(&self, message: &Message) -> Result<i64, Problem> {
        let span = Span::start("intake", SpanKind::Server, None);
        span.note("draftgate.source", &self.source);
        span.note("draftgate.receipt", message.receipt);
        let mut outgoing = Outgoing::intake_once(&self.mcp.broker.names, message);
        outgoing.headers.extend(span.header());
        Ok(self.mcp.broker.publish(&outgoing).await?.sequence as i64)
    }

    /// Asks the database, since an outcome such as `unchanged` makes no event to wait for.
    async fn outcome_of(&self, receipt: Digest, sequence: i64) -> Result<StoredOutcome, Problem> {
        let mut pause = FIRST_PAUSE;
        while self.mcp.shutdown.sleep(pause).await {
            let mut db = self.mcp.store.db().await?;
            let rows = receipts::parts(&mut db, &[(receipt, 0..1)], &Visibility::Everything).await?;
            // An earlier handing-in may have failed for a reason that is now fixed.
            let is_current =
                |row: &StoredOutcome| !row.record.outcome.is_provisional() || row.stream_sequence >= sequence;
            if let Some(row) = rows.into_iter().flatten().find(is_current) {
                return Ok(row);
            }
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
        Err(not_yet_projected())
    }
}

fn not_yet_projected() -> Problem {
    Problem::unavailable(
        "this is stored, but the queue has not yet worked on it; make the same call again to learn the outcome",
    )
}
