use std::fmt::Display;

use uuid::Uuid;

use crate::domain::{Digest, Verb};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stream {
    Intake,
    Commands,
    Events,
    Sends,
    /// The little that must be known without the database, one message for each subject.
    State,
    /// What a restore needs and no event holds, one message for each subject.
    Copies,
}

impl Stream {
    /// Those without which no service starts.
    pub const REQUIRED: [Self; 5] = [Self::Intake, Self::Commands, Self::Events, Self::Sends, Self::State];

    pub fn token(self) -> &'static str {
        match self {
            Self::Intake => "intake",
            Self::Commands => "commands",
            Self::Events => "events",
            Self::Sends => "sends",
            Self::State => "state",
            Self::Copies => "copies",
        }
    }

    /// The durable consumer that our services share, where there is one.
    pub fn consumer(self) -> Option<&'static str> {
        match self {
            Self::Intake => Some("projector"),
            Self::Commands => Some("approver"),
            Self::Events | Self::Sends | Self::State | Self::Copies => None,
        }
    }
}

/// Every subject and stream name under one prefix. Callers pass only checked tokens, because the
/// server stores a message that is published to a literal `*`.
pub struct Names {
    pub prefix: String,
}

impl Names {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.to_owned() }
    }

    pub fn stream(&self, stream: Stream) -> String {
        format!("{}_{}", self.prefix, stream.token()).to_uppercase()
    }

    pub fn subjects(&self, stream: Stream) -> Vec<String> {
        let mut subjects = vec![format!("{}.{}.>", self.prefix, stream.token())];
        if stream == Stream::Commands {
            subjects.push(format!("{}.admin.>", self.prefix));
        }
        subjects
    }

    pub fn intake(&self, source: &str) -> String {
        format!("{}.intake.{source}", self.prefix)
    }

    pub fn command(&self, verb: Verb, kind: &str) -> String {
        format!("{}.commands.{verb}.{kind}", self.prefix)
    }

    pub fn admin(&self, verb: impl Display) -> String {
        format!("{}.admin.{verb}", self.prefix)
    }

    pub fn poll(&self, source: &str) -> String {
        format!("{}.state.polls.{source}", self.prefix)
    }

    pub fn refused_webhook(&self, source: &str) -> String {
        format!("{}.state.refusals.{source}", self.prefix)
    }

    pub fn refused_config(&self) -> String {
        format!("{}.state.refused-config", self.prefix)
    }

    pub fn pauses(&self) -> String {
        format!("{}.state.pauses", self.prefix)
    }

    pub fn copy(&self, name: impl Display) -> String {
        format!("{}.copies.{name}", self.prefix)
    }

    /// Says that EVENTS once lost its messages.
    pub fn events_lost(&self) -> String {
        format!("{}.state.events-lost", self.prefix)
    }

    /// Says that the first messages of EVENTS were replaced by later copies.
    pub fn events_replaced(&self) -> String {
        format!("{}.state.events-replaced", self.prefix)
    }

    /// Tells a job's workers that it has new tasks. No stream holds it.
    pub fn wake(&self, job: impl Display) -> String {
        format!("{}.wake.{job}", self.prefix)
    }

    pub fn result(&self, command_id: &str) -> String {
        format!("{}.results.{command_id}", self.prefix)
    }

    pub fn event(&self, event_type: impl Display, kind: &str, key: Digest) -> String {
        format!("{}.events.{event_type}.{kind}.{key}", self.prefix)
    }

    /// Matches the events of one type, whatever their kind and key.
    pub fn events_of_type(&self, event_type: impl Display) -> String {
        format!("{}.events.{event_type}.>", self.prefix)
    }

    pub fn send(&self, kind: &str, draft: Uuid) -> String {
        format!("{}.sends.{kind}.{draft}", self.prefix)
    }

    /// Splits a subject of ours into its second token, such as `intake`, and all that follows.
    pub fn split(subject: &str) -> (&str, &str) {
        let mut tokens = subject.splitn(3, '.').skip(1);
        (tokens.next().unwrap_or_default(), tokens.next().unwrap_or_default())
    }
}
