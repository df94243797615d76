//! Reads CSV as people save it. Each row becomes an object of text, so `007` stays `007`.

use std::io::{BufRead, Cursor, Read};

use anyhow::{bail, ensure};
use csv::ByteRecord;

use super::{
    COLUMNS, Emit, ReadOptions, Row, header,
    lines::Lines,
    table::{Cell, Cells, Columns},
};
use crate::domain::RowFormat;

/// This much of the file is enough to find the delimiter and the header.
const SAMPLE_BYTES: u64 = 64 * 1024;
/// This marker is appended to the file as a last row. The parser silently closes a quote that is open at the
/// end, and the marker then turns up inside a cell, which reveals the fault.
const END: &str = "\u{1}end\u{1}";
const SAVE_AS_UTF8: &str =
    "is not UTF-8; save the file as \"CSV UTF-8\", or name its encoding, as in --encoding windows-1252";

pub(super) fn read(mut input: impl BufRead, options: &ReadOptions, emit: Emit<'_>) -> anyhow::Result<()> {
    let mut sample = Vec::new();
    input.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    let Some(layout) = header::find(&sample) else { return Ok(()) };
    let input = Lines::new(Cursor::new(sample).chain(input), layout.delimiter);
    let budget = input.budget();
    let mut reader = header::reader(input.chain(Cursor::new(format!("\n{END}\n"))), layout.delimiter);

    let (mut record, mut columns, mut index) = (ByteRecord::new(), Columns::default(), 0);
    while reader.read_byte_record(&mut record)? && &record[0] != END.as_bytes() {
        budget.refill();
        let bytes = record.as_slice();
        // The parser's position for a record counts from before the blank lines above it.
        let line = reader.position().line() - bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
        if bytes.ends_with(format!("{END}\n").as_bytes()) {
            bail!("line {line}: a quote is opened and never closed, so the rest of the file was not read");
        }
        let (line, format) = (line - 1, RowFormat::Csv);
        ensure!(record.len() <= COLUMNS, "line {line}: the row is over the limit of {COLUMNS} columns");
        match (index.cmp(&layout.header_index), cells(&record)) {
            (std::cmp::Ordering::Less, _) if header::is_blank(&record) => {}
            (std::cmp::Ordering::Less, _) => options.report_title(line),
            (std::cmp::Ordering::Equal, Some(titles)) => columns = Columns::of_header(&titles, line)?,
            (std::cmp::Ordering::Equal, None) => bail!("line {line}: the header {SAVE_AS_UTF8}"),
            (_, None) => emit(Row { line, json: Err(format!("the text {SAVE_AS_UTF8}")), format })?,
            (_, Some(cells)) if columns.is_filler(&cells) => {}
            (_, Some(cells)) => emit(Row { line, json: to_object(&columns, &cells), format })?,
        }
        index += 1;
    }
    Ok(())
}

fn cells(record: &ByteRecord) -> Option<Cells> {
    let cells: Option<Vec<Cell>> =
        record.iter().map(|cell| str::from_utf8(cell).ok().map(Cell::text)).collect();
    Some(cells?.into_iter().enumerate().filter(|(_, cell)| !cell.as_str().is_empty()).collect())
}

fn to_object(columns: &Columns, cells: &Cells) -> Result<String, String> {
    let named = columns.width();
    if cells.range(named..).next().is_some() {
        return Err(format!(
            "the row has more cells than the header's {named}; put quotes around a cell that holds the delimiter"
        ));
    }
    columns.object(cells)
}
