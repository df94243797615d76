//! Reads xlsx cell by cell. calamine's ranges would also hold every empty cell between two filled ones.

use std::{collections::HashSet, io::Cursor};

use anyhow::ensure;
use bytes::Bytes;
use calamine::{DataRef, Reader, SheetType, SheetVisible};

use super::{
    Sheet, Visit, Workbook,
    extent::Extent,
    may_choose,
    values::{self, Padding},
};
use crate::sources::rows::table::{Cell, Cells};

pub(super) struct Xlsx {
    file: calamine::Xlsx<Cursor<Bytes>>,
    /// The rows and columns of formulas with no result. Only the first pass sees formulas.
    uncomputed: HashSet<(u32, u32)>,
}

impl Xlsx {
    pub fn open(bytes: Bytes) -> anyhow::Result<Self> {
        Ok(Self { file: calamine::Xlsx::new(Cursor::new(bytes))?, uncomputed: HashSet::new() })
    }

    /// Returns whether the sheet holds a value.
    fn measure(&mut self, sheet: &str) -> anyhow::Result<bool> {
        let mut cells = self.file.worksheet_cells_reader(sheet)?;
        let (mut extent, mut last_row) = (Extent::default(), None);
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            let bytes = match &cell.value {
                DataRef::Empty if cell.formula.is_none() => continue,
                DataRef::Empty => usize::from(self.uncomputed.insert(cell.pos)),
                DataRef::String(text) => text.len(),
                DataRef::SharedString(text) => text.len(),
                _ => 1,
            };
            let (row, column) = cell.pos;
            ensure!(last_row <= Some(row), "the workbook is damaged: its rows are out of order");
            if last_row.replace(row) != Some(row) {
                extent.add_rows(1);
            }
            extent.add_cell(column as usize, bytes)?;
        }
        Ok(!extent.is_empty())
    }
}

impl Workbook for Xlsx {
    fn survey(&mut self, wanted: Option<&str>) -> anyhow::Result<Vec<Sheet>> {
        let mut sheets = Vec::new();
        for calamine::Sheet { name, typ, visible } in self.file.sheets_metadata().to_owned() {
            let is_eligible =
                typ == SheetType::WorkSheet && may_choose(wanted, &name, visible == SheetVisible::Visible);
            sheets.push(Sheet { is_candidate: is_eligible && self.measure(&name)?, name });
        }
        Ok(sheets)
    }

    fn read(&mut self, sheet: &str, visit: Visit<'_>) -> anyhow::Result<()> {
        let mut reader = self.file.worksheet_cells_reader(sheet)?;
        let formats = reader.styles().iter().map(|style| style.number_format.as_ref());
        let paddings: Vec<Padding> = formats
            .map(|format| format.map(|format| padding(&format.format_code)).unwrap_or_default())
            .collect();
        let (mut line, mut cells) = (0, Cells::new());
        while let Some((found, style)) = reader.next_cell_with_style_id()? {
            let (row, column) = found.get_position();
            let cell = match self.uncomputed.contains(&(row, column)) {
                true => values::uncomputed(),
                false => spell(found.get_value(), paddings.get(style).copied().unwrap_or_default()),
            };
            if cell.as_str().is_empty() {
                continue;
            }
            if line != u64::from(row) + 1 && !cells.is_empty() {
                visit(line, &std::mem::take(&mut cells))?;
            }
            line = u64::from(row) + 1;
            cells.insert(column as usize, cell);
        }
        if cells.is_empty() { Ok(()) } else { visit(line, &cells) }
    }
}

fn spell(value: &DataRef<'_>, padding: Padding) -> Cell {
    match value {
        DataRef::Empty => Cell::text(""),
        DataRef::String(text) | DataRef::DurationIso(text) => Cell::text(&text.replace("\r\n", "\n")),
        DataRef::SharedString(text) => Cell::text(&text.replace("\r\n", "\n")),
        DataRef::Int(number) => Cell::Text(number.to_string()),
        DataRef::Float(number) => values::number(*number, padding),
        DataRef::Bool(flag) => values::flag(*flag),
        DataRef::DateTimeIso(text) => values::iso_time(text),
        DataRef::DateTime(time) => match time.as_f64() {
            // The last day that a spreadsheet knows is in the year 9999.
            days if !(-3e6..3e6).contains(&days) => None,
            days if time.is_duration() || days < 1.0 => time.as_duration().map(values::duration),
            _ => time.as_datetime().map(values::time),
        }
        .unwrap_or_else(|| Cell::Broken("is formatted as a date, and holds none".into())),
        DataRef::Error(error) => values::error(&error.to_string()),
    }
}

/// Reads a format such as `00000` or `#,##0.00 "€"`. A percentage shows other digits than it holds.
fn padding(format: &str) -> Padding {
    let positive = format.split(';').next().unwrap_or_default();
    let unquoted: String = positive.split('"').step_by(2).collect();
    let zeros = |text: &str| text.bytes().take_while(|byte| *byte == b'0').count();
    let fraction =
        unquoted.split_once("0.").or(unquoted.split_once("#.")).filter(|_| !unquoted.contains('%'));
    Padding {
        width: if zeros(positive) == positive.len() { positive.len() } else { 0 },
        places: fraction.map_or(0, |(_, fraction)| zeros(fraction)),
    }
}
