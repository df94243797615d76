use super::{Range, in_range};
use crate::{
    contract::{Figures, Stats},
    store::{Db, Result, types::derive_from_row},
};

const GROUPS: i64 = 200;

derive_from_row!(Figures {
    kind,
    source,
    drafts,
    unedited,
    edited,
    by_rule,
    rejected,
    expired,
    withdrawn,
    median_seconds,
    p90_seconds
});

/// Counts the drafts that stopped being pending within the range. It reads those alone.
pub async fn stats(db: &mut Db, range: &Range) -> Result<Stats> {
    let sql = concat!(
        "WITH ended AS (
             SELECT kind, source, extract(epoch FROM decided_at - created_at)::float8 AS seconds, CASE
                 WHEN status IN ('rejected', 'expired', 'withdrawn') THEN status
                 WHEN decided_by LIKE 'rule:%' THEN 'by_rule'
                 WHEN edited THEN 'edited' ELSE 'unedited' END AS how
             FROM drafts WHERE (",
        in_range!("decided_at"),
        ") OR (",
        in_range!("lapsed_at"),
        ")) SELECT kind, source, count(*) AS drafts,
             count(*) FILTER (WHERE how = 'unedited') AS unedited, count(*) FILTER (WHERE how = 'edited') AS edited,
             count(*) FILTER (WHERE how = 'by_rule') AS by_rule, count(*) FILTER (WHERE how = 'rejected') AS rejected,
             count(*) FILTER (WHERE how = 'expired') AS expired, count(*) FILTER (WHERE how = 'withdrawn') AS withdrawn,
             percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds) FILTER (WHERE how <> 'by_rule') AS median_seconds,
             percentile_cont(0.9) WITHIN GROUP (ORDER BY seconds) FILTER (WHERE how <> 'by_rule') AS p90_seconds
         FROM ended GROUP BY GROUPING SETS ((kind, source), ())
         ORDER BY kind IS NOT NULL, drafts DESC, kind, source LIMIT $7 + 1"
    );
    let mut groups: Vec<Figures> = range.query(sql).bind(GROUPS).fetch_all(db).await?;
    // The total comes first, and has a row even if there are no drafts.
    Ok(Stats { total: groups.remove(0), groups })
}
