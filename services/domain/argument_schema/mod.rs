//! The JSON Schema that a draft's arguments must fit.

mod numbers;
mod patterns;
mod properties;

use std::sync::OnceLock;

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind, paths::LocationSegment};
pub use properties::{Property, Shape};
use serde_json::value::RawValue;

use super::{Field, FieldError, JsonObject, json, limits};

pub struct ArgumentSchema {
    document: Box<RawValue>,
    validator: Validator,
    /// Only the inbox and CSV rows need them.
    properties: OnceLock<Vec<Property>>,
}

impl ArgumentSchema {
    pub fn compile(text: &str) -> Result<Self, String> {
        limits::check_text(text, limits::SCHEMA_BYTES)?;
        let raw = json::parse(text.as_bytes())?;
        json::check_depth(raw)?;
        let document = numbers::rounded(raw).map_err(|error| error.to_string())?;
        let types = document.get("type").map(ToString::to_string);
        if !document.is_object() || types.is_some_and(|types| !types.contains("object")) {
            return Err("must describe an object, as in {\"type\": \"object\", \"properties\": …}".into());
        }
        let options = numbers::with_exact_keywords(jsonschema::options().offline())
            .with_pattern_options(patterns::options(&document));
        let validator = options.build(&document).map_err(|error| match error.kind() {
            ValidationErrorKind::Referencing(cause) => {
                format!("a `$ref` must lead to a place in this file, and `$schema` to a known draft: {cause}")
            }
            ValidationErrorKind::Format { format } if format == "regex" => format!(
                "at #{}, the pattern is no regular expression, or is over its share of the limit of {} MiB for all of them, compiled",
                error.instance_path(),
                patterns::COMPILED_BYTES >> 20
            ),
            _ => format!(
                "is no JSON Schema: at #{}, {}",
                error.instance_path(),
                error.masked_with("the value")
            ),
        })?;
        Ok(Self { document: raw.to_owned(), validator, properties: OnceLock::new() })
    }

    pub fn document(&self) -> &RawValue {
        &self.document
    }

    /// The arguments that it names, in its author's order.
    pub fn properties(&self) -> &[Property] {
        self.properties.get_or_init(|| properties::of(self.document()))
    }

    /// An error names the path of the first value that does not fit.
    pub fn check(&self, arguments: &JsonObject) -> Result<(), FieldError> {
        numbers::judge_exactly(arguments, |value| {
            self.validator.validate(value).map_err(|error| misfit(&error))
        })
    }
}

/// It does not quote the value, which may be long, or the stand-in for a number.
fn misfit(error: &ValidationError<'_>) -> FieldError {
    let steps = error.instance_path().into_iter().map(|step| match step {
        LocationSegment::Property(name) => format!(".{name}"),
        LocationSegment::Index(index) => format!("[{index}]"),
    });
    let path = format!("{}{}", Field::Arguments, steps.collect::<String>());
    match error.kind() {
        ValidationErrorKind::Required { property } => {
            FieldError::new(format!("{path}.{}", property.as_str().unwrap_or_default()), "is required")
        }
        ValidationErrorKind::AdditionalProperties { unexpected }
        | ValidationErrorKind::UnevaluatedProperties { unexpected } => FieldError::new(
            format!("{path}.{}", unexpected.first().map_or("", String::as_str)),
            "is not in the schema",
        ),
        _ => FieldError::new(path, error.masked_with("it").to_string().trim_start_matches("it ")),
    }
}
