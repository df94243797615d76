use std::collections::HashSet;

use serde::Deserialize;

use super::{Expression, RenderError, Template, Variables};
use crate::domain::json;

/// A TOML value whose strings are templates. The structure is the config's, so no text from a
/// payload can change it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum JsonTemplate {
    Literal(String),
    Text(Template),
    /// A string that is one `{{ … }}` and nothing else keeps its value's type.
    Whole(Expression),
    Array(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl TryFrom<toml::Value> for JsonTemplate {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        Ok(match value {
            toml::Value::String(source) => {
                let inner = source
                    .strip_prefix("{{")
                    .and_then(|rest| rest.strip_suffix("}}"))
                    .filter(|inner| !inner.contains("}}"));
                match inner.map(|inner| Expression::try_from(inner.to_owned())) {
                    Some(Ok(expression)) => Self::Whole(expression),
                    _ => Self::Text(Template::compile(&source)?),
                }
            }
            toml::Value::Array(values) => {
                Self::Array(values.into_iter().map(Self::try_from).collect::<Result<_, _>>()?)
            }
            toml::Value::Table(table) => Self::Object(
                table
                    .into_iter()
                    .map(|(name, value)| Ok((name, Self::try_from(value)?)))
                    .collect::<Result<_, String>>()?,
            ),
            toml::Value::Datetime(time) => Self::Literal(json::to_string(&time.to_string())),
            other => Self::Literal(json::to_string(&other)),
        })
    }
}

impl JsonTemplate {
    pub fn json(&self, variables: &Variables) -> Result<String, RenderError> {
        Ok(match self {
            Self::Literal(json) => json.clone(),
            Self::Text(template) => json::to_string(&template.text(variables)?),
            Self::Whole(expression) => expression.json(variables)?,
            Self::Array(elements) => {
                let elements: Result<Vec<String>, _> =
                    elements.iter().map(|element| element.json(variables)).collect();
                format!("[{}]", elements?.join(","))
            }
            Self::Object(fields) => {
                let field = |(name, value): &(String, Self)| {
                    Ok(format!("{}:{}", json::to_string(name), value.json(variables)?))
                };
                format!(
                    "{{{}}}",
                    fields.iter().map(field).collect::<Result<Vec<String>, RenderError>>()?.join(",")
                )
            }
        })
    }

    pub fn paths(&self) -> HashSet<String> {
        match self {
            Self::Literal(_) => HashSet::new(),
            Self::Text(template) => template.paths(),
            Self::Whole(expression) => expression.paths(),
            Self::Array(elements) => elements.iter().flat_map(Self::paths).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, value)| value.paths()).collect(),
        }
    }
}
