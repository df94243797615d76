//! What a restore brings back besides drafts.

mod copies;
mod pauses;
mod whole;

use crate::support::*;

impl System {
    /// Waits until the broker has all that a restore reads, and no card awaits an update.
    async fn settle_copies(&self) {
        let is_copied = async || {
            self.count("(SELECT FROM copy_outbox UNION ALL SELECT FROM tasks WHERE job = 'notify') work")
                .await
                == 0
        };
        until("all is copied", async || self.is_quiet().await && is_copied().await).await;
        let version: i64 = sqlx::query_scalar("SELECT version FROM pause_version")
            .fetch_one(&mut self.db().await)
            .await
            .unwrap();
        until("the pauses are copied", async || {
            let copy =
                self.stream("STATE").await.get_last_raw_message_by_subject("draftgate.state.pauses").await;
            copy.is_ok_and(|copy| {
                serde_json::from_slice::<Value>(&copy.payload).unwrap()["version"] == version
            })
        })
        .await;
    }
}
