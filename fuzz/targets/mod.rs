//! Each target panics if its input breaks a property. Most take an input in two ways: as the text to read,
//! and as choices from which to write a text whose meaning is known.

mod csv;
mod dates;
mod json;
mod signatures;
mod templates;
mod versions;

use std::io::Cursor;

use libfuzzer_sys::arbitrary::{Result, Unstructured};

use crate::sources::rows::{self, ReadOptions};

/// An error only means that the input has run out of choices.
pub type Target = fn(&[u8]) -> Result<()>;

pub fn named(name: &str) -> Option<Target> {
    Some(match name {
        "csv" => csv::check,
        "dates" => dates::check,
        "json" => json::check,
        "signatures" => signatures::check,
        "templates" => templates::check,
        "versions" => versions::check,
        _ => return None,
    })
}

fn pick<T: Copy>(choices: &mut Unstructured, options: &[T]) -> Result<T> {
    choices.choose(options).copied()
}

/// A row's line, and its JSON or its fault.
type Row = (u64, std::result::Result<String, String>);

/// The rows of a file, and the error that ended it.
fn read_file(name: &str, bytes: impl Into<Vec<u8>>) -> (Vec<Row>, Option<String>) {
    let mut stream = rows::stream(name.into(), Cursor::new(bytes.into()), ReadOptions::default());
    let mut rows = Vec::new();
    while let Some(row) = stream.blocking_recv() {
        match row {
            Ok(row) => rows.push((row.line, row.json)),
            Err(error) => return (rows, Some(format!("{error:#}"))),
        }
    }
    (rows, None)
}
