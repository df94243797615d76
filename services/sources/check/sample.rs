//! A sample file, held in memory with what it maps to.

use std::{collections::BTreeMap, path::Path};

use anyhow::ensure;

use crate::{
    config::Config,
    domain::{Digest, Item, Proposal, Withdraw},
    sources::{
        file::FileSource,
        rows::{self, Row},
    },
};

const MOST_ROWS: usize = 20_000;
const MOST_BYTES: usize = 64 * 1024 * 1024;

pub(super) struct Sample {
    pub name: String,
    pub rows: Vec<(Row, Vec<Item>)>,
}

/// A proposal with where it came from.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub file: &'a str,
    pub row: &'a Row,
    pub proposal: &'a Proposal,
}

impl Entry<'_> {
    pub fn place(&self) -> String {
        format!("{} line {}", self.file, self.row.line)
    }
}

impl Sample {
    pub async fn read(config: &Config, source: &FileSource, path: &Path) -> anyhow::Result<Self> {
        let mut sample = Self { name: path.display().to_string(), rows: Vec::new() };
        let (mut rows, mut bytes) = (rows::open(path)?, 0);
        while let Some(row) = rows.recv().await.transpose()? {
            bytes += row.json.as_ref().map_or(0, String::len);
            ensure!(
                sample.rows.len() < MOST_ROWS && bytes <= MOST_BYTES,
                "{} is over the limit of {MOST_ROWS} rows or 64 MiB; check a part of it",
                sample.name
            );
            let (_, items) = source.map(config, &row);
            sample.rows.push((row, items));
        }
        Ok(sample)
    }

    /// Groups the proposals by key. Withdrawals are left out, since they share a key with a proposal by
    /// design.
    pub fn by_key(&self) -> BTreeMap<Digest, Vec<Entry<'_>>> {
        let mut by_key: BTreeMap<Digest, Vec<Entry<'_>>> = BTreeMap::new();
        for (row, items) in &self.rows {
            for proposal in
                items.iter().filter_map(Item::proposal).filter(|proposal| proposal.withdraw == Withdraw::No)
            {
                by_key.entry(proposal.key).or_default().push(Entry { file: &self.name, row, proposal });
            }
        }
        by_key
    }
}
