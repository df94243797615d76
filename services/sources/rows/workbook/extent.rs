//! The limits on a workbook. A small file can unpack to gigabytes, or repeat one cell as often.

use std::{
    collections::HashSet,
    io::{self, BufReader, Read},
};

use anyhow::{Context as _, ensure};
use bytes::Bytes;

use super::{Archive, markup::Markup};
use crate::sources::rows::{COLUMNS, ROW_BYTES};

const MIB: u64 = 1024 * 1024;
const PACKED_BYTES: u64 = 64 * MIB;
/// For the archive's parts together, and again for the text of a sheet's cells.
const UNPACKED_BYTES: u64 = 256 * MIB;
const CELLS: u64 = 10_000_000;
const PARTS: usize = 10_000;
pub(super) const REMEDY: &str = "save the sheet as \"CSV UTF-8\", which has no such limit";

pub(super) fn read_packed(input: impl Read) -> anyhow::Result<Bytes> {
    let mut bytes = Vec::new();
    let size = input.take(PACKED_BYTES + 1).read_to_end(&mut bytes)? as u64;
    ensure!(size <= PACKED_BYTES, "the workbook is over the limit of {} MiB; {REMEDY}", PACKED_BYTES / MIB);
    Ok(bytes.into())
}

/// The sizes that the archive states give a quick refusal. They may be false, so each part is then counted.
pub(super) fn check_unpacked(archive: &mut Archive) -> anyhow::Result<()> {
    ensure!(archive.len() <= PARTS, "the workbook is over the limit of {PARTS} parts; {REMEDY}");
    let mut stated = 0u64;
    for index in 0..archive.len() {
        stated = stated.saturating_add(archive.by_index_raw(index)?.size());
    }
    let limit = UNPACKED_BYTES / MIB;
    ensure!(stated <= UNPACKED_BYTES, "the workbook unpacks to more than the limit of {limit} MiB; {REMEDY}");
    let mut markup = Markup::default();
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let stated = part.size();
        let size =
            io::copy(&mut part.take(stated + 1), &mut io::sink()).context("the workbook is damaged")?;
        ensure!(size <= stated, "the workbook is damaged: a part is larger than it says");
        markup.check(BufReader::new(archive.by_index(index)?))?;
    }
    Ok(())
}

/// The size of a sheet so far. Empty rows and columns do not count, so a stray cell far away costs little.
#[derive(Default)]
pub(super) struct Extent {
    rows: u64,
    columns: HashSet<usize>,
    bytes: u64,
    /// How often the present row is repeated, and the text of one copy so far.
    copies: u64,
    row_bytes: usize,
}

impl Extent {
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Call this before `add_cell` for the first cell of these rows.
    pub fn add_rows(&mut self, copies: u64) {
        self.rows = self.rows.saturating_add(copies);
        (self.copies, self.row_bytes) = (copies, 0);
    }

    pub fn add_cell(&mut self, column: usize, bytes: usize) -> anyhow::Result<()> {
        ensure!(column < COLUMNS, "the sheet is over the limit of {COLUMNS} columns");
        self.columns.insert(column);
        self.row_bytes += bytes;
        ensure!(self.row_bytes <= ROW_BYTES, "a row is over the limit of {ROW_BYTES} bytes");
        self.bytes = self.bytes.saturating_add(self.copies.saturating_mul(bytes as u64));
        ensure!(
            self.rows.saturating_mul(self.columns.len() as u64) <= CELLS,
            "the sheet is over the limit of {CELLS} cells; {REMEDY}"
        );
        let limit = UNPACKED_BYTES / MIB;
        ensure!(self.bytes <= UNPACKED_BYTES, "the sheet's text is over the limit of {limit} MiB; {REMEDY}");
        Ok(())
    }
}
