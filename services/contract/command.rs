use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{AttachedFile, read::present};
use crate::domain::{
    Actor, Changes, Command, Content, DeliveryResult, Draft, Field, FieldError, JsonObject, Locale, Refusal,
    RefusalCode, Time, Usage, Verb, json, limits, read_send_at,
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
    /// Recorded as given, and as only claimed: it never counts towards a quorum.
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
    pub context: Option<JsonObject>,
    /// Replaces them whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<JsonObject>,
    /// Null or a blank text clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub cc: Option<Option<String>>,
    /// Null or a blank text clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub bcc: Option<Option<String>>,
    /// Null or a blank text clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub reply_to: Option<Option<String>>,
    /// Null or a blank text clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub in_reply_to: Option<Option<String>>,
    /// Null or a blank text clears it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub send_at: Option<Option<String>>,
    /// Replaces the list whole. Each file is one that the draft has held, or that the giver has uploaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = limits::ATTACHMENTS))]
    pub attachments: Option<Vec<AttachedFile>>,
    /// The content fields that the giver displayed. By default `to`, `subject`, `body` and `context`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = limits::SHOWN_FIELDS), inner(pattern(limits::NAME_PATTERN)))]
    pub shown: Option<Vec<String>>,
    /// Up to 1,000 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub reason: Option<String>,
    /// For the writer, such as "shorter, in German". Up to 1,000 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub instruction: Option<String>,
    /// For other reviewers. It never goes out. Up to 1,000 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(limits::FILLED_PATTERN))]
    pub note: Option<String>,
    /// What writing it cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The attempt had no clear result, as after a timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_have_arrived: Option<bool>,
    /// Only some recipients have it. The `reason`, which should name the others, stays on the draft.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partly: Option<bool>,
    /// What the delivery answered: any JSON, up to 64 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<DeliveryResult>,
    /// Redo it even if it has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub although_sent: Option<bool>,
}

impl CommandMessage {
    pub fn is_id(text: &str) -> bool {
        limits::is_token(text, ID_BYTES)
    }

    /// The `shown` of a giver that displayed all of this content. It is left out where the default covers
    /// it, since an earlier release refuses the field.
    pub fn showing(content: &Content) -> Option<Vec<String>> {
        let further =
            Vec::from_iter(content.held_fields().filter(|field| !Field::SHOWN_BY_DEFAULT.contains(field)));
        (!further.is_empty())
            .then(|| Field::SHOWN_BY_DEFAULT.iter().chain(&further).map(Field::to_string).collect())
    }

    pub fn to_command(&self, verb: Verb) -> Result<Command, FieldError> {
        let required = |field| FieldError::new(field, "is required");
        self.check(verb)?;
        let by = self.by.as_deref().filter(|by| !by.trim().is_empty());
        Ok(Command {
            verb,
            draft: self.draft.ok_or_else(|| required("draft"))?,
            by: by.map(Actor::from).ok_or_else(|| required("by"))?,
            provider_groups: Vec::new(),
            revision: self.revision,
            changes: self.changes()?,
            shown: match &self.shown {
                // A later tool may name fields that no draft here can hold.
                Some(names) => names.iter().filter_map(|name| name.parse().ok()).collect(),
                None => Field::SHOWN_BY_DEFAULT.to_vec(),
            },
            reason: self
                .reason
                .clone()
                .or(self.instruction.clone())
                .or(self.note.clone())
                .filter(|text| !text.trim().is_empty()),
            usage: self.usage,
            may_have_arrived: self.may_have_arrived.unwrap_or_default(),
            is_partial: self.partly.unwrap_or_default(),
            result: self.result.clone(),
            although_sent: self.although_sent.unwrap_or_default(),
            new_draft: Uuid::nil(),
        })
    }

