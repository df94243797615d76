use std::fmt;

/// Who gave a command. Events and results keep it as text in `by`, where a prefix marks each that is
/// not a person. No user's name can have such a prefix.
#[derive(Debug, Clone, PartialEq)]
pub enum Actor {
    /// A user, or any other name that a tool gives on NATS.
    Person(String),
    /// A source's own workflow, which writes a body.
    Source(String),
    /// An auto-approval rule.
    Rule(String),
    Model(String),
    Sender,
    Notifier,
}

impl Actor {
    /// Whether a rule may approve a body from this actor.
    pub fn is_writer(&self) -> bool {
        matches!(self, Self::Source(_) | Self::Model(_))
    }
}

impl From<&str> for Actor {
    fn from(by: &str) -> Self {
        match by.split_once(':') {
            Some(("source", name)) => Self::Source(name.to_owned()),
            Some(("rule", name)) => Self::Rule(name.to_owned()),
            Some(("model", name)) => Self::Model(name.to_owned()),
            Some(("draftgate", "sender")) => Self::Sender,
            Some(("draftgate", "notifier")) => Self::Notifier,
            _ => Self::Person(by.to_owned()),
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person(name) => formatter.write_str(name),
            Self::Source(name) => write!(formatter, "source:{name}"),
            Self::Rule(name) => write!(formatter, "rule:{name}"),
            Self::Model(name) => write!(formatter, "model:{name}"),
            Self::Sender => formatter.write_str("draftgate:sender"),
            Self::Notifier => formatter.write_str("draftgate:notifier"),
        }
    }
}
