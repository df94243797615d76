//! Reads one sheet of an xlsx or ods workbook as the table that a CSV file would hold.
//!
//! It goes through the sheet twice, and holds one row at a time. The first pass measures it, so one that
//! is damaged or too large is refused before any row is handed in.

mod extent;
mod markup;
mod ods;
mod values;
mod xlsx;

use std::io::{Cursor, Read};

use anyhow::{Context as _, bail};
use bytes::Bytes;
use csv::ByteRecord;
use zip::ZipArchive;

use super::{
    Emit, ROW_BYTES, ReadOptions, Row, header,
    table::{Cells, Columns},
};
use crate::domain::{RowFormat, limits};

type Archive = ZipArchive<Cursor<Bytes>>;

/// Takes each row that is not empty, with its number.
type Visit<'a> = &'a mut dyn FnMut(u64, &Cells) -> anyhow::Result<()>;

struct Sheet {
    name: String,
    /// Whether it was measured, and holds a value.
    is_candidate: bool,
}

trait Workbook {
    /// Lists the sheets, and measures those that `may_choose`.
    fn survey(&mut self, wanted: Option<&str>) -> anyhow::Result<Vec<Sheet>>;

    fn read(&mut self, sheet: &str, visit: Visit<'_>) -> anyhow::Result<()>;
}

fn may_choose(wanted: Option<&str>, name: &str, is_visible: bool) -> bool {
    wanted.map_or(is_visible, |wanted| wanted.trim().to_lowercase() == name.trim().to_lowercase())
}

pub(super) fn read(input: impl Read, options: &ReadOptions, emit: Emit<'_>) -> anyhow::Result<()> {
    let mut workbook = open(input)?;
    let sheets = workbook.survey(options.sheet.as_deref())?;
    let Some(sheet) = choose(&sheets, options.sheet.as_deref())? else { return Ok(()) };
    let mut table = Table { options, first_rows: Vec::new(), columns: None, emit };
    workbook.read(sheet, &mut |line, cells| table.add(line, cells))?;
    table.find_header()
}

fn open(input: impl Read) -> anyhow::Result<Box<dyn Workbook>> {
    let bytes = extent::read_packed(input)?;
    let mut archive =
        Archive::new(Cursor::new(bytes.clone())).context("the workbook is damaged, or was cut short")?;
    extent::check_unpacked(&mut archive)?;
    if archive.index_for_name(ods::CONTENT).is_some() {
        return Ok(Box::new(ods::Ods(archive)));
    }
    let unknown =
        "this archive is no workbook that can be read; save the sheet as xlsx, ods or \"CSV UTF-8\"";
    Ok(Box::new(xlsx::Xlsx::open(bytes).context(unknown)?))
}

/// Taking the first of several could hand in last month's sheet, so that needs a name.
fn choose<'a>(sheets: &'a [Sheet], wanted: Option<&str>) -> anyhow::Result<Option<&'a str>> {
    let list = |sheets: &mut dyn Iterator<Item = &Sheet>| {
        limits::clip(&sheets.map(|sheet| limits::quote(&sheet.name)).collect::<Vec<_>>().join(", "), 600)
    };
    if let Some(name) = wanted.filter(|_| !sheets.iter().any(|sheet| may_choose(wanted, &sheet.name, true))) {
        bail!("no sheet is named {}; there are: {}", limits::quote(name), list(&mut sheets.iter()));
    }
    let candidates: Vec<&Sheet> = sheets.iter().filter(|sheet| sheet.is_candidate).collect();
    if candidates.len() > 1 {
        bail!("several sheets hold data, so name one with --sheet: {}", list(&mut candidates.into_iter()));
    }
    Ok(candidates.first().map(|sheet| sheet.name.as_str()))
}

/// Holds back a sheet's first rows until they show which is the header.
struct Table<'a> {
    options: &'a ReadOptions,
    first_rows: Vec<(u64, Cells)>,
    columns: Option<Columns>,
    emit: Emit<'a>,
}

impl Table<'_> {
    fn add(&mut self, line: u64, cells: &Cells) -> anyhow::Result<()> {
        let Some(columns) = &self.columns else {
            self.first_rows.push((line, cells.clone()));
            let held = self.first_rows.iter().flat_map(|(_, cells)| cells.values());
            let has_room = held.map(|cell| cell.as_str().len()).sum::<usize>() < ROW_BYTES;
            let wants_more = has_room && self.first_rows.len() < header::ROWS_EXAMINED;
            return if wants_more { Ok(()) } else { self.find_header() };
        };
        // No cell of a sheet can slip into another's column, so one with no header above it is a mere note.
        if columns.is_filler(cells) || !cells.keys().any(|column| columns.has_name(*column)) {
            return Ok(());
        }
        (self.emit)(Row { line, json: columns.object(cells), format: RowFormat::Workbook })
    }

    fn find_header(&mut self) -> anyhow::Result<()> {
        let rows = std::mem::take(&mut self.first_rows);
        let Some(left) = rows.iter().filter_map(|(_, cells)| cells.keys().next()).min() else {
            return Ok(());
        };
        let as_record = |(_, cells): &(u64, Cells)| -> ByteRecord {
            let gap = (!cells.contains_key(left)).then_some("");
            gap.into_iter().chain(cells.values().map(|cell| cell.as_str())).collect()
        };
        let index = header::header_index(&Vec::from_iter(rows.iter().map(as_record))).unwrap_or(0);
        rows[..index].iter().for_each(|(line, _)| self.options.report_title(*line));
        self.columns = Some(Columns::of_header(&rows[index].1, rows[index].0)?);
        rows[index + 1..].iter().try_for_each(|(line, cells)| self.add(*line, cells))
    }
}
