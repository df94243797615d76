//! Keeps a copy of the pauses in STATE, where no stream that is full of files can refuse it.

use crate::{
    broker::{Broker, Outgoing},
    contract::Stream,
    domain::json,
    store::{
        self, Store, StoreError,
        pause_copy::{self, PauseCopy},
        recovery_notes,
    },
};

/// Returns the broker's copy, if it has one, and its sequence. Read it before the database, or a change in
/// between makes the database look behind.
pub async fn stored(broker: &Broker) -> store::Result<(Option<PauseCopy>, u64)> {
    let message = broker.last_message(Stream::State, &broker.names.pauses()).await;
    Ok(message.map_err(StoreError::Unchecked)?.map_or((None, 0), |message| (message.json(), message.seq)))
}

/// Returns once the broker holds the pauses that were committed before the call, or later ones.
pub async fn publish(store: &Store, broker: &Broker) -> store::Result<()> {
    loop {
        let (copy, sequence) = stored(broker).await?;
        let ours = pause_copy::read(&mut *store.db().await?).await?;
        match copy {
            Some(copy) if copy == ours => return Ok(()),
            Some(copy) if copy.is_ahead_of(&ours) => {
                return Err(recovery_notes::halt(&mut *store.db().await?).await?);
            }
            _ => {}
        }
        let message = Outgoing {
            subject: broker.names.pauses(),
            payload: json::to_string(&ours).into(),
            follows: Some(sequence),
            ..Outgoing::default()
        };
        let stored = broker.publish(&message).await.map_err(|error| StoreError::Unchecked(error.into()))?;
        // If it was refused, another replica's came first, and that may be an older one.
        if !stored.duplicate {
            return Ok(());
        }
    }
}
