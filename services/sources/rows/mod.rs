//! Reads a file as a stream of rows, each one JSON value with the line that it starts on.

mod csv;
mod groups;
mod header;
mod json;
mod lines;
mod table;
mod workbook;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context as _, anyhow, ensure};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
pub use groups::Groups;
use tokio::sync::mpsc;

use crate::domain::{RowFormat, limits};

/// The largest `max_payload` that NATS recommends. No larger row could be stored.
const ROW_BYTES: usize = 8 * 1024 * 1024;
/// No spreadsheet has more.
const COLUMNS: usize = 16_384;
const ROWS_AHEAD: usize = 1000;

pub struct Row {
    pub line: u64,
    /// JSON text, or why the row cannot be read.
    pub json: Result<String, String>,
    pub format: RowFormat,
}

#[derive(Clone, Default)]
pub struct ReadOptions {
    pub sheet: Option<String>,
    /// Of a text file. The default is UTF-8, and a byte order mark overrides either.
    pub encoding: Option<&'static Encoding>,
    pub group_by: Option<String>,
    /// Whether to tell standard error of each line that is skipped.
    pub is_verbose: bool,
}

impl ReadOptions {
    fn report_title(&self, line: u64) {
        if self.is_verbose {
            eprintln!("line {line}: skipped, as it stands above the header");
        }
    }
}

pub fn encoding(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| format!("{} is no encoding, such as windows-1252 or shift_jis", limits::quote(label)))
}

/// An error ends the file, because the rows after it cannot be told apart.
pub type Rows = mpsc::Receiver<anyhow::Result<Row>>;

type Emit<'a> = &'a mut dyn FnMut(Row) -> anyhow::Result<()>;

/// Opens a file of rows. The path `-` means standard input.
pub fn open(path: &Path, options: ReadOptions) -> anyhow::Result<Rows> {
    if path.to_str() == Some("-") {
        return Ok(stream(path.to_owned(), io::stdin(), options));
    }
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(stream(path.to_owned(), file, options))
}

/// Reads rows on a thread of their own. The name tells the format where the content does not.
pub fn stream(name: PathBuf, input: impl Read + Send + 'static, options: ReadOptions) -> Rows {
    let (sender, rows) = mpsc::channel(ROWS_AHEAD);
    thread::spawn(move || {
        let mut emit = |row| {
            wait_for_room(&sender, &row);
            sender.blocking_send(Ok(row)).ok().context("nobody reads the rows")
        };
        let read_all = AssertUnwindSafe(|| match &options.group_by {
            Some(column) => groups::gather(column, |emit| read(&name, input, &options, emit), &mut emit),
            None => read(&name, input, &options, &mut emit),
        });
        // A parser that panicked would otherwise look like the end of the file.
        if let Err(error) = catch_unwind(read_all).unwrap_or_else(|_| Err(anyhow!("the file is damaged"))) {
            _ = sender.blocking_send(Err(error.context(format!("cannot read {}", name.display()))));
        }
    });
    rows
}

/// The larger a row is, the fewer may be ahead of it, so that a slow reader leaves tens of megabytes waiting.
fn wait_for_room(sender: &mpsc::Sender<anyhow::Result<Row>>, row: &Row) {
    let most_ahead = ROW_BYTES / row.json.as_ref().map_or(1, |json| json.len().max(1));
    while ROWS_AHEAD - sender.capacity() > most_ahead && !sender.is_closed() {
        thread::sleep(Duration::from_millis(1));
    }
}

fn read(name: &Path, input: impl Read, options: &ReadOptions, emit: Emit<'_>) -> anyhow::Result<()> {
    let (start, input) = peek(input)?;
    if start.starts_with(b"PK\x03\x04") {
        return workbook::read(input, options, emit);
    }
    ensure!(
        !start.starts_with(b"\xd0\xcf\x11\xe0"),
        "this is an xls file, or a workbook with a password; save it as xlsx with no password"
    );
    ensure!(options.sheet.is_none(), "a sheet is named, but this is no workbook");
    // UTF-8 is passed on as it is, so that a bad byte is refused with its line, and not replaced.
    let encoding = options.encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true);
    let (start, input) = peek(decoder.build(input))?;
    ensure!(
        !start.iter().take(4).any(|byte| [0, 0xfe, 0xff].contains(byte)),
        "the file is not UTF-8, and looks like UTF-16; save it as UTF-8, or name its encoding with --encoding"
    );
    let looks_like_json = start.trim_ascii_start().first().is_none_or(|byte| b"{[".contains(byte));
    match name.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => csv::read(input, options, emit),
        Some("jsonl" | "ndjson") => json::read(input, true, emit),
        extension if looks_like_json || extension == Some("json") => json::read(input, false, emit),
        _ => csv::read(input, options, emit),
    }
}

/// Returns the input's first bytes, and the whole of it.
fn peek(mut input: impl Read) -> io::Result<(Vec<u8>, impl BufRead)> {
    let mut start = Vec::new();
    input.by_ref().take(64).read_to_end(&mut start)?;
    Ok((start.clone(), BufReader::new(Cursor::new(start).chain(input))))
}
