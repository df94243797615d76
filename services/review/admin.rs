//! What only an admin may do or see.

use axum::{Json, body::Body, http::HeaderMap, response::Response};
use uuid::Uuid;

use super::{
    Review, State,
    commands::{Given, command_id},
};
use crate::common::{
    config::Role,
    domain::{Digest, json},
    http::{Actor, Params, Problem, Segment, idempotency_key, read_json},
    status,
    store::{self, held_sends, model_usage, pauses, spending},
    wire::{
        AdminMessage, AdminVerb, BudgetUse, Guards, HeldQuery, HeldSend, PAGE_ITEMS, Page, PauseRequest,
        SystemStatus,
    },
};

pub(super) async fn reset(
    review: State,
    actor: Actor,
    Segment(key): Segment<Digest>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let message = AdminMessage { key: Some(key), ..AdminMessage::default() };
    review
        .administer(&actor, AdminVerb::Reset, message, idempotency_key(&headers)?)
        .await?
        .answer(|result| result)
}

pub(super) async fn release(
    review: State,
    actor: Actor,
    Segment(id): Segment<Uuid>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    review.draft_for(actor.require(Role::Admin)?.1, id).await?;
    let message = AdminMessage { draft: Some(id), ..AdminMessage::default() };
    review
        .administer(&actor, AdminVerb::Release, message, idempotency_key(&headers)?)
        .await?
        .answer(|result| result.draft)
}

pub(super) async fn held(
    review: State,
    actor: Actor,
    Params(query): Params<HeldQuery>,
) -> Result<Json<Page<HeldSend>>, Problem> {
    let (_, user) = actor.require(Role::Admin)?;
    let held =
        held_sends::list(&mut *review.store.db().await?, user.kinds.names(), query.cursor, PAGE_ITEMS + 1)
            .await?;
    Ok(Json(Page::cut(held, PAGE_ITEMS, |held| held.draft.id.to_string())))
}

pub(super) async fn pause(
    review: State,
    actor: Actor,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    switch(AdminVerb::Pause, &review, &actor, &headers, body).await
}

pub(super) async fn resume(
    review: State,
    actor: Actor,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    switch(AdminVerb::Resume, &review, &actor, &headers, body).await
}

pub(super) async fn switch(
    verb: AdminVerb,
    review: &Review,
    actor: &Actor,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let PauseRequest { kind } = read_json(body).await?;
    review
        .administer(actor, verb, AdminMessage { kind, ..AdminMessage::default() }, idempotency_key(headers)?)
        .await?
        .answer(|result| result)
}

pub(super) async fn guards(review: State, actor: Actor) -> Result<Json<Guards>, Problem> {
    actor.require(Role::Admin)?;
    Ok(Json(review.guards().await?))
}

pub(super) async fn status(review: State, actor: Actor) -> Result<Json<SystemStatus>, Problem> {
    actor.require(Role::Admin)?;
    Ok(Json(status::read(&review.config, &mut *review.store.db().await?, &review.broker).await?))
}

impl Review {
    pub(super) async fn guards(&self) -> store::Result<Guards> {
        let mut db = self.store.db().await?;
        let (now, mut budgets) = (store::now(&mut db).await?, Vec::new());
        for budget in self.config.budgets() {
            let used = spending::used(&mut db, &budget, now).await?;
            budgets.push(BudgetUse {
                name: budget.name,
                used,
                limit: budget.allowance.limit.get(),
                per: budget.allowance.per.to_string(),
            });
        }
        Ok(Guards {
            pauses: pauses::all(&mut db).await?,
            budgets,
            model_usage: model_usage::recent(&mut db).await?,
        })
    }

    pub(super) async fn administer(
        &self,
        actor: &Actor,
        verb: AdminVerb,
        message: AdminMessage,
        idempotency_key: Option<&str>,
    ) -> Result<Given, Problem> {
        let (name, _) = actor.require(Role::Admin)?;
        let message = AdminMessage { id: command_id(name, idempotency_key), by: name.to_owned(), ..message };
        message.action(verb)?;
        self.send_command(message.id.clone(), self.broker.names.admin(verb), json::to_string(&message)).await
    }
}
