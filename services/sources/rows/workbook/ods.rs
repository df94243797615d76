//! Reads ods as a stream of XML. calamine spells out every repeated cell of every sheet as it opens such a
//! file, so no limit could be applied in time, and it drops the zeros that a format adds to an id.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader},
};

use anyhow::{Context as _, bail, ensure};
use chrono::TimeDelta;
use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};

use super::{
    Archive, Sheet, Visit, Workbook,
    extent::Extent,
    may_choose,
    values::{self, Padding},
};
use crate::sources::rows::{
    ROW_BYTES,
    table::{Cell, Cells},
};

pub(super) const CONTENT: &str = "content.xml";
/// A few bytes can ask for any number of spaces.
const SPACES_PER_CELL: u64 = 32 * 1024;

pub(super) struct Ods(pub Archive);

impl Workbook for Ods {
    fn survey(&mut self, wanted: Option<&str>) -> anyhow::Result<Vec<Sheet>> {
        self.walk(wanted, None)
    }

    fn read(&mut self, sheet: &str, visit: Visit<'_>) -> anyhow::Result<()> {
        self.walk(Some(sheet), Some(visit)).map(drop)
    }
}

impl Ods {
    fn walk(&mut self, wanted: Option<&str>, mut visit: Option<Visit<'_>>) -> anyhow::Result<Vec<Sheet>> {
        let mut xml =
            Xml { reader: Reader::from_reader(BufReader::new(self.0.by_name(CONTENT)?)), buffer: Vec::new() };
        xml.reader.config_mut().expand_empty_elements = true;
        let (mut sheets, mut hidden_styles, mut style) = (Vec::new(), HashSet::new(), None);
        let (mut is_spreadsheet, mut extent) = (false, Extent::default());
        while let Some(element) = xml.next_before("document-content")? {
            match element.local_name().as_ref() {
                "spreadsheet" => is_spreadsheet = true,
                "style" => style = attribute(&element, "style:name")?,
                "table-properties" if attribute(&element, "table:display")?.as_deref() == Some("false") => {
                    hidden_styles.extend(style.take())
                }
                "table" if is_spreadsheet => {
                    let name = attribute(&element, "table:name")?.unwrap_or_default();
                    let is_hidden = attribute(&element, "table:style-name")?
                        .is_some_and(|style| hidden_styles.contains(&style));
                    let is_candidate = match may_choose(wanted, &name, !is_hidden) {
                        true => xml.table(&mut extent, &mut visit)?,
                        false => xml.skip(&element).map(|()| false)?,
                    };
                    sheets.push(Sheet { name, is_candidate });
                }
                _ => {}
            }
        }
        if is_spreadsheet { Ok(sheets) } else { bail!("this document holds no spreadsheet") }
    }
}

struct Xml<R> {
    reader: Reader<R>,
    buffer: Vec<u8>,
}

