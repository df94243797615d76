//! The STATE stream. A poll's state lives here because intake has no database, and is replaced by
//! compare-and-set, which lets one replica run at a time.

use super::{Broker, Outgoing, Stream};
use crate::common::{domain::json, wire::PollState};

impl Broker {
    /// The state, and the sequence to name when replacing it.
    pub async fn poll_state(&self, source: &str) -> anyhow::Result<(PollState, u64)> {
        let stored = self.last_message(Stream::State, &self.names.poll(source)).await?;
        let state = stored.as_ref().and_then(|message| message.json());
        let state = state.unwrap_or_else(|| PollState { source: source.to_owned(), ..PollState::default() });
        Ok((state, stored.map_or(0, |message| message.seq)))
    }

    /// Gives the new sequence, or `None` if another replica has replaced the state since.
    pub async fn replace_poll_state(&self, state: &PollState, sequence: u64) -> anyhow::Result<Option<u64>> {
        let message = Outgoing {
            subject: self.names.poll(&state.source),
            payload: json::to_string(state).into(),
            follows: Some(sequence),
            ..Outgoing::default()
        };
        let stored = self.publish(&message).await?;
        Ok((!stored.duplicate).then_some(stored.sequence))
    }

    /// Names the last loss of EVENTS, after which the stream starts at 1 and is still not whole.
    pub async fn events_lost(&self) -> anyhow::Result<Option<String>> {
        let stored = self.last_message(Stream::State, &self.names.events_lost()).await?;
        Ok(stored.map(|message| String::from_utf8_lossy(&message.data).into_owned()))
    }

    pub async fn note_events_lost(&self, when: String) -> anyhow::Result<()> {
        self.publish(&Outgoing {
            subject: self.names.events_lost(),
            payload: when.into(),
            ..Outgoing::default()
        })
        .await?;
        Ok(())
    }
}
