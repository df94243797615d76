//! Gathers the rows that have one value in a column, so that they become one message.

use std::{collections::HashMap, sync::Arc};

use anyhow::{anyhow, bail, ensure};
use serde_json::value::RawValue;

use super::{Emit, ROW_BYTES, Row};
use crate::{
    config::template::Json,
    domain::{json, limits},
    sources::mapping::ROWS,
};

/// No group is whole until the last row is read, so all are held.
const HELD_BYTES: usize = 256 * 1024 * 1024;
const HELD_ROWS: usize = 1_000_000;

/// The groups in the order of their first rows. Each has the `T` that came with its first.
pub struct Groups<T> {
    column: String,
    /// For each value, its group's place and bytes.
    places: HashMap<String, (usize, usize)>,
    groups: Vec<(T, Vec<Box<RawValue>>)>,
    rows: usize,
    bytes: usize,
}

impl<T> Groups<T> {
    pub fn by(column: &str) -> Self {
        Self { column: column.to_owned(), places: HashMap::new(), groups: Vec::new(), rows: 0, bytes: 0 }
    }

    fn field<'a>(&self, row: &'a Json) -> Option<&'a Json> {
        let by_path = || self.column.split('.').try_fold(row, |json, name| json.field(name).map(Arc::as_ref));
        row.cell(&self.column).map(Arc::as_ref).or_else(by_path)
    }

    /// Returns false for a row that has no value in the column, and so belongs to no group.
    pub fn add(&mut self, label: T, row: &Json) -> anyhow::Result<bool> {
        self.rows += 1;
        ensure!(self.rows <= HELD_ROWS, "the rows to group are over the limit of {HELD_ROWS} rows");
        let value = self.field(row).and_then(Json::scalar).filter(|value| !value.trim().is_empty());
        let Some(value) = value else { return Ok(false) };
        // Two customers whose ids were rounded alike would be shown each other's rows.
        limits::refuse_rounded_id(&value).map_err(anyhow::Error::msg)?;
        ensure!(
            !row.fields().contains_key(ROWS),
            "a column is named `{ROWS}`, as the group's list is; rename it"
        );
        self.bytes += row.raw().get().len();
        ensure!(self.bytes <= HELD_BYTES, "the rows to group are over the limit of {} MiB", HELD_BYTES >> 20);
        let (place, bytes) = self.places.entry(value).or_insert((self.groups.len(), 0));
        *bytes += row.raw().get().len();
        ensure!(*bytes <= ROW_BYTES, "the row's group is over the limit of {ROW_BYTES} bytes");
        if *place == self.groups.len() {
            self.groups.push((label, Vec::new()));
        }
        self.groups[*place].1.push(row.raw().to_owned());
        Ok(true)
    }

    /// Each group's payload is its first row, with all of them as `rows`.
    pub fn into_payloads(self) -> impl Iterator<Item = (T, Arc<Json>)> {
        self.groups.into_iter().map(|(label, rows)| {
            let (all, mut first) = (Json::of(&rows), json::members(&rows[0]));
            first.insert(ROWS.to_owned(), all.raw());
            (label, Json::of(&first))
        })
    }
}

/// Emits nothing unless every row could be read, since a group that lacks one would look whole.
pub(super) fn gather(
    column: &str,
    read: impl FnOnce(Emit<'_>) -> anyhow::Result<()>,
    emit: Emit<'_>,
) -> anyhow::Result<()> {
    let (mut groups, mut strays) = (Groups::by(column), Vec::new());
    read(&mut |Row { line, json: text, format }| {
        let row = text.and_then(|text| json::parse(text.as_bytes()).and_then(Json::new));
        let row =
            row.map_err(|fault| anyhow!("line {line}: {fault}; without it, a group would lack a row"))?;
        if format.is_table() && groups.field(&row).is_none() {
            bail!("there is no column {} to group by; {}", limits::quote(column), row.choice_of_names(true));
        }
        if !groups.add((line, format), &row).map_err(|error| error.context(format!("line {line}")))? {
            strays.push((line, format));
        }
        Ok(())
    })?;
    let fault = format!("it has no value in {} to be grouped by", limits::quote(column));
    strays.into_iter().try_for_each(|(line, format)| emit(Row { line, json: Err(fault.clone()), format }))?;
    groups.into_payloads().try_for_each(|((line, format), payload)| {
        emit(Row { line, json: Ok(payload.raw().get().to_owned()), format })
    })
}
