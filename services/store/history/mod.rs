//! Looking back on drafts: the records of decisions, statistics, and the first text of each.

pub mod records;
pub mod stats;
pub mod trial;

use sqlx::{
    FromRow, Postgres,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};

use crate::domain::{Time, Visibility};

/// The drafts that a caller has selected, among those that they may see.
pub struct Range {
    pub since: Time,
    pub before: Time,
    pub kind: Option<String>,
    pub source: Option<String>,
    pub scope: Option<String>,
    pub visibility: Visibility,
}

/// The condition that [`Range::query`] binds, on the given time. A statement's own parameters begin at `$7`.
macro_rules! in_range {
    ($time:literal) => {
        concat!(
            " ",
            $time,
            " >= $1 AND ",
            $time,
            " < $2 AND ($3 IS NULL OR kind = $3)
             AND ($5 IS NULL OR scope = $5) AND ",
            crate::store::listing::from_source!("$4"),
            " AND ",
            crate::store::visibility::visible!("$6"),
            " "
        )
    };
}
use in_range;

type Select<'q, T> = QueryAs<'q, Postgres, T, PgArguments>;

impl Range {
    fn query<T: for<'r> FromRow<'r, PgRow>>(&self, sql: &'static str) -> Select<'_, T> {
        let select = sqlx::query_as(sql).bind(self.since).bind(self.before);
        select.bind(&self.kind).bind(&self.source).bind(&self.scope).bind(&self.visibility)
    }
}
