//! The one row that names the leading approver.

use std::time::Duration;

use uuid::Uuid;

use super::{Db, Result};

/// Takes the lease and returns true, unless another approver holds it and it has not run out.
pub async fn take(db: &mut Db, holder: Uuid, duration: Duration) -> Result<bool> {
    let update = sqlx::query(
        "UPDATE approver_lease SET holder = $1, expires_at = clock_timestamp() + make_interval(secs => $2)
         WHERE holder = $1 OR expires_at < clock_timestamp()",
    );
    Ok(update.bind(holder).bind(duration.as_secs_f64()).execute(db).await?.rows_affected() == 1)
}

/// Extends the lease and returns true, unless another approver has taken it.
pub async fn renew(db: &mut Db, holder: Uuid, duration: Duration) -> Result<bool> {
    let update = sqlx::query(
        "UPDATE approver_lease SET expires_at = clock_timestamp() + make_interval(secs => $2) WHERE holder = $1",
    );
    Ok(update.bind(holder).bind(duration.as_secs_f64()).execute(db).await?.rows_affected() == 1)
}
