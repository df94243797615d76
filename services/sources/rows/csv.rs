//! Reads CSV as people save it. Each row becomes an object of text, so `007` stays `007`.

use std::{
    collections::{BTreeMap, HashSet},
    io::{BufRead, Cursor, Read},
};

use anyhow::{bail, ensure};
use csv::ByteRecord;
use unicode_normalization::UnicodeNormalization;

use super::{Emit, Row, header, lines::Lines};
use crate::{
    config::template::column_name,
    domain::{json, limits},
};

/// This much of the file is enough to find the delimiter and the header.
const SAMPLE_BYTES: u64 = 64 * 1024;
/// This marker is appended to the file as a last row. The parser silently closes a quote that is open at the
/// end, and the marker then turns up inside a cell, which reveals the fault.
const END: &str = "\u{1}end\u{1}";
const SAVE_AS_UTF8: &str = "is not UTF-8; save the file as \"CSV UTF-8\"";

pub(super) fn read(mut input: impl BufRead, emit: Emit<'_>) -> anyhow::Result<()> {
    let mut sample = Vec::new();
    input.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    let Some(layout) = header::find(&sample) else { return Ok(()) };
    let input = Lines::new(Cursor::new(sample).chain(input), layout.delimiter);
    let budget = input.budget();
    let mut reader = header::reader(input.chain(Cursor::new(format!("\n{END}\n"))), layout.delimiter);

    let (mut record, mut columns, mut index) = (ByteRecord::new(), Vec::new(), 0);
    while reader.read_byte_record(&mut record)? && &record[0] != END.as_bytes() {
        budget.refill();
        let bytes = record.as_slice();
        // The parser's position for a record counts from before the blank lines above it.
        let line = reader.position().line() - bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
        if bytes.ends_with(format!("{END}\n").as_bytes()) {
            bail!("line {line}: a quote is opened and never closed, so the rest of the file was not read");
        }
        let line = line - 1;
        match (index.cmp(&layout.header_index), cells(&record)) {
            (std::cmp::Ordering::Less, _) if header::is_blank(&record) => {}
            (std::cmp::Ordering::Less, _) => eprintln!("line {line}: skipped, as it stands above the header"),
            (std::cmp::Ordering::Equal, Some(titles)) => columns = read_header(&titles, line)?,
            (std::cmp::Ordering::Equal, None) => bail!("line {line}: the header {SAVE_AS_UTF8}"),
            (_, None) => emit(Row { line, json: Err(format!("the text {SAVE_AS_UTF8}")), is_csv: true })?,
            (_, Some(cells)) if is_filler(&cells, &columns) => {}
            (_, Some(cells)) => emit(Row { line, json: to_object(&columns, &cells), is_csv: true })?,
        }
        index += 1;
    }
    Ok(())
}

fn cells(record: &ByteRecord) -> Option<Vec<&str>> {
    record.iter().map(|cell| str::from_utf8(cell).ok().map(clean)).collect()
}

fn clean(cell: &str) -> &str {
    let cell = cell.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
    // Exporters write `="007"` to keep a spreadsheet from dropping the zeros.
    cell.strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .filter(|inner| !inner.contains('"'))
        .unwrap_or(cell)
}

fn read_header(titles: &[&str], line: u64) -> anyhow::Result<Vec<String>> {
    let columns: Vec<String> =
        titles.iter().map(|title| column_name(&title.nfc().collect::<String>())).collect();
    let mut names = HashSet::new();
    for name in columns.iter().filter(|name| !name.is_empty()) {
        ensure!(
            names.insert(name),
            "line {line}: the header has two columns named {}; rename one",
            limits::quote(name)
        );
    }
    Ok(columns)
}

/// Whether the row is empty, or repeats the header because files were joined.
fn is_filler(cells: &[&str], columns: &[String]) -> bool {
    cells.iter().all(|cell| cell.is_empty())
        || (cells.len() == columns.len()
            && cells.iter().zip(columns).all(|(cell, name)| column_name(cell) == *name))
}

fn to_object(columns: &[String], cells: &[&str]) -> Result<String, String> {
    let named = columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    if cells.iter().skip(named).any(|cell| !cell.is_empty()) {
        return Err(format!(
            "the row has more cells than the header's {named}; put quotes around a cell that holds the delimiter"
        ));
    }
    // Systems differ in how they spell an accent, and a key must not.
    let padded = cells.iter().map(|cell| cell.nfc().collect()).chain(std::iter::repeat(String::new()));
    let object: BTreeMap<&String, String> =
        columns.iter().zip(padded).filter(|(name, _)| !name.is_empty()).collect();
    Ok(json::to_string(&object))
}
