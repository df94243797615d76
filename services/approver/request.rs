//! Reads a command off the broker.

use serde::Deserialize;

use crate::common::{
    broker::{Delivery, Names},
    domain::{Command, Digest, Verb, json, limits},
    wire::{CommandMessage, FieldError, read_object},
};

pub(super) struct Request {
    pub delivery: Delivery,
    /// Without one, there is no subject to answer on.
    pub id: Option<String>,
    pub order: Result<Order, FieldError>,
}

pub(super) struct Order {
    pub command: Command,
    /// From the subject, where the broker's permissions can see it.
    pub kind: String,
    /// Equal for repeats of one command, however their JSON is spelled.
    pub fingerprint: Digest,
}

impl Request {
    pub fn read(delivery: Delivery) -> Self {
        #[derive(Deserialize)]
        struct Identified {
            id: String,
        }
        let identified =
            json::parse(&delivery.payload).ok().and_then(|raw| read_object::<Identified>(raw).ok());
        let id = identified.map(|found| found.id).filter(|id| CommandMessage::is_id(id));
        Self { order: read_order(&delivery), id, delivery }
    }

    pub fn valid_order(&self) -> Option<(&str, &Order)> {
        Some((self.id.as_deref()?, self.order.as_ref().ok()?))
    }
}

fn read_order(delivery: &Delivery) -> Result<Order, FieldError> {
    if delivery.is_garbled {
        return Err(FieldError::whole(Delivery::GARBLED));
    }
    let (group, rest) = Names::split(&delivery.subject);
    let (verb, kind) = rest.split_once('.').filter(|_| group == "commands").ok_or_else(|| {
        FieldError::whole(format!("{} is not the subject of a command", limits::quote(&delivery.subject)))
    })?;
    let verb: Verb = verb.parse().map_err(|message: String| FieldError::new("verb", message))?;
    let message: CommandMessage = read_object(json::parse(&delivery.payload).map_err(FieldError::whole)?)?;
    Ok(Order {
        command: message.to_command(verb)?,
        kind: kind.to_owned(),
        fingerprint: Digest::of_fields(&[rest.as_bytes(), json::to_string(&message).as_bytes()]),
    })
}
