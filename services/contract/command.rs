use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use uuid::Uuid;

use crate::domain::{
    Action, Changes, Command, Context, Draft, FieldError, Refusal, RefusalCode, Step, Time, Usage, Verb,
    json, limits,
};

const ID_BYTES: usize = 128;

/// A request to change a draft. Over HTTP, `id`, `draft` and `by` come from the request instead.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CommandMessage {
    /// Globally unique. Repeating a command repeats its result.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", pattern("^[A-Za-z0-9_-]{1,128}$"))]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Uuid")]
    pub draft: Option<Uuid>,
    /// Recorded as given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", length(min = 1, max = 256))]
    pub by: Option<String>,
    /// The revision that the giver saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "i32")]
    #[serde(deserialize_with = "json::optional_whole")]
    pub revision: Option<i32>,
    /// Null or a blank text clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub to: Option<Option<String>>,
    /// Null or a blank text clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub subject: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(limits::FILLED_PATTERN))]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    /// Up to 1,000 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub reason: Option<String>,
    /// For the writer, such as "shorter, in German". Up to 1,000 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub instruction: Option<String>,
    /// What writing it cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The attempt had no clear result, as after a timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_have_arrived: Option<bool>,
    /// Only some recipients have it. The `reason`, which should name the others, stays on the draft.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partly: Option<bool>,
}

/// Tells a null from a missing field.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// What a verb takes besides `id`, `draft` and `by`.
pub struct VerbFields {
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
}

pub fn fields_of(verb: Verb) -> VerbFields {
    let (required, optional): (&[&str], &[&str]) = match verb {
        Verb::Approve | Verb::Edit => (&["revision"], &["to", "subject", "body", "context"]),
        Verb::Reject => (&["revision"], &["reason"]),
        Verb::Write => (&["revision", "body"], &["usage"]),
        Verb::WriteFailed => (&["revision", "reason"], &["usage"]),
        Verb::Redraft => (&["revision"], &["instruction"]),
        Verb::Retry | Verb::Cancel | Verb::NotifyFailed => (&[], &["revision", "reason"]),
        Verb::Sent => (&[], &["revision", "reason", "partly"]),
        Verb::Failed | Verb::Attempted => (&[], &["revision", "reason", "may_have_arrived"]),
        Verb::Reopen => (&["revision"], &[]),
    };
    VerbFields { required, optional }
}

impl CommandMessage {
    pub fn is_id(text: &str) -> bool {
        limits::is_token(text, ID_BYTES)
    }

    pub fn to_command(&self, verb: Verb) -> Result<Command, FieldError> {
        let required = |field| FieldError::new(field, "is required");
        Ok(Command {
            action: self.action(verb)?,
            draft: self.draft.ok_or_else(|| required("draft"))?,
            by: self.by.clone().filter(|by| !by.trim().is_empty()).ok_or_else(|| required("by"))?,
            revision: self.revision,
            reason: self.reason.clone().or(self.instruction.clone()).filter(|text| !text.trim().is_empty()),
            usage: self.usage,
            may_have_arrived: self.may_have_arrived.unwrap_or_default(),
        })
    }

    pub fn action(&self, verb: Verb) -> Result<Action, FieldError> {
        self.check_fields(verb)?;
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let changes = Changes {
            to: self.to.clone().map(filled),
            subject: self.subject.clone().map(filled),
            body: self.body.clone(),
            context: self.context.clone(),
        };
        Ok(match verb {
            Verb::Approve => Action::Approve(changes),
            Verb::Edit if changes == Changes::default() => {
                return Err(FieldError::whole("an edit needs `to`, `subject`, `body` or `context`"));
            }
            Verb::Edit => Action::Edit(changes),
            Verb::Reject => Action::Reject,
            Verb::Write => Action::Write { body: changes.body.unwrap_or_default() },
            Verb::Reopen => Action::Reopen,
            Verb::WriteFailed => Action::WriteFailed,
            Verb::NotifyFailed => Action::NotifyFailed,
            Verb::Redraft => Action::Redraft,
            Verb::Retry => Action::Step(Step::Retry),
            Verb::Cancel => Action::Step(Step::Cancel),
            Verb::Sent if self.partly == Some(true) => Action::Step(Step::PartlySent),
            Verb::Sent => Action::Step(Step::Sent),
            Verb::Failed => Action::Step(Step::Failed),
            Verb::Attempted => Action::Step(Step::Attempted),
        })
    }

    fn check_fields(&self, verb: Verb) -> Result<(), FieldError> {
        let VerbFields { required, optional } = fields_of(verb);
        for (field, is_given) in [
            ("revision", self.revision.is_some()),
            ("to", self.to.is_some()),
            ("subject", self.subject.is_some()),
            ("body", self.body.is_some()),
            ("context", self.context.is_some()),
            ("reason", self.reason.is_some()),
            ("instruction", self.instruction.is_some()),
            ("usage", self.usage.is_some()),
            ("may_have_arrived", self.may_have_arrived.is_some()),
            ("partly", self.partly.is_some()),
        ] {
            match (is_given, required.contains(&field)) {
                (false, true) => return Err(FieldError::new(field, "is required")),
                (true, false) if !optional.contains(&field) => {
                    return Err(FieldError::new(field, format!("is not a field of {verb}")));
                }
                _ => {}
            }
        }
        for (field, text, max_bytes) in [
            ("by", self.by.as_ref(), limits::ACTOR_BYTES),
            ("reason", self.reason.as_ref(), limits::REASON_BYTES),
            ("instruction", self.instruction.as_ref(), limits::REASON_BYTES),
            ("to", self.to.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("subject", self.subject.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("body", self.body.as_ref(), limits::DRAFT_BYTES),
        ] {
            limits::check_text(text.map_or("", String::as_str), max_bytes)
                .map_err(|message| FieldError::new(field, message))?;
        }
        if self.body.as_ref().is_some_and(|body| body.trim().is_empty()) {
            return Err(FieldError::new("body", "is empty"));
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CommandResult {
    pub id: String,
    pub applied: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<RefusalCode>,
    /// The refusal in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// With `over_budget`, when there is room again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
    /// The draft as the command left or found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<Draft>,
}

impl CommandResult {
    pub fn new(id: &str, refusal: Option<Refusal>, draft: Option<Draft>) -> Self {
        Self {
            id: id.to_owned(),
            applied: refusal.is_none(),
            code: refusal.as_ref().map(|refusal| refusal.code),
            retry_at: refusal.as_ref().and_then(|refusal| refusal.retry_at),
            detail: refusal.map(|refusal| refusal.detail),
            draft,
        }
    }
}
