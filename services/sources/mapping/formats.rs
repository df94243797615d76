//! Reads a payload as JSON documents, whether it came as JSON, as JSON Lines or as a form.

use std::collections::BTreeMap;

use percent_encoding::percent_decode;
use serde_json::{Value, value::RawValue};

use super::check_item_count;
use crate::domain::{FieldError, Meta, json, limits};

/// JSON Lines has no registered type, so each of these is in use.
const LINE_TYPES: [&str; 7] = [
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonl",
    "application/x-jsonl",
    "application/jsonlines",
    "application/x-jsonlines",
    "application/json-lines",
];
const FORM_TYPE: &str = "application/x-www-form-urlencoded";

pub(super) enum Payload<'a> {
    Json(&'a RawValue),
    /// One bad line does not fail the others.
    Lines(Vec<Result<&'a RawValue, FieldError>>),
    Form(Box<RawValue>),
}

/// JSON is read as JSON under any label, since curl calls whatever it posts a form.
pub(super) fn read<'a>(bytes: &'a [u8], meta: &Meta) -> Result<Payload<'a>, FieldError> {
    let error = match json::parse(bytes) {
        Ok(whole) => return Ok(Payload::Json(whole)),
        Err(error) => error,
    };
    if let Some(fault) = meta.get(Meta::UNPACKING_FAULT) {
        return Err(FieldError::whole(limits::clip(fault, limits::REASON_BYTES)));
    }
    let looks_like_json = matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['));
    match media_type(meta.get(Meta::CONTENT_TYPE).unwrap_or_default()).as_str() {
        name if is_json_lines(name) => {
            check_item_count(lines(bytes).count())?;
            let parse = |(number, line)| {
                json::parse(line).map_err(|error| FieldError::new(format!("line {number}"), error))
            };
            Ok(Payload::Lines(lines(bytes).map(parse).collect()))
        }
        FORM_TYPE if !looks_like_json && bytes.contains(&b'=') => form(bytes).map(Payload::Form),
        name if looks_like_json || name.is_empty() || name.ends_with("json") => Err(FieldError::whole(error)),
        name => Err(FieldError::whole(format!(
            "{error}; it came as {}, and only JSON, JSON Lines and URL-encoded forms are read",
            limits::quote(name)
        ))),
    }
}

/// A `Content-Type` without its parameters.
pub fn media_type(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub fn is_json_lines(content_type: &str) -> bool {
    LINE_TYPES.contains(&media_type(content_type).as_str())
}

/// Lists the lines that are not blank, each with its number.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..).zip(bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)).filter(|(_, line)| !line.is_empty())
}

/// Reads a form as a JSON object of strings. A name that repeats, or ends in `[]`, gives a list.
fn form(bytes: &[u8]) -> Result<Box<RawValue>, FieldError> {
    let pairs = || bytes.trim_ascii().split(|&byte| byte == b'&').filter(|pair| !pair.is_empty());
    if pairs().count() > limits::ITEMS_PER_MESSAGE {
        return Err(FieldError::whole(format!(
            "the form holds more than {} fields",
            limits::ITEMS_PER_MESSAGE
        )));
    }
    let mut fields: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for pair in pairs() {
        let mut halves = pair.splitn(2, |&byte| byte == b'=');
        let mut half = || decode(halves.next().unwrap_or_default());
        fields.entry(half()?).or_default().push(half()?);
    }
    // This is how Slack and others wrap their JSON.
    if let Some([document]) = fields.get("payload").map(Vec::as_slice).filter(|_| fields.len() == 1)
        && let Ok(document) = json::parse(document.as_bytes())
        && document.get().starts_with('{')
    {
        return Ok(document.to_owned());
    }
    let field = |(name, mut values): (String, Vec<String>)| match values.len() {
        1 if !name.ends_with("[]") => (name, Value::from(values.pop())),
        _ => (name, Value::from(values)),
    };
    let object: BTreeMap<String, Value> = fields.into_iter().map(field).collect();
    serde_json::value::to_raw_value(&object).map_err(|error| FieldError::whole(error.to_string()))
}

/// Decodes strictly, since a lossy reading would put replacement characters into a customer's name.
fn decode(encoded: &[u8]) -> Result<String, FieldError> {
    let spaced: Vec<u8> = encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    String::from_utf8(percent_decode(&spaced).collect()).map_err(|_| {
        let value = limits::quote(&String::from_utf8_lossy(encoded));
        FieldError::whole(format!("the form holds {value}, which is not UTF-8; send it as UTF-8"))
    })
}
