//! Gets a batch of broker messages committed: outages are waited out, and one item that the
//! database refuses does not hold up the others.

use tracing::error;

use crate::{
    store::{self, StoreError},
    support::{backoff::Backoff, shutdown::Shutdown},
};

pub trait BatchWork: Sync {
    type Item: Send + Sync;
    const JOB: &'static str;

    /// Commits the items in one transaction, and acknowledges them.
    fn commit(&self, items: &[Self::Item]) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Changes the item so that committing it records only its failure.
    fn set_aside(item: &mut Self::Item, reason: &str);
}

/// Returns without committing only at shutdown, and the broker then delivers the items again. Gives the places
/// of the items that are stuck, each with its cause.
pub async fn settle<W: BatchWork>(
    work: &W,
    items: &mut [W::Item],
    shutdown: &Shutdown,
) -> Vec<(usize, StoreError)> {
    let mut stuck = Vec::new();
    if commit_patiently(work, items, shutdown).await.is_ok() {
        return stuck;
    }
    for (place, item) in items.chunks_mut(1).enumerate() {
        let Err(cause) = commit_patiently(work, item, shutdown).await else { continue };
        if cause.is_damage() {
            // The message is not at fault, and can be worked once the row is repaired.
            error!("cannot {} for one message, so the broker keeps it: {cause}", W::JOB);
            stuck.push((place, cause));
            continue;
        }
        error!("cannot {} for one message, which is set aside as invalid: {cause}", W::JOB);
        W::set_aside(&mut item[0], &format!("the database refused it: {cause}"));
        if let Err(cause) = commit_patiently(work, item, shutdown).await {
            error!("cannot set a message aside, so the broker keeps it: {cause}");
            stuck.push((place, cause));
        }
    }
    stuck
}

/// Fails only if the data is at fault.
async fn commit_patiently<W: BatchWork>(
    work: &W,
    items: &[W::Item],
    shutdown: &Shutdown,
) -> Result<(), StoreError> {
    let mut backoff = Backoff::new(W::JOB);
    loop {
        match store::in_time(work.commit(items)).await {
            Ok(()) => {
                backoff.succeeded();
                return Ok(());
            }
            Err(error) if error.blames_data() => return Err(error),
            Err(error) => {
                if !shutdown.sleep(backoff.failed(error)).await {
                    return Ok(());
                }
            }
        }
    }
}