impl<R: BufRead> Xml<R> {
    fn event(&mut self) -> anyhow::Result<Event<'_>> {
        self.buffer.clear();
        match self.reader.read_event_into(&mut self.buffer) {
            Ok(Event::Eof) => bail!("the workbook is damaged, or has a password"),
            event => event.context("the workbook is damaged, or has a password"),
        }
    }

    /// The next element at any depth, unless the one with this name ends first.
    fn next_before(&mut self, end: &str) -> anyhow::Result<Option<BytesStart<'static>>> {
        loop {
            match self.event()? {
                Event::Start(element) => return Ok(Some(element.into_owned())),
                Event::End(element) if element.local_name().as_ref() == end => return Ok(None),
                _ => {}
            }
        }
    }

    fn skip(&mut self, element: &BytesStart<'_>) -> anyhow::Result<()> {
        self.reader.read_to_end_into(element.name(), &mut self.buffer)?;
        Ok(())
    }

    /// Returns whether the table holds a value.
    fn table(&mut self, extent: &mut Extent, visit: &mut Option<Visit<'_>>) -> anyhow::Result<bool> {
        let (mut line, mut is_filled) = (1u64, false);
        while let Some(element) = self.next_before("table")? {
            match element.local_name().as_ref() {
                "table-row" => {
                    let copies = count(&element, "table:number-rows-repeated")?;
                    let (cells, next_line) = (self.row(copies, extent)?, line.saturating_add(copies));
                    is_filled |= !cells.is_empty();
                    if let Some(visit) = visit.as_mut().filter(|_| !cells.is_empty()) {
                        (line..next_line).try_for_each(|line| visit(line, &cells))?;
                    }
                    line = next_line;
                }
                "shapes" => self.skip(&element)?,
                _ => {}
            }
        }
        Ok(is_filled)
    }

    fn row(&mut self, row_copies: u64, extent: &mut Extent) -> anyhow::Result<Cells> {
        let (mut cells, mut column) = (Cells::new(), 0usize);
        while let Some(element) = self.next_before("table-row")? {
            let next_column =
                column.saturating_add(count(&element, "table:number-columns-repeated")? as usize);
            let cell = spell(&element, &self.shown_text(&element)?)?;
            for column in (column..next_column).take_while(|_| !cell.as_str().is_empty()) {
                if cells.is_empty() {
                    extent.add_rows(row_copies);
                }
                extent.add_cell(column, cell.as_str().len())?;
                cells.insert(column, cell.clone());
            }
            column = next_column;
        }
        Ok(cells)
    }

    /// A cell's paragraphs, without its comments and pictures.
    fn shown_text(&mut self, cell: &BytesStart<'_>) -> anyhow::Result<String> {
        let (mut text, mut spaces_left) = (String::new(), SPACES_PER_CELL);
        while let Some(element) = self.next_before(cell.local_name().as_ref())? {
            if element.local_name().as_ref() != "p" {
                self.skip(&element)?;
                continue;
            }
            loop {
                match self.event()? {
                    Event::Text(part) => text.push_str(&part.xml10_content()),
                    Event::CData(part) => text.push_str(&part.xml10_content()),
                    Event::GeneralRef(name) => match name.resolve_char_ref()? {
                        Some(character) => text.push(character),
                        None => text.push_str(resolve_xml_entity(&name).context("the workbook is damaged")?),
                    },
                    Event::Start(inner) => match inner.local_name().as_ref() {
                        "s" => {
                            let spaces = count(&inner, "text:c")?.min(spaces_left);
                            spaces_left -= spaces;
                            text.push_str(&" ".repeat(spaces as usize));
                        }
                        "tab" => text.push('\t'),
                        "line-break" => text.push('\n'),
                        _ => {}
                    },
                    Event::End(end) if end.local_name().as_ref() == "p" => break,
                    _ => {}
                }
                ensure!(text.len() <= ROW_BYTES, "a row is over the limit of {ROW_BYTES} bytes");
            }
            text.push('\n');
        }
        Ok(text)
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> anyhow::Result<Option<String>> {
    let Some(found) = element.try_get_attribute(name)? else { return Ok(None) };
    Ok(Some(found.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
}

fn count(element: &BytesStart<'_>, name: &str) -> anyhow::Result<u64> {
    let written = attribute(element, name)?;
    written.map_or(Ok(1), |text| {
        text.parse().with_context(|| format!("the workbook is damaged: {name} is no count"))
    })
}

fn spell(cell: &BytesStart<'_>, paragraphs: &str) -> anyhow::Result<Cell> {
    let (shown, get) = (paragraphs.trim(), |name: &str| attribute(cell, name));
    if get("calcext:value-type")?.as_deref() == Some("error") {
        return Ok(values::error(shown));
    }
    let spelled = match get("office:value-type")?.as_deref() {
        Some("float" | "currency" | "percentage") => get("office:value")?
            .and_then(|value| value.parse().ok())
            .map(|value| values::number(value, padding(value, shown))),
        Some("date") => get("office:date-value")?.as_deref().map(values::iso_time),
        Some("time") => get("office:time-value")?.as_deref().and_then(duration).map(values::duration),
        Some("boolean") => {
            get("office:boolean-value")?.map(|flag| values::flag(flag.eq_ignore_ascii_case("true")))
        }
        Some(_) => get("office:string-value")?.as_deref().filter(|text| !text.is_empty()).map(Cell::text),
        // A formula whose result is empty text has no type either, but it has a paragraph.
        None if paragraphs.is_empty() => get("table:formula")?.map(|_| values::uncomputed()),
        None => None,
    };
    Ok(spelled.unwrap_or_else(|| Cell::text(shown)))
}

/// Finds the zeros that the format added, from the digits that the cell shows.
fn padding(value: f64, shown: &str) -> Padding {
    let digits: String = shown.chars().filter(char::is_ascii_digit).collect();
    let without_mark = |places: usize| format!("{:.places$}", value.abs()).replace('.', "");
    Padding {
        width: if digits == shown && shown.parse() == Ok(value) { shown.len() } else { 0 },
        places: (0..=8)
            .find(|places| without_mark(*places) == digits)
            .filter(|_| !shown.contains('%'))
            .unwrap_or(0),
    }
}

/// Reads a length such as `PT14H30M00S`.
fn duration(text: &str) -> Option<TimeDelta> {
    let mut seconds = 0.0;
    for part in text.strip_prefix("PT")?.split_inclusive(['H', 'M', 'S']) {
        let units = [('H', 3600.0), ('M', 60.0), ('S', 1.0)];
        let (number, unit) =
            units.into_iter().find_map(|(name, unit)| Some((part.strip_suffix(name)?, unit)))?;
        seconds += number.parse::<f64>().ok()? * unit;
    }
    TimeDelta::try_milliseconds((seconds * 1000.0) as i64)
}
