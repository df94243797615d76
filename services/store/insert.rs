//! Writes the statement that inserts a batch, so that each column's name stands beside its value.

use sqlx::{
    Arguments, AssertSqlSafe, Encode, Postgres, Type,
    error::BoxDynError,
    postgres::{PgArguments, PgHasArrayType},
    query::Query,
};

/// An `INSERT … SELECT unnest($1), …` with one array for each column. Its text does not depend on the
/// rows, so it is prepared once.
pub(super) struct Insert<'a, Row> {
    table: &'static str,
    rows: &'a [Row],
    names: Vec<&'static str>,
    values: Vec<String>,
    arguments: Result<PgArguments, BoxDynError>,
}

impl<'a, Row> Insert<'a, Row> {
    pub fn new(table: &'static str, rows: &'a [Row]) -> Self {
        Self { table, rows, names: Vec::new(), values: Vec::new(), arguments: Ok(PgArguments::default()) }
    }

    pub fn column<T>(self, name: &'static str, value: impl Fn(&'a Row) -> T) -> Self
    where
        T: Encode<'a, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        let values = super::column(self.rows, value);
        self.computed(name, "unnest($)", values)
    }

    /// Fills a column from an SQL expression, in which `$` stands for the one argument.
    pub fn computed(
        mut self,
        name: &'static str,
        expression: &'static str,
        argument: impl Encode<'a, Postgres> + Type<Postgres>,
    ) -> Self {
        self.names.push(name);
        self.values.push(expression.replace('$', &format!("${}", self.names.len())));
        self.arguments = self.arguments.and_then(|mut all| all.add(argument).map(|()| all));
        self
    }

    /// Lists the assignments of an `ON CONFLICT DO UPDATE` that replaces all columns but those named.
    pub fn assignments_except(&self, kept: &[&str]) -> String {
        let replaced = self.names.iter().filter(|name| !kept.contains(name));
        Vec::from_iter(replaced.map(|name| format!("{name} = excluded.{name}"))).join(", ")
    }

    /// `complete` makes the whole statement from the insert's text. It must add no data to it.
    pub fn query(
        self,
        complete: impl FnOnce(String) -> String,
    ) -> sqlx::Result<Query<'static, Postgres, PgArguments>> {
        let (names, values) = (self.names.join(", "), self.values.join(", "));
        let sql = complete(format!("INSERT INTO {} ({names}) SELECT {values}", self.table));
        Ok(sqlx::query_with(AssertSqlSafe(sql), self.arguments.map_err(sqlx::Error::Encode)?))
    }
}
