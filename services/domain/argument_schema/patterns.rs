//! Bounds what a schema's regular expressions compile to. Twenty characters can make megabytes.

use jsonschema::{FancyRegex, PatternOptions};
use serde_json::Value;

pub(super) const COMPILED_BYTES: usize = 32 * 1024 * 1024;
/// The engine's own default.
const COMPILED_BYTES_OF_ONE: usize = 10 * 1024 * 1024;

/// Gives each pattern an equal share of the limit.
pub(super) fn options(schema: &Value) -> PatternOptions<FancyRegex> {
    let mut patterns = Vec::new();
    collect(schema, &mut patterns);
    patterns.sort_unstable();
    patterns.dedup();
    PatternOptions::fancy_regex()
        .size_limit(COMPILED_BYTES_OF_ONE.min(COMPILED_BYTES / patterns.len().max(1)))
}

fn collect<'a>(value: &'a Value, patterns: &mut Vec<&'a str>) {
    patterns.extend(value["pattern"].as_str());
    let by_pattern = value["patternProperties"].as_object().into_iter().flatten();
    patterns.extend(by_pattern.map(|(pattern, _)| pattern.as_str()));
    let members = value.as_object().into_iter().flat_map(|members| members.values());
    members.chain(value.as_array().into_iter().flatten()).for_each(|inner| collect(inner, patterns));
}
