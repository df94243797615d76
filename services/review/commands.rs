//! Turns a request into a command, and waits for the approver's result.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::Utc;
use serde::Serialize;
use tokio::time::timeout;
use uuid::Uuid;

use super::{Review, State, waiting::Waiting};
use crate::{
    broker::Outgoing,
    contract::{CommandMessage, CommandResult, CommandStored, WaitQuery},
    domain::{Digest, FieldError, Person, Verb, json},
    server::auth::Caller,
    store::{self, command_results, voucher_key},
    support::http::{Params, Problem, Segment, idempotency_key, read_json},
};

pub(super) const RESULT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) enum Given {
    Decided(Box<CommandResult>),
    /// The broker holds it under this id, and no approver has answered yet.
    Stored(String),
}

pub(super) async fn give(
    verb: Verb,
    review: State,
    caller: Caller,
    Segment(draft): Segment<Uuid>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    caller.require_right_to(verb)?;
    let message: CommandMessage = read_json(body).await?;
    review
        .give(&caller, verb, draft, message, idempotency_key(&headers)?)
        .await?
        .answer(|result| result.draft)
}

impl Given {
    pub fn answer<T: Serialize>(self, body_of: impl FnOnce(CommandResult) -> T) -> Result<Response, Problem> {
        match self {
            Self::Decided(result) if result.applied => Ok(Json(body_of(*result)).into_response()),
            Self::Decided(result) => Err(Problem::refused(*result)),
            Self::Stored(id) => {
                let location = [(header::LOCATION, format!("/v1/commands/{id}"))];
                Ok((StatusCode::ACCEPTED, location, Json(CommandStored { id })).into_response())
            }
        }
    }
}

pub(super) async fn result(
    review: State,
    caller: Caller,
    Segment(id): Segment<String>,
    Params(query): Params<WaitQuery>,
) -> Result<Json<CommandResult>, Problem> {
    let mut waiting = Waiting::new(&query, &review.shutdown)?;
    loop {
        let result = review.stored_result(&id).await?;
        if let Some(result) =
            result.filter(|result| result.draft.as_ref().is_none_or(|draft| caller.may_see(draft)))
        {
            return Ok(Json(result));
        }
        if !waiting.again().await {
            return Err(Problem::not_found("no such command, or it is not yet decided"));
        }
    }
}

impl Review {
    /// The one way in for every surface of this service, so the checks on the giver are here.
    pub(super) async fn give(
        &self,
        caller: &Caller,
        verb: Verb,
        draft: Uuid,
        mut message: CommandMessage,
        idempotency_key: Option<&str>,
    ) -> Result<Given, Problem> {
        caller.require_right_to(verb)?;
        let envelope =
            [("id", message.id.is_some()), ("draft", message.draft.is_some()), ("by", message.by.is_some())];
        if let Some((field, _)) = envelope.into_iter().find(|(_, is_given)| *is_given) {
            return Err(FieldError::new(field, "comes from the request over HTTP, and cannot be set").into());
        }
        message.check(verb)?;
        let draft = self.draft_lookup.header(draft).await?.filter(|draft| caller.may_see(draft));
        let draft = draft.ok_or_else(|| Problem::not_found("no such draft"))?;
        caller.require_right_on(verb, &draft)?;
        let by = caller.actor_on(&draft).to_string();
        let id = command_id(&by, idempotency_key);
        (message.id, message.draft, message.by) = (Some(id.clone()), Some(draft.id), Some(by));
        let subject = self.broker.names.command(verb, &draft.kind);
        let mut given = self.send_command(id, subject, json::to_string(&message), caller.person()).await?;
        if let Given::Decided(result) = &mut given
            && let Some(draft) = result.draft.take_if(|draft| draft.quorum.is_some())
        {
            result.draft = Some(self.config.as_shown(draft));
        }
        Ok(given)
    }

    /// Vouches for the `giver`, if there is one.
    pub(super) async fn send_command(
        &self,
        id: String,
        subject: String,
        payload: String,
        giver: Option<&Person>,
    ) -> Result<Given, Problem> {
        let mut voucher = None;
        if let Some(person) = giver {
            let read = store::promptly(async { voucher_key::get(&mut *self.store.db().await?).await });
            let key = self.voucher_key.get(read).await?;
            voucher = Some(key.vouch(person, Utc::now(), &subject, payload.as_bytes()));
        }
        let listening = timeout(RESULT_TIMEOUT, self.results.listen_for(&self.broker, &id)).await;
        let result = listening.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(Problem::broker_down)?;
        self.broker.publish(&Outgoing::command(subject, payload, voucher)).await?;
        let answer = timeout(RESULT_TIMEOUT, result).await.ok().and_then(Result::ok);
        Ok(match answer.and_then(|answer| serde_json::from_slice(&answer).ok()) {
            Some(result) => Given::Decided(result),
            None => Given::Stored(id),
        })
    }

    pub(super) async fn stored_result(&self, id: &str) -> Result<Option<CommandResult>, Problem> {
        let stored = command_results::by_id(&mut *self.store.db().await?, &[id]).await?.remove(id);
        Ok(stored.and_then(|stored| serde_json::from_str(&stored.json).ok()))
    }
}

pub(super) fn command_id(by: &str, idempotency_key: Option<&str>) -> String {
    match idempotency_key {
        Some(key) => Digest::of_fields(&[by.as_bytes(), key.as_bytes()]).to_string(),
        None => Uuid::now_v7().to_string(),
    }
}
