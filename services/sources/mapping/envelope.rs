//! Finds the events in a provider's message, each with its name and id.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::value::RawValue;

use super::{
    cloudevents, elements,
    formats::{self, Payload},
};
use crate::{
    config::{Provider, Source, template::Json},
    domain::{Digest, FieldError, Message, Meta, json},
};

pub(super) struct Envelope {
    pub payload: Arc<Json>,
    pub event: Option<String>,
    pub event_id: Option<String>,
}

impl Envelope {
    /// An id in a header names the whole message, and would make one line a repeat of another.
    fn of_line(self, place: usize, source: &Source, meta: &Meta) -> Self {
        let in_header = source.scheme().id_header.as_ref().and_then(|name| meta.get(&name.to_lowercase()));
        let shared = in_header.or(meta.get(Meta::IDEMPOTENCY_KEY).filter(|_| self.event_id.is_none()));
        let own =
            shared.map(|id| Digest::of_fields(&[id.as_bytes(), &(place as u64).to_be_bytes()]).to_string());
        Self { event_id: own.or(self.event_id), ..self }
    }
}

/// One bad event of a batch does not fail the others.
pub(super) fn unwrap(
    source: &Source,
    message: &Message,
    meta: &Meta,
) -> Result<Vec<Result<Envelope, FieldError>>, FieldError> {
    let rewritten = match source.provider {
        Some(Provider::Github) => form_field(&message.payload, "payload"),
        Some(Provider::Cloudevents) => cloudevents::from_binary_mode(meta, &message.payload)?,
        _ => None,
    };
    let whole =
        match formats::read(rewritten.as_ref().map_or(&message.payload, |text| text.as_bytes()), meta)? {
            Payload::Json(whole) => whole,
            Payload::Form(fields) => return Ok(vec![open(source, &fields, meta)]),
            Payload::Lines(lines) => {
                let open_line = |(place, line): (usize, Result<_, _>)| {
                    Ok(open(source, line?, meta)?.of_line(place, source, meta))
                };
                return Ok(lines.into_iter().enumerate().map(open_line).collect());
            }
        };
    let batch = match source.provider {
        Some(Provider::Hubspot | Provider::Cloudevents) => elements(whole)?,
        _ => None,
    };
    Ok(batch.unwrap_or_else(|| vec![whole]).into_iter().map(|raw| open(source, raw, meta)).collect())
}

fn open(source: &Source, raw: &RawValue, meta: &Meta) -> Result<Envelope, FieldError> {
    let mut payload = Json::new(raw).map_err(|message| FieldError::new("payload", message))?;
    let scheme = source.scheme();
    let find = |payload: &Json, header: &Option<String>, field: &Option<String>| {
        let in_header = header.as_ref().and_then(|name| meta.get(&name.to_lowercase())).map(str::to_owned);
        in_header.or_else(|| payload.scalar_at(field.as_ref()?)).filter(|text| !text.is_empty())
    };
    let event_id = match source.provider {
        Some(Provider::Hubspot) => Some(hubspot_event_id(&payload)),
        Some(Provider::Cloudevents) => {
            payload = cloudevents::with_decoded_data(payload)?;
            Some(cloudevents::event_id(&payload)?)
        }
        // A trigger's body is written by an admin, and its `id` may well be the ticket's.
        Some(Provider::Zendesk)
            if !payload.scalar_at("type").is_some_and(|name| name.starts_with("zen:")) =>
        {
            None
        }
        _ => find(&payload, &scheme.id_header, &scheme.id_field),
    };
    let event = meta
        .get(Meta::EVENT)
        .map(str::to_owned)
        .or_else(|| find(&payload, &scheme.event_header, &scheme.event_field));
    Ok(Envelope { payload, event, event_id })
}

fn form_field(body: &[u8], name: &str) -> Option<String> {
    body.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
    url::form_urlencoded::parse(body).next().map(|(_, value)| value.into_owned())
}

/// HubSpot's `eventId` is not unique, and a retry differs only in its count.
fn hubspot_event_id(element: &Json) -> String {
    let fields = element.fields().iter().filter(|(name, _)| *name != "attemptNumber");
    let stable: BTreeMap<&String, &RawValue> = fields.map(|(name, value)| (name, value.raw())).collect();
    Digest::of_concatenation(&[json::to_string(&stable).as_bytes()]).to_string()
}
