//! JSON read level by level, and split into rows, agrees with `serde_json` reading it whole.

use std::collections::BTreeMap;

use libfuzzer_sys::arbitrary::Result;
use serde::de::IgnoredAny;
use serde_json::{Value, value::RawValue};

use super::read_file;
use crate::domain::{
    json::{self, Node},
    limits,
};

pub fn check(input: &[u8]) -> Result<()> {
    let text = str::from_utf8(input).map(|text| text.trim_start_matches('\u{feff}'));
    let is_json = text.is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
    let parsed = json::parse(input);
    if is_reserved(&parsed) {
        return Ok(());
    }
    assert_eq!(parsed.is_ok(), is_json);
    match parsed {
        Ok(raw) => {
            spellings_keep_the_value(raw);
            rows_are_the_elements(raw);
        }
        Err(_) => _ = read_file("rows.json", input),
    }
    Ok(())
}

/// `serde_json` refuses an object whose first field has the name that it uses for raw values.
fn is_reserved(parsed: &Result<&RawValue, String>) -> bool {
    parsed.as_ref().is_err_and(|error| error.contains("nesting of RawValue"))
}

fn spellings_keep_the_value(raw: &RawValue) {
    let Ok(canonical) = json::canonical(raw) else { return };
    if is_reserved(&json::parse(canonical.as_bytes())) {
        return;
    }
    let read = |text: &str| json::parse(text.as_bytes()).and_then(json::canonical);
    assert_eq!(read(&canonical).as_ref(), Ok(&canonical));
    assert_eq!(read(&json::indented(&canonical)).as_ref(), Ok(&canonical));
    let leaves = leaves_of(raw);
    assert_eq!(leaves_of(json::parse(canonical.as_bytes()).unwrap()), leaves);
    assert!(leaves.keys().all(|path| path.len() <= limits::JSON_DEPTH));

    // What a tool is called with is what was approved. Only a number may be spelt in another way.
    let Some(value) = json::exact_value(raw) else { return };
    let passed_on = leaves_of(json::parse(value.to_string().as_bytes()).unwrap());
    assert!(passed_on.keys().eq(leaves.keys()), "{canonical} became {value}");
    for (after, before) in passed_on.values().zip(leaves.values()) {
        let exact = |digits: &str| digits.parse::<bigdecimal::BigDecimal>().ok();
        assert!(after == before || exact(after).is_some_and(|after| Some(after) == exact(before)));
    }
}

/// Each value by its path. A list or an object counts as its first character.
fn leaves_of(raw: &RawValue) -> BTreeMap<Vec<String>, String> {
    let (mut leaves, mut open) = (BTreeMap::new(), vec![(Vec::<String>::new(), raw)]);
    while let Some((path, raw)) = open.pop() {
        let text = raw.get();
        let mut children: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
        let elements: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
        children.extend(elements.into_iter().enumerate().map(|(index, raw)| (index.to_string(), raw)));
        open.extend(children.into_iter().map(|(name, raw)| ([&path[..], &[name]].concat(), raw)));
        let leaf = match &text[..1] {
            "\"" => format!("{:?}", serde_json::from_str::<String>(text).unwrap()),
            "[" | "{" => text[..1].to_owned(),
            _ => text.to_owned(),
        };
        leaves.insert(path, leaf);
    }
    leaves
}

fn rows_are_the_elements(raw: &RawValue) {
    let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(raw.get()) else { return };
    let row = |element: &&RawValue| {
        let before = &raw.get()[..element.get().as_ptr().addr() - raw.get().as_ptr().addr()];
        (1 + before.matches('\n').count() as u64, Ok(element.get().to_owned()))
    };
    assert_eq!(read_file("rows.json", raw.get()), (elements.iter().map(row).collect(), None));

    let lines = Vec::from_iter(elements.iter().map(|element| element.get().replace('\n', " ")));
    let rows = (1..).zip(lines.iter().cloned().map(Ok)).collect();
    assert_eq!(read_file("rows.jsonl", lines.join("\r\n")), (rows, None));
}
