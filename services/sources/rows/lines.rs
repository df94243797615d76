//! Feeds the CSV parser: with every line end as `\n`, so that line numbers and cells are the same
//! from any system; without the spaces before a cell, behind which it would not see a quote; and
//! with a limit on how much one record may take.

use std::{
    cell::Cell,
    io::{self, Read},
    rc::Rc,
};

use super::ROW_BYTES;

pub(super) struct Lines<R> {
    input: R,
    delimiter: u8,
    follows_return: bool,
    position: Position,
    budget: RowAllowance,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    BeforeCell,
    InCell,
    InQuotes,
    /// Either the end of the quotes, or the first half of a doubled one.
    AfterQuote,
}

/// The bytes left for the record that is being read.
#[derive(Clone)]
pub(super) struct RowAllowance(Rc<Cell<usize>>);

impl RowAllowance {
    pub fn refill(&self) {
        self.0.set(ROW_BYTES);
    }
}

impl<R> Lines<R> {
    pub fn new(input: R, delimiter: u8) -> Self {
        Self {
            input,
            delimiter,
            position: Position::BeforeCell,
            follows_return: false,
            budget: RowAllowance(Rc::new(Cell::new(ROW_BYTES))),
        }
    }

    fn pass(&mut self, byte: u8) -> Option<u8> {
        if std::mem::replace(&mut self.follows_return, byte == b'\r') && byte == b'\n' {
            return None;
        }
        let byte = if byte == b'\r' { b'\n' } else { byte };
        self.position = match (self.position, byte) {
            (Position::BeforeCell, b' ') => return None,
            (Position::BeforeCell | Position::AfterQuote, b'"') => Position::InQuotes,
            (Position::InQuotes, b'"') => Position::AfterQuote,
            (Position::InQuotes, _) => Position::InQuotes,
            _ if byte == b'\n' || byte == self.delimiter => Position::BeforeCell,
            _ => Position::InCell,
        };
        Some(byte)
    }

    pub fn budget(&self) -> RowAllowance {
        self.budget.clone()
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.input.read(buffer)?;
            let left = self.budget.0.get().checked_sub(count);
            let too_long = || {
                io::Error::other(format!(
                    "a row is over the limit of {ROW_BYTES} bytes; is a quote left open?"
                ))
            };
            self.budget.0.set(left.ok_or_else(too_long)?);
            let mut kept = 0;
            for index in 0..count {
                if let Some(byte) = self.pass(buffer[index]) {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
