use uuid::Uuid;

use super::{Content, Context, named_enum};

named_enum! {
    Verb {
        Approve = "approve",
        Reject = "reject",
        Edit = "edit",
        Write = "write",
        Reopen = "reopen",
    }
}

/// A request to change a draft, as its giver saw it.
#[derive(Debug, Clone)]
pub struct Command {
    pub draft: Uuid,
    pub revision: i32,
    pub by: String,
    pub action: Action,
}

#[derive(Debug, Clone)]
pub enum Action {
    Approve(Changes),
    Reject { reason: Option<String> },
    Edit(Changes),
    Write { body: String },
    Reopen,
}

/// A reviewer's edit. `None` leaves a field alone, and `Some(None)` clears it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    pub to: Option<Option<String>>,
    pub subject: Option<Option<String>>,
    pub body: Option<String>,
    pub context: Option<Context>,
}

impl Changes {
    pub(super) fn applied_to(&self, content: Content) -> Content {
        Content {
            to: self.to.clone().unwrap_or(content.to),
            subject: self.subject.clone().unwrap_or(content.subject),
            body: self.body.clone().or(content.body),
            context: self.context.clone().unwrap_or(content.context),
        }
    }
}
