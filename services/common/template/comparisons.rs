//! minijinja orders values of different types by type, so `"low" >= 0.95` is true, and its operators
//! cannot be replaced. So comparisons with a literal are rewritten before they are compiled.

use minijinja::{Error, ErrorKind, Value};

use super::view::is_null;

const AS_NUMBER: &str = " | number ";

/// Text counts if it spells a number, as a spreadsheet's cell does.
pub(super) fn number(value: Value) -> Result<Value, Error> {
    // The comparison itself names a missing field.
    if value.is_number() || value.is_undefined() {
        return Ok(value);
    }
    if is_null(&value) || value.as_str() == Some("") {
        return Err(Error::new(ErrorKind::UndefinedError, "a field that is compared with a number is empty"));
    }
    let text = value.as_str().unwrap_or_default().trim();
    let float = || text.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::from);
    text.parse::<i128>().ok().map(Value::from).or_else(float).ok_or_else(|| {
        let shown = crate::common::domain::limits::quote(&value.to_string());
        Error::new(
            ErrorKind::InvalidOperation,
            format!("{shown} is compared with a number, and is none; write numbers as 1234.5"),
        )
    })
}

/// `x > 5` becomes `x | number > 5`, and `x == none` becomes `x is none`, which also knows the
/// null of a text template. In a template, only the inside of tags is code.
pub(super) fn rewrite(source: &str, is_template: bool) -> String {
    let (mut out, mut rest, mut is_code) = (String::new(), source, !is_template);
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match character {
            '{' if is_template && (rest.starts_with("{{") || rest.starts_with("{%")) => is_code = true,
            '}' | '%' if is_template && rest[1..].starts_with('}') => is_code = false,
            '"' | '\'' if is_code => length = string_length(rest, character),
            '=' | '!' if is_code => {
                if let Some(after) = rest[1..].strip_prefix('=').and_then(after_none) {
                    out.push_str(if character == '=' { " is none" } else { " is not none" });
                    rest = after;
                    continue;
                }
            }
            '<' | '>' if is_code => {
                let operand = rest[1..].trim_start_matches('=').trim_start();
                if operand.trim_start_matches('-').starts_with(|next: char| next.is_ascii_digit()) {
                    out.push_str(AS_NUMBER);
                } else if let Some(after) = after_path(operand).filter(|_| ends_with_number(&out)) {
                    out.extend([&rest[..rest.len() - after.len()], AS_NUMBER]);
                    rest = after;
                    continue;
                }
            }
            _ => {}
        }
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '.'
}

fn string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let closes = |(_, character): &(usize, char)| {
        let closes = !is_escaped && *character == quote;
        is_escaped = !is_escaped && *character == '\\';
        closes
    };
    text.char_indices().skip(1).find(closes).map_or(text.len(), |(index, _)| index + 1)
}

fn after_none(text: &str) -> Option<&str> {
    let text = text.trim_start();
    text.strip_prefix("none")
        .or_else(|| text.strip_prefix("None"))
        .filter(|after| !after.starts_with(is_in_name))
}

fn ends_with_number(code: &str) -> bool {
    code.trim_end()
        .rsplit(|character| !is_in_name(character))
        .next()
        .is_some_and(|word| word.parse::<f64>().is_ok())
}

/// What follows an operand that is a path and nothing more.
fn after_path(operand: &str) -> Option<&str> {
    let mut after = operand.trim_start_matches(is_in_name);
    while after.starts_with('[') {
        after = after.split_once(']')?.1.trim_start_matches(is_in_name);
    }
    (after.len() < operand.len() && !after.trim_start().starts_with(['|', '(', '~'])).then_some(after)
}
