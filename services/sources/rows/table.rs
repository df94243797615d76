//! Makes an object of each row of a table, under the names in its header.

use std::collections::{BTreeMap, HashSet};

use anyhow::ensure;
use serde::Serialize;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;

use crate::{
    config::template::column_name,
    domain::{json, limits},
};

/// Each row repeats the names, so a short file could otherwise make gigabytes.
const HEADER_BYTES: usize = 256 * 1024;

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(super) enum Cell {
    Text(String),
    /// Only a workbook knows that a cell is a number, whatever mark its reader would write it with.
    Decimal(Box<RawValue>),
    /// Says what is wrong with it, such as `holds the error #N/A`.
    Broken(String),
}

impl Cell {
    pub fn text(text: &str) -> Self {
        let text = text.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        // Exporters write `="007"` to keep a spreadsheet from dropping the zeros.
        let quoted = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
        // Systems differ in how they spell an accent, and a key must not.
        Self::Text(quoted.filter(|inner| !inner.contains('"')).unwrap_or(text).nfc().collect())
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Text(text) | Self::Broken(text) => text,
            Self::Decimal(digits) => digits.get(),
        }
    }
}

/// The cells of a row that are not empty, by their column.
pub(super) type Cells = BTreeMap<usize, Cell>;

/// The names of the columns that have one.
#[derive(Default)]
pub(super) struct Columns(BTreeMap<usize, String>);

impl Columns {
    pub fn of_header(titles: &Cells, line: u64) -> anyhow::Result<Self> {
        let bytes: usize = titles.values().map(|title| title.as_str().len()).sum();
        ensure!(bytes <= HEADER_BYTES, "line {line}: the header is over the limit of {HEADER_BYTES} bytes");
        let names = titles.iter().map(|(column, title)| (*column, column_name(title.as_str())));
        let names: BTreeMap<usize, String> = names.filter(|(_, name)| !name.is_empty()).collect();
        let mut seen = HashSet::new();
        for name in names.values() {
            ensure!(
                seen.insert(name),
                "line {line}: the header has two columns named {}; rename one",
                limits::quote(name)
            );
        }
        Ok(Self(names))
    }

    /// How many columns there are, up to the last that has a name.
    pub fn width(&self) -> usize {
        self.0.last_key_value().map_or(0, |(last, _)| last + 1)
    }

    pub fn has_name(&self, column: usize) -> bool {
        self.0.contains_key(&column)
    }

    /// Whether the row is empty, or repeats the header because files were joined.
    pub fn is_filler(&self, cells: &Cells) -> bool {
        let is_title = |(column, name): (&usize, &String)| {
            cells.get(column).is_some_and(|cell| column_name(cell.as_str()) == *name)
        };
        cells.is_empty() || (cells.len() == self.0.len() && self.0.iter().all(is_title))
    }

    pub fn object(&self, cells: &Cells) -> Result<String, String> {
        let (mut object, empty) = (BTreeMap::new(), Cell::Text(String::new()));
        for (column, name) in &self.0 {
            match cells.get(column).unwrap_or(&empty) {
                Cell::Broken(fault) => return Err(format!("the cell under {} {fault}", limits::quote(name))),
                cell => object.insert(name, cell),
            };
        }
        Ok(json::to_string(&object))
    }
}
