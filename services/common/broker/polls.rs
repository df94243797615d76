//! Each poll's state is the one message on its subject. It lives in the broker because intake has
//! no database, and is replaced by compare-and-set, which lets one replica run at a time.

use serde_json::json;

use super::{Broker, Outgoing, Stream};
use crate::common::{domain::json, wire::PollState};

impl Broker {
    /// The state, and the sequence to name when replacing it.
    pub async fn poll_state(&self, source: &str) -> anyhow::Result<(PollState, u64)> {
        let stored =
            self.find_message(Stream::Polls, json!({"last_by_subj": self.names.poll(source)})).await?;
        let state = stored.as_ref().and_then(|message| serde_json::from_slice(&message.data).ok());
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
}
