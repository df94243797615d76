//! What only an admin may do or see.

use std::collections::BTreeSet;

use axum::{Json, body::Body, http::HeaderMap, response::Response};
use uuid::Uuid;

use super::{
    Review, State,
    commands::{Given, command_id},
    streamed::{self, Piece},
};
use crate::{
    config::{Role, User},
    contract::{
        AdminMessage, AdminVerb, BudgetLimit, BudgetUse, Guards, HeldQuery, HeldSend, PAGE_ITEMS, Page,
        PauseRequest, SystemStatus,
    },
    domain::{Budget, Digest, FieldError, KeyName, Status, json},
    server::{auth::Actor, status},
    store::{self, Db, held_sends, keys, listing, model_usage, pauses, spending},
    support::http::{Params, Problem, Segment, idempotency_key, read_json},
};

pub(super) async fn reset(
    review: State,
    actor: Actor,
    Segment(key): Segment<Digest>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (_, user) = actor.require(Role::Admin)?;
    if user.kinds.names().is_some() {
        let record = keys::load(&mut *review.store.db().await?, &[key]).await?.pop();
        record
            .filter(|record| user.kinds.allows(&record.state.kind))
            .ok_or_else(|| Problem::not_found("no such key"))?;
    }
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
) -> Result<Response, Problem> {
    let (_, user) = actor.require(Role::Admin)?;
    let held =
        held_sends::list(&mut *review.store.db().await?, user.kinds.names(), query.cursor, PAGE_ITEMS + 1)
            .await?;
    let Page { items, next_cursor } = Page::cut(held, PAGE_ITEMS, |held| held.id.to_string());
    let batches = streamed::batches(items.iter().map(|held| (held.id, held.bytes)));
    let read = move |ids: Vec<Uuid>| {
        let review = review.clone();
        async move {
            Ok(held_sends::among(&mut *review.store.db().await?, &ids)
                .await?
                .iter()
                .map(Piece::element)
                .collect())
        }
    };
    streamed::answer(Page::<HeldSend> { items: Vec::new(), next_cursor }, batches, read).await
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
    let chosen = kind.as_deref().map(KeyName::read_kind).transpose();
    actor.require_admin_of(chosen.map_err(|message| FieldError::new("kind", message))?.as_deref())?;
    review
        .administer(actor, verb, AdminMessage { kind, ..AdminMessage::default() }, idempotency_key(headers)?)
        .await?
        .answer(|result| result)
}

pub(super) async fn guards(review: State, actor: Actor) -> Result<Json<Guards>, Problem> {
    let (_, user) = actor.require(Role::Admin)?;
    let mut db = review.store.db().await?;
    let kinds = kinds_with_drafts(&mut db, user).await?;
    Ok(Json(review.guards(&mut db, user, &kinds).await?))
}

pub(super) async fn status(review: State, actor: Actor) -> Result<Json<SystemStatus>, Problem> {
    actor.require_admin_of(None)?;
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
    /// Those that concern the user's kinds. The use of the default budgets is told for `kinds`.
    pub(super) async fn guards(
        &self,
        db: &mut Db,
        user: &User,
        kinds: &BTreeSet<String>,
    ) -> store::Result<Guards> {
        let (mut pauses, mut model_usage) = (pauses::all(db).await?, model_usage::recent(db).await?);
        pauses.retain(|pause| pause.kind.as_deref().is_none_or(|kind| user.kinds.allows(kind)));
        model_usage.retain(|usage| user.kinds.allows(&usage.kind));
        Ok(Guards {
            budgets: use_of(db, self.config.budgets(&user.kinds)).await?,
            default_budgets: use_of(db, self.config.default_budgets(kinds)).await?,
            budget_limits: self.config.budget_limits(&user.kinds).into_iter().map(limit_of).collect(),
            pauses,
            model_usage,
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
        message.to_command(verb)?;
        self.send_command(message.id.clone(), self.broker.names.admin(verb), json::to_string(&message)).await
    }
}