    fn changes(&self) -> Result<Changes, FieldError> {
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let time = |text: Option<String>| {
            filled(text).as_deref().map(|text| read_send_at(text, Locale::default())).transpose()
        };
        let send_at = self.send_at.clone().map(time).transpose();
        Ok(Changes {
            to: self.to.clone().map(filled),
            subject: self.subject.clone().map(filled),
            body: self.body.clone(),
            context: self.context.clone(),
            arguments: self.arguments.clone(),
            cc: self.cc.clone().map(filled),
            bcc: self.bcc.clone().map(filled),
            reply_to: self.reply_to.clone().map(filled),
            in_reply_to: self.in_reply_to.clone().map(filled),
            send_at: send_at.map_err(|message| FieldError::new(Field::SendAt, message))?,
            attachments: self.attachments.as_deref().map(AttachedFile::read_all).transpose()?,
        })
    }

    pub fn changes_content(&self) -> bool {
        Field::ALL.iter().any(|&field| self.changes_field(field))
    }

    fn changes_field(&self, field: Field) -> bool {
        match field {
            Field::To => self.to.is_some(),
            Field::Cc => self.cc.is_some(),
            Field::Bcc => self.bcc.is_some(),
            Field::ReplyTo => self.reply_to.is_some(),
            Field::InReplyTo => self.in_reply_to.is_some(),
            Field::SendAt => self.send_at.is_some(),
            Field::Attachments => self.attachments.is_some(),
            Field::Subject => self.subject.is_some(),
            Field::Body => self.body.is_some(),
            Field::Context => self.context.is_some(),
            Field::Arguments => self.arguments.is_some(),
        }
    }

    /// Checks all but that `id`, `draft` and `by` are given.
    pub fn check(&self, verb: Verb) -> Result<(), FieldError> {
        let spec = verb.spec();
        let content = Field::ALL.iter().map(|&field| (field.as_str(), self.changes_field(field)));
        let others = [
            ("shown", self.shown.is_some()),
            ("reason", self.reason.is_some()),
            ("instruction", self.instruction.is_some()),
            ("note", self.note.is_some()),
            ("usage", self.usage.is_some()),
            ("may_have_arrived", self.may_have_arrived.is_some()),
            ("partly", self.partly.is_some()),
            ("result", self.result.is_some()),
            ("although_sent", self.although_sent.is_some()),
        ];
        for (field, is_given) in
            [("revision", self.revision.is_some())].into_iter().chain(content).chain(others)
        {
            match (is_given, spec.required.contains(&field)) {
                (false, true) => return Err(FieldError::new(field, "is required")),
                (true, false) if !spec.takes(field) => {
                    return Err(FieldError::new(field, format!("is not a field of {verb}")));
                }
                _ => {}
            }
        }
        for (field, text, max_bytes) in [
            ("by", self.by.as_ref(), limits::ACTOR_BYTES),
            ("reason", self.reason.as_ref(), limits::REASON_BYTES),
            ("instruction", self.instruction.as_ref(), limits::REASON_BYTES),
            ("note", self.note.as_ref(), limits::REASON_BYTES),
            ("to", self.to.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("subject", self.subject.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("cc", self.cc.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("bcc", self.bcc.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("reply_to", self.reply_to.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("in_reply_to", self.in_reply_to.as_ref().and_then(Option::as_ref), limits::DRAFT_BYTES),
            ("body", self.body.as_ref(), limits::DRAFT_BYTES),
        ] {
            limits::check_text(text.map_or("", String::as_str), max_bytes)
                .map_err(|message| FieldError::new(field, message))?;
        }
        for (field, text) in [("body", &self.body), ("note", &self.note)] {
            if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
                return Err(FieldError::new(field, "is empty"));
            }
        }
        let shown = self.shown.as_deref().unwrap_or_default();
        if shown.len() > limits::SHOWN_FIELDS
            || !shown.iter().all(|name| limits::is_token(name, limits::NAME_BYTES))
        {
            return Err(FieldError::new(
                "shown",
                format!("must be at most {} field names", limits::SHOWN_FIELDS),
            ));
        }
        if verb == Verb::Edit && !self.changes_content() {
            return Err(FieldError::whole(
                "an edit needs a content field, such as `subject`, `body` or `arguments`",
            ));
        }
        self.changes().map(drop)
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
    /// For `block`, how many undelivered sends it cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancelled: Option<u64>,
    /// The draft as the command left or found it. After a `redo`, it is the new one.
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
            cancelled: None,
            draft,
        }
    }
}
