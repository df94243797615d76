//! Reads a file as a stream of rows, each one JSON value with the line that it starts on.

mod csv;
mod header;
mod json;
mod lines;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context as _, ensure};
use tokio::sync::mpsc;

/// The largest `max_payload` that NATS recommends. No larger row could be stored.
const ROW_BYTES: usize = 8 * 1024 * 1024;
const ROWS_AHEAD: usize = 1000;

pub struct Row {
    pub line: u64,
    /// JSON text, or why the row cannot be read.
    pub json: Result<String, String>,
    pub is_csv: bool,
}

/// An error ends the file, because the rows after it cannot be told apart.
pub type Rows = mpsc::Receiver<anyhow::Result<Row>>;

type Emit<'a> = &'a mut dyn FnMut(Row) -> anyhow::Result<()>;

/// Opens a file of rows. The path `-` means standard input.
pub fn open(path: &Path) -> anyhow::Result<Rows> {
    let input: Box<dyn Read + Send> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?),
    };
    let (sender, rows) = mpsc::channel(ROWS_AHEAD);
    let path: PathBuf = path.to_owned();
    thread::spawn(move || {
        let mut emit = |row| sender.blocking_send(Ok(row)).ok().context("nobody reads the rows");
        if let Err(error) = read(&path, BufReader::new(input), &mut emit) {
            _ = sender.blocking_send(Err(error.context(format!("cannot read {}", path.display()))));
        }
    });
    Ok(rows)
}

fn read(path: &Path, mut input: impl BufRead, emit: Emit<'_>) -> anyhow::Result<()> {
    if input.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
        input.consume(3);
    }
    let start = input.fill_buf()?;
    ensure!(
        !start.starts_with(b"PK\x03\x04"),
        "this is a workbook or an archive; save the sheet as \"CSV UTF-8\""
    );
    ensure!(
        !start.iter().take(4).any(|byte| [0, 0xfe, 0xff].contains(byte)),
        "the file is not UTF-8, and looks like UTF-16; save it as UTF-8"
    );
    let looks_like_json = start.trim_ascii_start().first().is_none_or(|byte| b"{[".contains(byte));
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => csv::read(input, emit),
        Some("jsonl" | "ndjson") => json::read(input, true, emit),
        extension if looks_like_json || extension == Some("json") => json::read(input, false, emit),
        _ => csv::read(input, emit),
    }
}
