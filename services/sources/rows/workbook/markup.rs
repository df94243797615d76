//! The limits on a workbook's XML. A parser keeps far more for `<xf/>` than its five bytes, so they are checked
//! in a pass of their own, which keeps nothing.

use std::{collections::HashSet, io::BufRead};

use anyhow::ensure;
use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use super::extent::REMEDY;
use crate::sources::rows::ROW_BYTES;

const DEPTH: usize = 256;
const SHEETS: usize = 1000;
const SHARED_TEXTS: usize = 4_000_000;
/// Excel itself stops at about 65,000 styles.
const DEFINITIONS: usize = 200_000;
/// A font's name and a number format are copied into each style that uses them.
const STYLE_TAG_BYTES: usize = 1024;

/// What the parts of one archive have held so far.
#[derive(Default)]
pub(super) struct Markup {
    sheets: usize,
    shared_texts: usize,
    definitions: usize,
    /// The ids and the parts of the sheets. A part that many sheets name would be read as often.
    sheet_links: HashSet<String>,
}

impl Markup {
    /// Any part may be named as a sheet, so each is read for as long as it is XML. A picture ends at once.
    pub fn check(&mut self, part: impl BufRead) -> anyhow::Result<()> {
        let mut reader = Reader::from_reader(part.take(0));
        reader.config_mut().check_end_names = false;
        let (mut buffer, mut depth) = (Vec::new(), 0usize);
        loop {
            buffer.clear();
            reader.get_mut().set_limit(ROW_BYTES as u64 + 1);
            let is_over = match reader.read_event_into(&mut buffer) {
                Ok(Event::Start(element)) => {
                    depth += 1;
                    self.count(&element).map(|()| false)?
                }
                Ok(Event::Empty(element)) => self.count(&element).map(|()| false)?,
                Ok(Event::End(_)) => {
                    depth = depth.saturating_sub(1);
                    false
                }
                Ok(Event::Eof) | Err(_) => true,
                Ok(_) => false,
            };
            let is_binary = || str::from_utf8(&buffer).is_err_and(|error| error.error_len().is_some());
            ensure!(
                reader.get_mut().limit() > 0 || is_binary(),
                "the workbook has a text or tag over the limit of {ROW_BYTES} bytes"
            );
            ensure!(depth <= DEPTH, "the workbook's XML is over the limit of {DEPTH} levels");
            if is_over {
                return Ok(());
            }
        }
    }

    fn count(&mut self, element: &BytesStart<'_>) -> anyhow::Result<()> {
        let local_name = element.local_name();
        let name: &str = local_name.as_ref();
        match name {
            "sheet" | "Relationship" => self.note_sheet_link(element, name == "sheet")?,
            "name" | "numFmt" => ensure!(
                element.len() <= STYLE_TAG_BYTES,
                "the workbook has a font or number format over the limit of {STYLE_TAG_BYTES} bytes"
            ),
            _ => {}
        }
        let (count, limit, what) = match name {
            "sheet" | "table" => (&mut self.sheets, SHEETS, "sheets and tables"),
            "si" => (&mut self.shared_texts, SHARED_TEXTS, "different texts"),
            "xf" | "font" | "fill" | "border" | "numFmt" | "style" | "definedName" | "Relationship" => {
                (&mut self.definitions, DEFINITIONS, "styles, names and links")
            }
            _ => return Ok(()),
        };
        *count += 1;
        ensure!(*count <= limit, "the workbook is over the limit of {limit} {what}; {REMEDY}");
        Ok(())
    }

    fn note_sheet_link(&mut self, element: &BytesStart<'_>, is_sheet: bool) -> anyhow::Result<()> {
        let value = |name: &str| {
            let mut attributes = element.attributes().flatten();
            attributes
                .find(|found| found.key.local_name().as_ref() == name)
                .map(|found| found.value.to_string())
        };
        let link = match is_sheet {
            true => value("id"),
            false => {
                value("Target").filter(|_| value("Type").is_some_and(|kind| kind.ends_with("/worksheet")))
            }
        };
        ensure!(
            link.is_none_or(|link| self.sheet_links.insert(link)),
            "the workbook is damaged: two sheets are stored in one place"
        );
        Ok(())
    }
}
