//! All that the checker looks at, read once the system is quiet.

use std::collections::{BTreeMap, HashMap};

use async_nats::jetstream::consumer::push::OrderedConfig;
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, de::DeserializeOwned};
use sqlx::AssertSqlSafe;

use super::{
    agents::ToolCall,
    claimers::Claim,
    exporter::Snapshot,
    reviewers::Giver,
    rig::{Rig, destination_status},
    workload::{Record, insist},
};
use crate::support::*;

#[derive(Default)]
pub struct Evidence {
    pub record: Record,
    pub claims: Vec<Claim>,
    pub tool_calls: Vec<ToolCall>,
    pub snapshots: Vec<Snapshot>,
    pub has_quorums: bool,
    /// Each key's events from the stream, in order, and once each.
    pub events: BTreeMap<String, Vec<Event>>,
    /// The time of each event in the database's log, in microseconds, by its id.
    pub logged: HashMap<String, String>,
    pub sends: Vec<Value>,
    pub deliveries: Vec<Delivery>,
    /// What the gated server says that it ran.
    pub tool_runs: Vec<Value>,
    /// The key of each receipt that has a valid outcome.
    pub receipts: HashMap<String, String>,
    /// The reason of each receipt that is `invalid`.
    pub invalid: HashMap<String, String>,
    /// The result of each command that its giver did not wait for.
    pub results: HashMap<String, Value>,
    pub statuses: HashMap<String, String>,
    /// `verify`, then `rebuild` of a wiped projection, then `verify`.
    pub audits: Vec<Output>,
    pub logs: String,
}

/// One request to the destination.
pub struct Delivery {
    pub id: String,
    pub path: String,
    pub body: Value,
    pub at: DateTime<Utc>,
    pub status: u16,
}

/// The parts of an event that are checked. A long run has too many to keep them whole.
#[derive(Deserialize)]
pub struct Event {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub time: DateTime<Utc>,
    pub sequence: u64,
    pub data: EventData,
}

#[derive(Deserialize)]
pub struct EventData {
    pub key: Key,
    pub draft: Option<Draft>,
    pub by: Option<String>,
}

#[derive(Deserialize)]
pub struct Key {
    pub id: String,
    pub mark: Value,
    #[serde(default)]
    pub snapshot: Value,
}

#[derive(Deserialize)]
pub struct Draft {
    pub id: String,
    pub entity: String,
    pub status: String,
    pub revision: u64,
    pub version: Value,
    pub expires_at: Value,
    #[serde(default)]
    pub may_have_arrived: bool,
    #[serde(default)]
    pub result: Value,
    #[serde(default)]
    pub redo_of: Value,
}

/// Adds what the servers hold to what the clients were told.
pub async fn gather(rig: &Rig, told: Evidence) -> Evidence {
    let system = &rig.system;
    // The replicas still run, and one that hung may work a repeat while the projection is gone.
    let audit = async {
        let mut audits = vec![system.run("", &["verify"]).await];
        system.sql("TRUNCATE drafts, keys").await;
        audits.extend([system.run("", &["rebuild"]).await, system.run("", &["verify"]).await]);
        audits
    };
    let (audits, published) = tokio::join!(audit, read_stream::<Event>(system, "EVENTS"));
    let mut events: BTreeMap<String, Vec<Event>> = BTreeMap::new();
    for event in published {
        events.entry(event.data.key.id.clone()).or_default().push(event);
    }
    for events in events.values_mut() {
        events.sort_by_key(|event| (event.sequence, event.time));
        events.dedup_by_key(|event| (event.sequence, event.time));
    }
    let (sends, logged, receipts, statuses, results) = tokio::join!(
        read_stream(system, "SENDS"),
        pairs(
            system,
            "SELECT encode(key, 'hex') || '-' || sequence, (extract(epoch FROM at) * 1e6)::int8 FROM events"
        ),
        pairs(
            system,
            "SELECT encode(receipt, 'hex'), encode(key, 'hex') FROM outcomes WHERE outcome <> 'invalid'"
        ),
        pairs(system, "SELECT id, status FROM drafts"),
        results(rig, &told.record),
    );
    let invalid =
        "SELECT encode(receipt, 'hex'), coalesce(reason, '') FROM outcomes WHERE outcome = 'invalid'";
    let invalid = sqlx::query_as(invalid).fetch_all(&mut system.db().await).await.unwrap();
    let delivery = |(earlier, call): (usize, Call)| Delivery {
        id: call.header("webhook-id").to_owned(),
        at: rig.started_at + call.at.duration_since(rig.started),
        body: call.json(),
        status: destination_status(earlier),
        path: call.path,
    };
    Evidence {
        has_quorums: !rig.runs_release,
        events,
        logged,
        sends,
        deliveries: rig.destination.calls().into_iter().enumerate().map(delivery).collect(),
        tool_runs: rig.tools.calls(),
        receipts,
        invalid: HashMap::from_iter(invalid),
        results,
        statuses,
        audits,
        logs: rig.replicas.iter().map(|replica| replica.log()).collect(),
        ..told
    }
}

/// The query's two columns. They come as one text, since decoding each row would take far longer.
async fn pairs(system: &System, query: &str) -> HashMap<String, String> {
    let query = format!("SELECT string_agg(name || ' ' || value, ',') FROM ({query}) pair (name, value)");
    let all: Option<String> =
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut system.db().await).await.unwrap();
    let pairs = all.iter().flat_map(|all| all.split(',')).filter_map(|pair| pair.split_once(' '));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

async fn read_stream<T: DeserializeOwned + Send + 'static>(system: &System, name: &str) -> Vec<T> {
    let stream = system.stream(name).await;
    let config = OrderedConfig { deliver_subject: system.nats.new_inbox(), ..OrderedConfig::default() };
    let messages = stream.create_consumer(config).await.unwrap().messages().await.unwrap();
    let payloads =
        messages.take(stream.cached_info().state.messages as usize).map(|read| read.unwrap().message.payload);
    let parse = |chunk: Vec<bytes::Bytes>| {
        tokio::task::spawn_blocking(move || {
            Vec::from_iter(chunk.iter().map(|payload| serde_json::from_slice::<T>(payload).unwrap()))
        })
    };
    payloads.chunks(1000).map(parse).buffered(4).map(Result::unwrap).concat().await
}

/// Of the tool's many commands only `applied` is read, and that from the database.
async fn results(rig: &Rig, record: &Record) -> HashMap<String, Value> {
    let applied = "SELECT id, coalesce(result::json ->> 'applied', 'true') FROM command_results";
    let applied = pairs(&rig.system, applied).await;
    let (http, review, applied) = (&rig.system.http, &rig.urls("review"), &applied);
    let stored = record.decisions.iter().chain(&record.follow_ups).filter(|given| given.status == 202);
    let read = stream::iter(stored).map(|given| async move {
        let id = text(&given.answer["id"]);
        let result = match given.by {
            Giver::Tool => json!({"applied": applied.get(id).map(|applied| applied == "true")}),
            _ => insist(review, |url| http.get(format!("{url}/v1/commands/{id}")).bearer_auth(ADMIN)).await.1,
        };
        (id.to_owned(), result)
    });
    read.buffer_unordered(8).collect().await
}

impl Evidence {
    /// Each event that concerns a draft, with that draft.
    pub fn draft_events(&self) -> impl Iterator<Item = (&Event, &Draft)> {
        self.events.values().flatten().filter_map(|event| Some((event, event.data.draft.as_ref()?)))
    }
}
