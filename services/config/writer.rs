use std::{collections::BTreeMap, fmt, num::NonZeroUsize, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Map, Value};

use super::{Secret, WebUrl, template::Template};
use crate::domain::{Interval, named_enum};

named_enum! {
    ModelApi { OpenAi = "openai", Anthropic = "anthropic" }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub api: ModelApi,
    pub base_url: Option<WebUrl>,
    pub model: String,
    pub api_key: Option<Secret>,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    pub max_tokens: Option<u32>,
    #[serde(default)]
    pub extra_body: ExtraBody,
    pub timeout: Option<Interval>,
    /// The limit applies to each replica separately.
    pub concurrency: Option<NonZeroUsize>,
}

/// Fields that are added to each request as they are.
#[derive(Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct ExtraBody(pub Map<String, Value>);

impl TryFrom<Map<String, Value>> for ExtraBody {
    type Error = String;

    fn try_from(fields: Map<String, Value>) -> Result<Self, String> {
        match ["model", "messages", "system", "stream"].into_iter().find(|name| fields.contains_key(*name)) {
            Some(name) => Err(format!("extra_body cannot set `{name}`, which is the drafter's to decide")),
            None => Ok(Self(fields)),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelWriter {
    pub model: String,
    pub prompt: Template,
    pub system: Option<Template>,
    delay: Option<Interval>,
}

impl ModelWriter {
    /// How long a draft must go unchanged before the model is called, so that no call is wasted.
    pub fn delay(&self) -> Duration {
        self.delay.map_or(Duration::from_secs(1), |delay| delay.0)
    }
}

#[derive(Clone)]
pub(super) enum WriterSetting {
    External,
    Model(ModelWriter),
}

/// This is written by hand, because a derived untagged enum would hide which key is wrong.
impl<'de> Deserialize<'de> for WriterSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WordOrTable)
    }
}

struct WordOrTable;

impl<'de> Visitor<'de> for WordOrTable {
    type Value = WriterSetting;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("\"external\", or a table with `model` and `prompt`")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<WriterSetting, E> {
        (word == "external")
            .then_some(WriterSetting::External)
            .ok_or_else(|| E::invalid_value(de::Unexpected::Str(word), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<WriterSetting, A::Error> {
        ModelWriter::deserialize(MapAccessDeserializer::new(table)).map(WriterSetting::Model)
    }
}
