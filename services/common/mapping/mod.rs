//! Turns the bytes that a source hands in into proposals. It is deterministic, so intake can
//! check a message with the same code that the projector runs later.

mod cloudevents;
mod columns;
mod envelope;
mod formats;
mod message;
mod native;
mod rules;

#[cfg(test)]
mod tests;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use formats::Payload;
pub use formats::{is_json_lines, lines, media_type};
pub use message::{Message, Meta};
use native::Origin;

use super::{
    config::Config,
    domain::{Digest, KeyName, Proposal, Time, limits},
    wire::{FieldError, NativeProposal, read_object},
};

#[derive(Debug)]
pub enum Item {
    Proposal(Box<Proposal>),
    /// With the entity and the whole key, if they could be read, so that the failure can be found by them.
    Invalid {
        error: FieldError,
        entity: Option<String>,
        name: Option<KeyName>,
    },
    Ignored(String),
}

impl Item {
    /// Applies early the one check on a version that needs no mark.
    pub fn unless_in_future(self, now: Time) -> Self {
        match self.proposal().map(|proposal| (proposal.version.against(None, now), &proposal.name)) {
            Some((Err(reason), name)) => Self::Invalid {
                error: FieldError::new("version", reason),
                entity: Some(name.entity.clone()),
                name: Some(name.clone()),
            },
            _ => self,
        }
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        match self {
            Self::Proposal(proposal) => Some(proposal),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&KeyName> {
        match self {
            Self::Proposal(proposal) => Some(&proposal.name),
            Self::Invalid { name, .. } => name.as_ref(),
            Self::Ignored(_) => None,
        }
    }

    pub fn key(&self) -> Option<Digest> {
        self.proposal().map(|proposal| proposal.key).or_else(|| self.name().map(KeyName::digest))
    }

    pub fn entity(&self) -> Option<&str> {
        match self {
            Self::Invalid { entity, .. } => entity.as_deref(),
            _ => self.name().map(|name| name.entity.as_str()),
        }
    }
}

impl From<FieldError> for Item {
    fn from(error: FieldError) -> Self {
        Self::Invalid { error, entity: None, name: None }
    }
}

/// Gives at least one item, so that every message has an outcome.
pub fn map(config: &Config, message: &Message) -> Vec<Item> {
    match try_map(config, message) {
        Ok(items) if items.is_empty() => vec![Item::Ignored("the message holds no items".into())],
        Ok(items) => items,
        Err(error) => vec![error.into()],
    }
}

fn try_map(config: &Config, message: &Message) -> Result<Vec<Item>, FieldError> {
    let source = config
        .sources
        .get(&message.source)
        .ok_or_else(|| FieldError::whole(format!("unknown source {}", limits::quote(&message.source))))?;
    let meta = Meta::decode(message.meta.as_deref())?;
    let origin = Origin { config, source, message, event_id: meta.get(Meta::IDEMPOTENCY_KEY) };
    if !source.is_native() {
        return rules::apply(origin, &meta);
    }
    let read_native =
        if meta.get(Meta::FORMAT) == Some("csv") { columns::read } else { read_object::<NativeProposal> };
    let read = |place: usize, raw: &RawValue| match read_native(raw) {
        Ok(native) => origin.item(native, place),
        Err(error) => error.into(),
    };
    let elements = match formats::read(&message.payload, &meta)? {
        Payload::Json(whole) => match elements(whole)? {
            Some(elements) => elements.into_iter().map(Ok).collect(),
            None => return Ok(vec![read(0, whole)]),
        },
        Payload::Lines(lines) => lines,
        Payload::Form(fields) => return Ok(vec![read(0, &fields)]),
    };
    let located =
        elements.into_iter().enumerate().map(|(place, raw)| match raw.map(|raw| read(place, raw)) {
            Err(error) => error.into(),
            Ok(Item::Invalid { error, entity, name }) => {
                Item::Invalid { error: error.within(format_args!("[{place}]")), entity, name }
            }
            Ok(item) => item,
        });
    Ok(located.collect())
}

/// The elements of an array, or `None` for any other value.
pub fn elements(payload: &RawValue) -> Result<Option<Vec<&RawValue>>, FieldError> {
    if !payload.get().starts_with('[') {
        return Ok(None);
    }
    // Counting first takes no memory, however many there are.
    let unreadable = |error: serde_json::Error| FieldError::whole(error.to_string());
    check_item_count(serde_json::from_str::<Vec<IgnoredAny>>(payload.get()).map_err(unreadable)?.len())?;
    serde_json::from_str(payload.get()).map(Some).map_err(unreadable)
}

fn check_item_count(count: usize) -> Result<(), FieldError> {
    if count > limits::ITEMS_PER_MESSAGE {
        let limit = limits::ITEMS_PER_MESSAGE;
        return Err(FieldError::whole(format!("the message holds {count} items, and the limit is {limit}")));
    }
    Ok(())
}
