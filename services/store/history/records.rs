//! Decided drafts in the order of their decisions, each with what the log says of it.

use std::collections::HashMap;

use serde::Deserialize;
use sqlx::{FromRow, postgres::PgRow};
use uuid::Uuid;

use super::{Range, Select, in_range};
use crate::{
    contract::{Decider, DecisionRecord, Open, Ruling},
    domain::{CloudEvent, Digest, Draft, Person, Status, Time, Via},
    store::{Db, Result, column, listing::draft_bytes, types::from_json},
};

pub struct Filter {
    pub range: Range,
    pub by: Option<String>,
    pub statuses: Vec<Status>,
}

/// The condition that [`Filter::query`] binds. A statement's own parameters begin at `$9`.
macro_rules! matching {
    () => {
        concat!(
            in_range!("decided_at"),
            "AND status = ANY($7) AND ($8 IS NULL OR decided_by = $8 OR (status <> 'rejected'
                 AND approvals::jsonb @> jsonb_build_array(jsonb_build_object('by', $8)) AND approvals IS NOT NULL)) "
        )
    };
}

impl Filter {
    fn query<T: for<'r> FromRow<'r, PgRow>>(&self, sql: &'static str) -> Select<'_, T> {
        self.range.query(sql).bind(column(&self.statuses, |status| status.as_str())).bind(&self.by)
    }
}

/// A place in the order of decisions. It stays valid when its draft is pruned.
#[derive(Clone, Copy, FromRow)]
pub struct Position {
    pub decided_at: Time,
    pub id: Uuid,
}

#[derive(FromRow)]
pub struct Found {
    #[sqlx(flatten)]
    pub position: Position,
    pub bytes: i64,
}

#[derive(Clone, Copy)]
pub enum Order {
    NewestFirst,
    OldestFirst,
}

/// Finds the decisions that follow a position, with the approximate size of each. It reads no text.
pub async fn find(
    db: &mut Db,
    filter: &Filter,
    order: Order,
    after: Option<Position>,
    limit: i64,
) -> Result<Vec<Found>> {
    macro_rules! following {
        ($comparison:literal, $direction:literal) => {
            concat!(
                "SELECT decided_at, id, ",
                draft_bytes!(),
                " AS bytes FROM drafts WHERE",
                matching!(),
                "AND ($9 IS NULL OR (decided_at, id) ",
                $comparison,
                " ($9, $10))
                 ORDER BY decided_at ",
                $direction,
                ", id ",
                $direction,
                " LIMIT $11"
            )
        };
    }
    let select = filter.query(match order {
        Order::NewestFirst => following!("<", "DESC"),
        Order::OldestFirst => following!(">", "ASC"),
    });
    let select = select.bind(after.map(|after| after.decided_at)).bind(after.map(|after| after.id));
    Ok(select.bind(limit).fetch_all(db).await?)
}

#[derive(FromRow)]
struct Row {
    #[sqlx(flatten)]
    draft: Draft,
    decided_at: Time,
    finished_at: Option<Time>,
    /// It is missing if a restore took the approval from its send.
    decision_event: Option<String>,
}

/// What the event of a decision knows, and the draft does not.
#[derive(Default, Deserialize)]
struct Circumstances {
    via: Option<Via>,
    person: Option<Digest>,
    reason: Option<String>,
}

/// Reads those of the drafts that still match, in the order of `ids`.
pub async fn read(db: &mut Db, filter: &Filter, ids: &[Uuid]) -> Result<Vec<DecisionRecord>> {
    // A key's events are read once for all of its drafts. An event that ends a delivery is named like its status.
    let sql = concat!(
        "WITH chosen AS (SELECT * FROM drafts WHERE id = ANY($9) AND", matching!(), "),
         logged AS (
             SELECT DISTINCT ON (draft, type) draft, type, at, sequence FROM events
             WHERE key = ANY(ARRAY(SELECT DISTINCT key FROM chosen)) AND draft = ANY($9) ORDER BY draft, type, sequence DESC)
         SELECT chosen.*, finish.at AS finished_at,
             (SELECT published(events) FROM events WHERE key = chosen.key AND sequence = decision.sequence) AS decision_event
         FROM chosen
         LEFT JOIN logged decision ON decision.draft = id AND decision.type IN ('approved', 'rejected')
         LEFT JOIN logged finish ON finish.draft = id AND finish.type = status AND status IN ('sent', 'failed', 'cancelled')"
    );
    let rows: Vec<Row> = filter.query(sql).bind(ids).fetch_all(db).await?;
    let mut rows: HashMap<Uuid, Row> = rows.into_iter().map(|row| (row.draft.id, row)).collect();
    ids.iter().filter_map(|id| rows.remove(id)).map(record).collect()
}

fn record(Row { draft, decided_at, finished_at, decision_event }: Row) -> Result<DecisionRecord> {
    let event = decision_event.as_deref().map(from_json::<CloudEvent<Circumstances>>).transpose()?;
    let Circumstances { via, person, reason } = event.map(|event| event.data).unwrap_or_default();
    let content = (!draft.erased).then(|| draft.content());
    let decision = if draft.status == Status::Rejected { Ruling::Rejected } else { Ruling::Approved };
    let deciders = if decision == Ruling::Approved && !draft.approvals.is_empty() {
        let votes = draft.approvals.into_iter();
        votes
            .map(|vote| Decider {
                by: vote.by,
                via: Some(Open::Known(vote.via)),
                person: Some(vote.person),
                at: vote.at,
            })
            .collect()
    } else {
        let by = draft.decided_by.unwrap_or_default();
        // An event leaves out an id that follows from the name.
        let is_person = matches!(via, Some(Via::Token | Via::SignIn | Via::Proxy | Via::Slack));
        let person = person.or_else(|| is_person.then(|| Person::id_of_user(&by)));
        vec![Decider { by, via: via.map(Open::Known), person, at: decided_at }]
    };
    Ok(DecisionRecord {
        id: draft.id,
        kind: draft.kind,
        scope: draft.scope,
        source: draft.source,
        entity: draft.entity,
        version: draft.version,
        created_at: draft.created_at,
        decided_at,
        decision: Open::Known(decision),
        deciders,
        decision_reason: reason,
        revision: draft.revision,
        edited: draft.edited,
        written: draft.written,
        erased: draft.erased,
        content_hash: content.as_ref().map(|content| content.fingerprint().all),
        content,
        outgoing: draft.outgoing,
        status: Open::Known(draft.status),
        finished_at,
        reason: draft.reason,
        may_have_arrived: draft.may_have_arrived,
        result: draft.result,
    })
}
