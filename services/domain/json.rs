//! JSON read one level at a time, so that a number stays the digits that were written.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value, value::RawValue};

use super::limits;

/// No 64-bit number needs more characters, and longer ones are slow to compare.
const NUMBER_BYTES: usize = 400;

pub enum Node<'a> {
    Null,
    Bool,
    Number(&'a str),
    Text(String),
    Array(Vec<&'a RawValue>),
    Object(BTreeMap<String, &'a RawValue>),
}

impl<'a> Node<'a> {
    /// Fails only on an escape that is no character, such as half a surrogate pair.
    pub fn read(raw: &'a RawValue) -> Result<Self, String> {
        let text = raw.get();
        let node = match text.as_bytes().first() {
            Some(b'n') => Ok(Self::Null),
            Some(b't' | b'f') => Ok(Self::Bool),
            Some(b'"') => serde_json::from_str(text).map(Self::Text),
            Some(b'[') => serde_json::from_str(text).map(Self::Array),
            Some(b'{') => serde_json::from_str(text).map(Self::Object),
            _ => Ok(Self::Number(text)),
        };
        node.map_err(|_| "holds a \\u escape that is only half of a surrogate pair".into())
    }
}

/// The members of an object. Any other value has none.
pub fn members(raw: &RawValue) -> BTreeMap<String, &RawValue> {
    let Ok(Node::Object(members)) = Node::read(raw) else { return BTreeMap::new() };
    members
}

/// Checks that the bytes are one JSON document in UTF-8.
pub fn parse(bytes: &[u8]) -> Result<&RawValue, String> {
    let text = str::from_utf8(bytes)
        .map_err(|error| format!("not UTF-8 at byte {}; send or save it as UTF-8", error.valid_up_to()))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("not valid JSON: {error}"))
}

/// One spelling for equal values: sorted keys, no spaces, minimal escapes.
pub fn canonical(raw: &RawValue) -> Result<String, String> {
    let mut out = String::with_capacity(raw.get().len());
    check_depth(raw)?;
    write_canonical(raw, &mut out)?;
    Ok(out)
}

/// The bytes of JSON that stand outside its strings.
fn outside_strings(json: &[u8]) -> impl Iterator<Item = u8> {
    let (mut is_in_string, mut is_escaped) = (false, false);
    json.iter().copied().filter(move |byte| {
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_in_string
    })
}

/// Counts about how many values a parser would build, and builds none.
pub fn count_values(json: &[u8]) -> usize {
    outside_strings(json).filter(|byte| matches!(byte, b'{' | b'[' | b',')).count()
}

pub fn check_depth(raw: &RawValue) -> Result<(), String> {
    let mut depth = 0;
    for byte in outside_strings(raw.get().as_bytes()) {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        if depth > limits::JSON_DEPTH {
            return Err(format!("is nested more than {} levels deep", limits::JSON_DEPTH));
        }
    }
    Ok(())
}

fn write_canonical(raw: &RawValue, out: &mut String) -> Result<(), String> {
    match Node::read(raw)? {
        Node::Null | Node::Bool | Node::Number(_) => out.push_str(raw.get()),
        Node::Text(text) => write_text(text, out)?,
        Node::Array(items) => {
            out.push('[');
            for (index, item) in items.into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_canonical(item, out)?;
            }
            out.push(']');
        }
        Node::Object(fields) => {
            out.push('{');
            for (index, (name, value)) in fields.into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_text(name, out)?;
                out.push(':');
                write_canonical(value, out)?;
            }
            out.push('}');
        }
    }
    Ok(())
}

fn write_text(text: String, out: &mut String) -> Result<(), String> {
    limits::refuse_nul(&text)?;
    out.push_str(&serde_json::Value::String(text).to_string());
    Ok(())
}

/// Puts each value of canonical JSON on a line of its own. Indentation stops growing at a few levels, so
/// that the result stays within a small multiple of the input.
pub fn indented(canonical: &str) -> String {
    const DEEPEST: usize = 6;
    let new_line = |out: &mut String, depth: usize| {
        out.push('\n');
        out.extend(std::iter::repeat_n("  ", depth.min(DEEPEST)));
    };
    let (mut out, mut depth, mut is_in_string) = (String::new(), 0, false);
    let mut characters = canonical.chars().peekable();
    while let Some(character) = characters.next() {
        if !is_in_string && matches!(character, ']' | '}') {
            depth -= 1;
            new_line(&mut out, depth);
        }
        out.push(character);
        match character {
            '\\' => out.extend(characters.next()),
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            ':' => out.push(' '),
            ',' => new_line(&mut out, depth),
            '[' | '{' => match characters.next_if(|next| matches!(next, ']' | '}')) {
                Some(end) => out.push(end),
                None => {
                    depth += 1;
                    new_line(&mut out, depth);
                }
            },
            _ => {}
        }
    }
    out
}

/// Converts to a `Value`, as the MCP SDK needs, unless that would change the value of a number.
pub fn exact_value(raw: &RawValue) -> Option<Value> {
    serde_json::from_str(raw.get()).ok().filter(|value| has_same_numbers(raw, value))
}

fn has_same_numbers(raw: &RawValue, value: &Value) -> bool {
    let decimal = |digits: &str| digits.parse::<BigDecimal>().ok().map(|number| number.normalized());
    match Node::read(raw) {
        Ok(Node::Number(digits)) => {
            digits.len() <= NUMBER_BYTES && decimal(digits) == decimal(&value.to_string())
        }
        Ok(Node::Array(items)) => {
            items.into_iter().enumerate().all(|(index, item)| has_same_numbers(item, &value[index]))
        }
        Ok(Node::Object(fields)) => {
            fields.into_iter().all(|(name, item)| has_same_numbers(item, &value[name]))
        }
        other => other.is_ok(),
    }
}

pub fn exact_object(raw: &RawValue) -> Result<Map<String, Value>, String> {
    match exact_value(raw) {
        Some(Value::Object(members)) => Ok(members),
        _ => Err("must be a JSON object in which each number keeps its value in 64 bits".into()),
    }
}

/// Serializes one of our own types, none of which has a map with non-text keys.
pub fn to_string(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types always serialize")
}

/// JSON Schema counts `3.0` as an integer, and a client whose numbers are all floats writes it.
pub fn whole<'de, D: Deserializer<'de>, T: TryFrom<i64>>(deserializer: D) -> Result<T, D::Error> {
    let number = serde_json::Number::deserialize(deserializer)?;
    let is_exact = |float: &f64| float.fract() == 0.0 && float.abs() <= 2f64.powi(53);
    let integer = number.as_i64().or_else(|| number.as_f64().filter(is_exact).map(|float| float as i64));
    integer
        .and_then(|integer| integer.try_into().ok())
        .ok_or_else(|| de::Error::custom("must be an integer in range"))
}

pub fn optional_whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i32>, D::Error> {
    #[derive(Deserialize)]
    struct Whole(#[serde(deserialize_with = "whole")] i32);
    Ok(Option::<Whole>::deserialize(deserializer)?.map(|whole| whole.0))
}
