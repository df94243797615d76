//! Turns an admin's request into a command.

use axum::{http::HeaderMap, response::Response};

use super::{
    Review, State,
    commands::{Given, command_id},
};
use crate::common::{
    config::Role,
    domain::{Digest, json},
    http::{Actor, Problem, Segment, idempotency_key},
    wire::{AdminMessage, AdminVerb},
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

impl Review {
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
