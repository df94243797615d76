use std::{borrow::Cow, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use super::{Digest, json, limits, named_enum};

named_enum! {
    Field { To = "to", Subject = "subject", Body = "body", Context = "context" }
}

impl Field {
    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::To => "To",
            Self::Subject => "Subject",
            Self::Body => "Body",
            Self::Context => "Context",
        }
    }
}

/// What a field holds. Whatever shows or measures content matches on this, so a new shape of value does
/// not compile until each of them handles it.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldValue<'a> {
    /// It is shown beside its label.
    Line(Option<&'a str>),
    Body(Option<&'a str>),
    Context(&'a Context),
}

impl<'a> FieldValue<'a> {
    /// The whole value as one text, or `None` if the field is unset.
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Line(text) | Self::Body(text) => text,
            Self::Context(context) => Some(context.as_str()).filter(|json| *json != "{}"),
        }
    }
}

/// A JSON object in canonical form, whose numbers keep their digits.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Context(Arc<RawValue>);

impl Context {
    pub fn read(raw: &RawValue) -> Result<Self, String> {
        if !raw.get().starts_with('{') {
            return Err("must be a JSON object".into());
        }
        Self::from_canonical(json::canonical(raw)?).map_err(|error| error.to_string())
    }

    pub fn from_canonical(text: String) -> serde_json::Result<Self> {
        RawValue::from_string(text).map(|raw| Self(raw.into()))
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Each field's text, or its JSON if it is no string.
    pub fn fields(&self) -> Vec<(String, String)> {
        let Ok(json::Node::Object(fields)) = json::Node::read(&self.0) else { return Vec::new() };
        fields
            .into_iter()
            .map(|(name, raw)| {
                (name, serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned()))
            })
            .collect()
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::from_canonical("{}".into()).expect("an empty object is JSON")
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl<'de> Deserialize<'de> for Context {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Box::<RawValue>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl JsonSchema for Context {
    fn schema_name() -> Cow<'static, str> {
        "Context".into()
    }

    fn json_schema(types: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "object",
            "description": "Facts for the reviewer and the writer. Numbers keep their digits.",
            "propertyNames": {"pattern": limits::TEXT_PATTERN},
            "additionalProperties": types.subschema_for::<Fact>(),
        })
    }
}

/// For schemas: any JSON with no NUL in it.
struct Fact;

impl JsonSchema for Fact {
    fn schema_name() -> Cow<'static, str> {
        "Fact".into()
    }

    fn json_schema(types: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let (fact, text) = (types.subschema_for::<Self>(), limits::TEXT_PATTERN);
        schemars::json_schema!({"pattern": text, "items": fact, "additionalProperties": fact, "propertyNames": {"pattern": text}})
    }
}

/// The fields that a reviewer approves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Content {
    pub to: Option<String>,
    pub subject: Option<String>,
    pub body: Option<String>,
    pub context: Context,
}

/// Hashes of content as its source proposed it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    /// Over `to`, `subject`, `body` and `context`.
    pub all: Digest,
    /// Over `to`, `subject` and `body`.
    pub words: Digest,
}

impl Content {
    /// The one list of content fields, which everything that shows or measures content walks.
    pub fn fields(&self) -> [(Field, FieldValue<'_>); 4] {
        let Self { to, subject, body, context } = self;
        [
            (Field::To, FieldValue::Line(to.as_deref())),
            (Field::Subject, FieldValue::Line(subject.as_deref())),
            (Field::Body, FieldValue::Body(body.as_deref())),
            (Field::Context, FieldValue::Context(context)),
        ]
    }

    pub(super) fn copy_field(&mut self, field: Field, from: &Self) {
        match field {
            Field::To => self.to.clone_from(&from.to),
            Field::Subject => self.subject.clone_from(&from.subject),
            Field::Body => self.body.clone_from(&from.body),
            Field::Context => self.context.clone_from(&from.context),
        }
    }

    /// Hashes are stored, so a new field must leave those of content without it as they are.
    pub fn fingerprint(&self) -> Fingerprint {
        let [to, subject, body, _] = self.fields().map(|(_, value)| value.text().unwrap_or("").as_bytes());
        let words = Digest::of_fields(&[to, subject, body]);
        let all = Digest::of_fields(&[&words.0, self.context.as_str().as_bytes()]);
        Fingerprint { all, words }
    }

    /// Checks that a draft with this content, entity and scope can be stored and published.
    /// An error names the field at fault.
    pub fn check(&self, entity: &str, scope: &str) -> Result<(), (Field, String)> {
        let mut largest = (0, Field::Context);
        let mut total = limits::DRAFT_OVERHEAD_BYTES + serialized_len(entity) + serialized_len(scope);
        for (field, value) in self.fields() {
            let size = match value {
                FieldValue::Context(context) => context.as_str().len(),
                FieldValue::Line(text) | FieldValue::Body(text) => {
                    limits::refuse_nul(text.unwrap_or("")).map_err(|message| (field, message))?;
                    serialized_len(text.unwrap_or(""))
                }
            };
            total += size;
            largest = largest.max((size, field));
        }
        if total > limits::DRAFT_BYTES {
            let limit = limits::DRAFT_BYTES;
            let message = format!("makes the draft {total} bytes long, and the limit is {limit}");
            return Err((largest.1, message));
        }
        Ok(())
    }
}

/// The length of the text between the quotes of a JSON string.
fn serialized_len(text: &str) -> usize {
    let added = |byte: u8| {
        let is_short_escape = matches!(byte, b'"' | b'\\' | b'\n' | b'\r' | b'\t');
        if is_short_escape { 1 } else { 5 * u8::from(byte < 0x20) }
    };
    // Sums that fit a byte let the compiler use vector instructions.
    let added_by = |chunk: &[u8]| usize::from(chunk.iter().copied().map(added).sum::<u8>());
    text.len() + text.as_bytes().chunks(32).map(added_by).sum::<usize>()
}
