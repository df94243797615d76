//! Moves a message that cannot be worked to the end of its stream. The broker says only up to where all
//! messages are acknowledged, so one that stayed in its place would make all later ones look unworked.

use super::{Broker, Delivery, Outgoing};
use crate::{contract::Stream, support::trace};

impl Broker {
    /// The moved message keeps its time. A crash in between leaves it there twice, which is a repeat.
    pub async fn requeue(&self, stream: Stream, delivery: &Delivery) -> anyhow::Result<()> {
        // A new message is delivered at once, so moving at the first failure would spin. Without the last
        // check, each replica that has been given the message would add one.
        if !delivery.is_redelivery
            || delivery.ack_subject.is_none()
            || delivery.is_garbled
            || self.stored_message(stream, delivery.sequence).await?.is_none()
        {
            return Ok(());
        }
        let mut moved = Outgoing::replay(&self.names, &delivery.message());
        moved.subject = delivery.subject.to_string();
        moved.headers.extend(delivery.traceparent.clone().map(|parent| (trace::HEADER, parent)));
        self.publish(&moved).await?;
        self.ack(delivery).await;
        self.delete_message(stream, delivery.sequence).await
    }
}
