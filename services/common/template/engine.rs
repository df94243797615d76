//! The one minijinja set-up that all templates share.

use std::sync::{Arc, LazyLock};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value, value::ValueKind,
};

use super::view::{Lens, is_null};

/// About as many steps, or 12 MB of text, for one rendering.
const FUEL: u64 = 200_000;

pub(super) static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_fuel(Some(FUEL));
    // Only then does an error name the missing field.
    engine.set_debug(true);
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.set_formatter(print);
    engine.add_test("none", |value: &Value| is_null(value));
    engine.add_filter("default", or_default);
    engine.add_filter("d", or_default);
    engine.add_filter("tojson", |state: &State, value: &Value| lens_of(state)?.to_json(value));
    engine
});

fn lens_of(state: &State) -> Result<Arc<Lens>, Error> {
    state
        .lookup(Lens::VARIABLE)
        .and_then(|lens| lens.downcast_object())
        .ok_or_else(|| ErrorKind::InvalidOperation.into())
}

fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let written = match value.kind() {
        ValueKind::Undefined | ValueKind::None => Ok(()),
        ValueKind::String => out.write_str(value.as_str().unwrap_or_default()),
        _ => out.write_str(&lens_of(state)?.to_json(value)?),
    };
    Ok(written?)
}

/// Unlike Jinja's, it also stands in for a null.
fn or_default(value: &Value, fallback: Option<Value>, also_if_false: Option<bool>) -> Value {
    let is_absent =
        value.is_undefined() || is_null(value) || (also_if_false == Some(true) && !value.is_true());
    if is_absent { fallback.unwrap_or_else(|| "".into()) } else { value.clone() }
}

/// In a template a null is a kind of empty text, so `== none` would be false without a word.
pub(super) fn refuse_comparison_with_none(source: &str) -> Result<(), String> {
    let tags = source.split('{').skip(1).filter_map(|rest| rest.split_once('}')).map(|(tag, _)| tag);
    let compares = |tag: &str| {
        let tag = tag.to_lowercase().replace(' ', "");
        tag.contains("==none") || tag.contains("!=none")
    };
    if tags.into_iter().any(compares) {
        return Err("in a template, test for null with `is none` or `is not none`".into());
    }
    Ok(())
}
