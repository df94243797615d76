//! Describes one payload by what it shares with another. The SQL function `apply_patch` does the reverse.

use std::collections::HashMap;

use crate::domain::json;

/// So many bytes of the base from an offset, and then some text.
#[derive(Default)]
struct Part {
    start: usize,
    length: usize,
    text: String,
}

/// A part takes about this many bytes, so a shorter stretch is cheaper to repeat than to point at.
const PART_BYTES: usize = 12;

/// Cuts JSON roughly into its fields. Any other cut would be as correct, and give a longer patch.
fn fields(payload: &str) -> impl Iterator<Item = &str> {
    payload.split_inclusive(',')
}

/// Gives the patch that makes `payload` from `base`, unless it would save less than half. It passes once over each.
pub(super) fn between(base: &str, payload: &str) -> Option<String> {
    let (mut starts, mut offset) = (HashMap::new(), 0);
    for field in fields(base) {
        starts.entry(field).or_insert(offset);
        offset += field.len();
    }
    let mut parts = vec![Part::default()];
    // Where the base would have the next field if the two kept in step.
    let mut expected = 0;
    for field in fields(payload) {
        let is_in_step = base[expected..].starts_with(field);
        let start = if is_in_step { expected } else { starts.get(field).copied().unwrap_or(expected) };
        let shared = shared_start(&base[start..], field);
        add(&mut parts, start, field, shared);
        // A changed field is passed over. Its end is sought only nearby, so that the work stays linear.
        let rest = base.as_bytes()[start..].iter().take(2 * field.len()).position(|byte| *byte == b',');
        expected = rest.map_or(start, |comma| start + comma + 1);
    }
    let parts = Vec::from_iter(parts.iter().map(|part| (part.start, part.length, &part.text)));
    Some(json::to_string(&parts)).filter(|patch| patch.len() < payload.len() / 2)
}

/// Counts the bytes of the whole characters with which both begin.
fn shared_start(one: &str, other: &str) -> usize {
    let bytes = one.bytes().zip(other.bytes()).take_while(|(one, other)| one == other).count();
    (0..=bytes).rev().find(|end| other.is_char_boundary(*end)).unwrap_or(0)
}

/// Adds a field whose first `shared` bytes are those of the base at `start`.
fn add(parts: &mut Vec<Part>, start: usize, field: &str, shared: usize) {
    let last = parts.last_mut().expect("there is a first part");
    if last.text.is_empty() && last.start + last.length == start {
        last.length += shared;
        last.text.push_str(&field[shared..]);
    } else if shared < PART_BYTES {
        last.text.push_str(field);
    } else {
        parts.push(Part { start, length: shared, text: field[shared..].to_owned() });
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::between;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_patch_gives_back_every_byte(parts in prop::array::uniform4(r#"[a,"\\éè😀😁]{0,20}"#), kept in "[a-zé😀,]{2000}") {
            let [one, two, three, four] = parts;
            let (base, payload) = (format!("{one}{kept}{two}"), format!("{three}{kept}{four}"));
            let patch = between(&base, &payload).expect("nearly all is shared");
            let parts: Vec<(usize, usize, String)> = serde_json::from_str(&patch).unwrap();
            let apply = |(start, length, text): (usize, usize, String)| base[start..start + length].to_owned() + &text;
            prop_assert_eq!(String::from_iter(parts.into_iter().map(apply)), payload);
        }
    }

    #[test]
    fn another_text_is_stored_whole() {
        assert_eq!(between(&"old words, ".repeat(50), &"new text, ".repeat(50)), None);
    }
}
