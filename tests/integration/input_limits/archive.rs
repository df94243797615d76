//! Writes a zip archive whose parts repeat themselves. Each piece is packed once, so gigabytes take no time.

use std::io::Write;

use flate2::{Compression, Crc, write::DeflateEncoder};

/// Pieces of text, each with how often it is repeated.
pub type Part<'a> = &'a [(&'a str, usize)];

const LAST_BLOCK: [u8; 2] = [3, 0];

fn pack(part: Part<'_>) -> (Vec<u8>, Crc) {
    let (mut packed, mut whole) = (Vec::new(), Crc::new());
    for (piece, count) in part {
        let per_run = (64 * 1024 / piece.len()).clamp(1, *count);
        for (run, runs) in [(piece.repeat(per_run), count / per_run), (piece.repeat(count % per_run), 1)] {
            let (mut encoder, mut crc) = (DeflateEncoder::new(Vec::new(), Compression::fast()), Crc::new());
            encoder.write_all(run.as_bytes()).and_then(|()| encoder.flush()).unwrap();
            crc.update(run.as_bytes());
            packed.extend(encoder.get_ref().repeat(runs));
            (0..runs).for_each(|_| whole.combine(&crc));
        }
    }
    packed.extend(LAST_BLOCK);
    (packed, whole)
}

pub fn zip(parts: &[(&str, Part<'_>)]) -> Vec<u8> {
    let number = |value: usize| (value as u32).to_le_bytes();
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    for (name, part) in parts {
        let (packed, crc) = pack(part);
        let sizes = [crc.sum() as usize, packed.len(), crc.amount() as usize, name.len()].map(number);
        // Version 2.0, no flags, deflate, and no date.
        let header = [&[20, 0, 0, 0, 8, 0, 0, 0, 0, 0], sizes.as_flattened()].concat();
        let entry: [&[u8]; 5] =
            [b"PK\x01\x02\x14\0", &header, &[0; 10], &number(file.len()), name.as_bytes()];
        directory.extend(entry.concat());
        file.extend([b"PK\x03\x04", header.as_slice(), name.as_bytes(), &packed].concat());
    }
    let count = (parts.len() as u16).to_le_bytes();
    let end: [&[u8]; 6] =
        [b"PK\x05\x06\0\0\0\0", &count, &count, &number(directory.len()), &number(file.len()), &[0, 0]];
    [file, directory, end.concat()].concat()
}
