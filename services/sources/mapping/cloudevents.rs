//! Brings every CloudEvents mode to the structured form, so that one rule serves them all.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;

use crate::{
    config::template::Json,
    domain::{Digest, FieldError, Meta, json},
};

/// The event as JSON, if its attributes came as headers.
pub(super) fn from_binary_mode(meta: &Meta, body: &[u8]) -> Result<Option<String>, FieldError> {
    let mut event = BTreeMap::new();
    for (header, value) in &meta.0 {
        if let Some(attribute) = header.strip_prefix("ce-") {
            let value = percent_decode_str(value)
                .decode_utf8()
                .map_err(|_| FieldError::new(header, "is not percent-encoded UTF-8"))?;
            event.insert(attribute, value.into_owned());
        }
    }
    if event.is_empty() {
        return Ok(None);
    }
    event.extend(meta.get("content-type").map(|media_type| ("datacontenttype", media_type.to_owned())));
    event.extend((!body.is_empty()).then(|| ("data_base64", STANDARD.encode(body))));
    Ok(Some(json::to_string(&event)))
}

/// Adds `data` where `data_base64` holds JSON or text.
pub(super) fn with_decoded_data(event: Arc<Json>) -> Result<Arc<Json>, FieldError> {
    let Some(encoded) = event.scalar_at("data_base64") else { return Ok(event) };
    let bytes = STANDARD.decode(encoded).map_err(|_| FieldError::new("data_base64", "is not base64"))?;
    let is_json = event.scalar_at("datacontenttype").is_none_or(|media_type| media_type.contains("json"));
    let data = match (json::parse(&bytes), str::from_utf8(&bytes)) {
        (Ok(raw), _) if is_json => Json::new(raw).map_err(|message| FieldError::new("data", message))?,
        (_, Ok(text)) => Json::of(&text),
        _ => return Ok(event),
    };
    let mut fields: BTreeMap<&str, &RawValue> =
        event.fields().iter().map(|(name, value)| (name.as_str(), value.raw())).collect();
    fields.insert("data", data.raw());
    Ok(Json::of(&fields))
}

/// Joins the event's source and id, since an id is unique only within its source.
pub(super) fn event_id(event: &Json) -> Result<String, FieldError> {
    let required =
        |name| event.scalar_at(name).ok_or_else(|| FieldError::new(name, "is required in a CloudEvent"));
    required("type")?;
    Ok(Digest::of_fields(&[required("source")?.as_bytes(), required("id")?.as_bytes()]).to_string())
}
