//! Finds ids by their start or end. Drafts have indexes for both. Receipts and keys are asked for so seldom
//! that this scans `outcomes`, and spares every message two more.

use super::{
    Db, Result,
    types::derive_from_row,
    visibility::{visible, visible_outcome},
};
use crate::{
    contract::{IdMatch, IdType},
    domain::Visibility,
};

derive_from_row!(IdMatch { id, kind, entity });

macro_rules! fits {
    ($bytes:literal) => {
        concat!(
            "$1 IN (left(encode(",
            $bytes,
            ", 'hex'), length($1)), right(encode(",
            $bytes,
            ", 'hex'), length($1))) AND "
        )
    };
}

macro_rules! among_outcomes {
    ($column:literal) => {
        concat!(
            "SELECT DISTINCT ON (id) encode(",
            $column,
            ", 'hex') AS id, kind, entity FROM outcomes WHERE ",
            fits!($column),
            visible_outcome!("$4", "$2"),
            " ORDER BY id, place LIMIT $3"
        )
    };
}

pub async fn matching(
    db: &mut Db,
    of: IdType,
    digits: &str,
    visibility: &Visibility,
    limit: i64,
) -> Result<Vec<IdMatch>> {
    let sql = match of {
        IdType::Draft => concat!(
            "SELECT id::text, kind, entity FROM drafts WHERE (substr(uuid_send(id), 15) = decode(right($1, 4), 'hex')
                 OR id BETWEEN rpad($1, 32, '0')::uuid AND rpad($1, 32, 'f')::uuid) AND ",
            fits!("uuid_send(id)"),
            visible!("$2"),
            " ORDER BY drafts.id DESC LIMIT $3"
        ),
        IdType::Receipt => among_outcomes!("receipt"),
        IdType::Key => among_outcomes!("key"),
    };
    let select = sqlx::query_as(sql).bind(digits).bind(visibility).bind(limit);
    let select = if of == IdType::Draft { select } else { select.bind(visibility.sources()) };
    Ok(select.fetch_all(db).await?)
}
