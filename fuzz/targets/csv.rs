//! A table reads the same however it was saved.

use std::collections::BTreeMap;

use libfuzzer_sys::arbitrary::{Result, Unstructured};

use super::{pick, read_file};

const NAMES: [&str; 5] = ["id", "name", "note", "größe", "total"];
const PIECES: &[&str] =
    &["a", "red, green, blue", "Zoë", "7", "007", "x@y.z", " ", ",", ";", "\t", "|", "\"", "\n", "'", "-"];

pub fn check(input: &[u8]) -> Result<()> {
    match input.split_first() {
        Some((b'#', choices)) => a_written_table_is_read_back(&mut Unstructured::new(choices))?,
        _ => line_ends_and_encodings_change_nothing(input),
    }
    Ok(())
}

fn line_ends_and_encodings_change_nothing(input: &[u8]) {
    let read = read_file("rows.csv", input);
    assert!(read.0.is_sorted_by(|one, next| one.0 < next.0), "{read:?}");
    // Control characters can make the start of a file look like another format.
    let is_plain = |character: char| "\t\n".contains(character) || !character.is_control();
    let Ok(text) = str::from_utf8(input) else { return };
    if !text.chars().all(is_plain) || text.starts_with('\u{feff}') {
        return;
    }
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [windows.into_bytes(), text.replace('\n', "\r").into_bytes(), utf16] {
        assert_eq!(read_file("rows.csv", saved), read, "{text:?}");
    }
}

fn a_written_table_is_read_back(choices: &mut Unstructured) -> Result<()> {
    let names = &NAMES[..choices.int_in_range(2..=NAMES.len())?];
    let (delimiter, quotes_all) = (pick(choices, &[",", ";", "\t", "|"])?, choices.arbitrary::<bool>()?);
    let written = |cell: &str| match quotes_all || cell.contains(delimiter) || cell.contains(['"', '\n']) {
        true => format!("\"{}\"", cell.replace('"', "\"\"")),
        false => cell.to_owned(),
    };
    let mut file = Vec::from_iter(names.iter().map(|name| written(name))).join(delimiter);
    let mut rows = Vec::new();
    while !choices.is_empty() {
        let cells = names.iter().map(|_| cell(choices)).collect::<Result<Vec<_>>>()?;
        file.push_str(pick(choices, &["\n", "\n\n"])?);
        let row = BTreeMap::from_iter(names.iter().zip(cells.iter().map(|cell| cell.trim())));
        if row.values().any(|cell| !cell.is_empty()) {
            rows.push((1 + file.matches('\n').count() as u64, Ok(serde_json::to_string(&row).unwrap())));
        }
        file.push_str(&Vec::from_iter(cells.iter().map(|cell| written(cell))).join(delimiter));
    }
    assert_eq!(read_file("rows.csv", &*file), (rows, None), "{file:?}");
    Ok(())
}

fn cell(choices: &mut Unstructured) -> Result<String> {
    (0..choices.int_in_range(0..=5)?).map(|_| pick(choices, PIECES)).collect()
}
