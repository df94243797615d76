//! minijinja looks a filter or test up only when it runs it, so a misspelt one compiles.

use std::collections::BTreeSet;

use super::{Expression, JsonTemplate, NAME, Template, engine::ENGINE};

/// A template or expression that is compiled from the config.
pub trait Compiled {
    /// Lists the names that it uses and that do not exist, such as ``the filter `uper` ``.
    fn unknown_names(&self) -> BTreeSet<String>;
}

impl Compiled for Template {
    fn unknown_names(&self) -> BTreeSet<String> {
        let Ok(template) = self.0.get_template(NAME) else { return BTreeSet::new() };
        find(template.source(), |changed| Self::compile(changed).is_ok())
    }
}

impl Compiled for Expression {
    fn unknown_names(&self) -> BTreeSet<String> {
        find(&self.source, |changed| Self::try_from(changed.to_owned()).is_ok())
    }
}

impl Compiled for JsonTemplate {
    fn unknown_names(&self) -> BTreeSet<String> {
        match self {
            Self::Literal(_) => BTreeSet::new(),
            Self::Text(template) => template.unknown_names(),
            Self::Whole(expression) => expression.unknown_names(),
            Self::Array(elements) => elements.iter().flat_map(Self::unknown_names).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, value)| value.unknown_names()).collect(),
        }
    }
}

/// The parser tells code from prose, strings and comments: only in code is a stray `?` an error.
fn find(source: &str, compiles: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let mut unknown = BTreeSet::new();
    for (lead, sort) in [("|", "filter"), (" is ", "test"), (" is not ", "test")] {
        for (start, _) in source.match_indices(lead) {
            let (before, after) = source.split_at(start + lead.len());
            let name =
                after.trim_start().split(|character| !is_in_name(character)).next().unwrap_or_default();
            if !["", "not"].contains(&name) && !exists(name, sort) && !compiles(&format!("{before}?{after}"))
            {
                unknown.insert(format!("the {sort} `{name}`"));
            }
        }
    }
    unknown
}

fn exists(name: &str, sort: &str) -> bool {
    let question = ENGINE.compile_expression_owned(format!("'{name}' is {sort}"));
    question.and_then(|question| question.eval(())).is_ok_and(|answer| answer.is_true())
}
