//! Undoes a `Content-Encoding`, of a request or of an answer.

use std::io::{self, Read};

use axum::http::{HeaderMap, header::CONTENT_ENCODING};
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use crate::domain::{json, limits};

/// The compression that a body's `Content-Encoding` claims.
pub(super) struct Coding(String);

impl Coding {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let values = headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
        let names: Vec<String> = values
            .flat_map(|list| list.split(','))
            .map(|name| name.trim().to_ascii_lowercase())
            .filter(|name| !["", "identity"].contains(&name.as_str()))
            .collect();
        (!names.is_empty()).then(|| Self(names.join(", ")))
    }

    /// Gives at most one byte more than `limit`, so the work is bounded however well the bytes are packed.
    pub fn reader<'a>(&self, packed: &'a [u8], limit: usize) -> io::Result<impl Read + 'a> {
        let reader: Box<dyn Read> = match (self.0.as_str(), packed) {
            ("gzip" | "x-gzip", _) => Box::new(MultiGzDecoder::new(packed)),
            ("deflate", [first, ..]) if first & 0x0f == 8 => Box::new(ZlibDecoder::new(packed)),
            // Some senders leave out zlib's wrapper. Plain JSON could pass for that by chance.
            ("deflate", _) if json::parse(packed).is_err() => Box::new(DeflateDecoder::new(packed)),
            _ => return Err(io::Error::other("use gzip or deflate")),
        };
        Ok(reader.take((limit as u64).saturating_add(1)))
    }

    /// Explains why bytes that could not be unpacked are unusable. Plain text is still usable, since a proxy
    /// that unpacks a body may leave its label.
    pub fn fault(&self, packed: &[u8], error: &io::Error) -> Option<String> {
        let is_text = str::from_utf8(packed).is_ok();
        (!is_text).then(|| format!("cannot be unpacked as {}: {error}", limits::quote(&self.0)))
    }
}
