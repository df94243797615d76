//! Messages that can be neither worked nor set aside, as when their key's row is damaged. They stay in the
//! broker until that is repaired.

use tracing::warn;

use crate::{
    broker::{Broker, Delivery},
    contract::Stream,
    domain::{Digest, limits},
    store::{self, Store, StoreError, stuck_messages},
};

/// Shows the message in the status, and moves it out of the way of trimming and erasing.
pub async fn keep(store: &Store, broker: &Broker, stream: Stream, delivery: &Delivery, cause: &StoreError) {
    let id = Digest::of_fields(&[delivery.subject.as_bytes(), &delivery.payload]);
    let subject = limits::clip(&delivery.subject, limits::ID_BYTES);
    let reason = limits::clip(&cause.to_string(), limits::REASON_BYTES);
    let noted =
        store::in_time(async { stuck_messages::note(&mut *store.db().await?, id, &subject, &reason).await });
    if let Err(error) = noted.await {
        warn!("cannot note a stuck message: {error}");
    }
    if let Err(error) = broker.requeue(stream, delivery).await {
        warn!("cannot move a stuck message to the end of its stream: {error:#}");
    }
}
