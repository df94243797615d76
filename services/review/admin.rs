//! What only an admin may do or see.

use std::collections::BTreeSet;

use axum::{Json, body::Body, http::HeaderMap, response::Response};
use uuid::Uuid;

use super::{
    Review, State,
    commands::{Given, command_id},
};
use crate::common::{
    config::{Budget, Role, User},
    domain::{Digest, Status, json},
    http::{Actor, Params, Problem, Segment, idempotency_key, read_json},
    status,
    store::{self, Db, held_sends, listing, model_usage, pauses, spending},
    wire::{
        AdminMessage, AdminVerb, BudgetLimit, BudgetUse, Guards, HeldQuery, HeldSend, PAGE_ITEMS, Page,
        PauseRequest, SystemStatus,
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
    let (_, user) = actor.require(Role::Admin)?;
    let mut db = review.store.db().await?;
    let kinds = kinds_with_drafts(&mut db, user).await?;
    Ok(Json(review.guards(&mut db, &kinds).await?))
}

pub(super) async fn status(review: State, actor: Actor) -> Result<Json<SystemStatus>, Problem> {
    actor.require(Role::Admin)?;
    Ok(Json(status::read(&review.config, &mut *review.store.db().await?, &review.broker).await?))
}

/// Those that the user may see.
pub(super) async fn kinds_with_drafts(db: &mut Db, user: &User) -> store::Result<BTreeSet<String>> {
    let mut kinds = BTreeSet::new();
    for &status in Status::ALL {
        kinds.extend(
            listing::groups(db, status, user.kinds.names()).await?.into_iter().map(|group| group.kind),
        );
    }
    Ok(kinds)
}

async fn use_of(db: &mut Db, budgets: Vec<Budget>) -> store::Result<Vec<BudgetUse>> {
    let now = store::now(db).await?;
    let counts = spending::used(db, &budgets, now).await?;
    let uses = budgets.into_iter().map(limit_of).zip(counts);
    Ok(uses.map(|(BudgetLimit { name, limit, per }, used)| BudgetUse { name, used, limit, per }).collect())
}

fn limit_of(Budget { name, allowance, .. }: Budget) -> BudgetLimit {
    BudgetLimit { name, limit: allowance.limit.get(), per: allowance.per.to_string() }
}

impl Review {
    /// The use of the default budgets is told for `kinds`.
    pub(super) async fn guards(&self, db: &mut Db, kinds: &BTreeSet<String>) -> store::Result<Guards> {
        Ok(Guards {
            pauses: pauses::all(db).await?,
            budgets: use_of(db, self.config.budgets()).await?,
            default_budgets: use_of(db, self.config.default_budgets(kinds)).await?,
            budget_limits: self.config.budget_limits().into_iter().map(limit_of).collect(),
            model_usage: model_usage::recent(db).await?,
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
