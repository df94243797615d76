//! Text that spells a number, as a spreadsheet's cell does, and how it compares with one.

use std::cmp::Ordering;

use minijinja::{Error, ErrorKind, State, Value, value::ValueKind};

use super::{engine::render_state_of, view::is_null};
use crate::domain::{DecimalMark, amounts, limits};

/// The `number` filter. If a decimal mark is given, here or on the source, the text may also group its
/// thousands.
pub(super) fn number(state: &State, value: Value, decimal_mark: Option<&str>) -> Result<Value, Error> {
    // A missing field is passed on, because the comparison's own error names it.
    if value.is_number() || value.is_undefined() {
        return Ok(value);
    }
    if is_null(&value) || value.as_str() == Some("") {
        return Err(Error::new(ErrorKind::UndefinedError, "a field that is compared with a number is empty"));
    }
    let unknown = |_| Error::new(ErrorKind::InvalidOperation, "the decimal mark must be '.' or ','");
    let given = decimal_mark.map(str::parse).transpose().map_err(unknown)?;
    let digits = digits(&value, given.or(source_mark(state)?))?;
    Ok(plain(&digits).unwrap_or_default())
}

/// Reads text for Jinja's `int` and `float`, which would take `1.250` for 1.25 whatever the source's mark.
/// Other text stays as it is, so that they give their `default` or their error.
pub(super) fn before_conversion(state: &State, value: Value) -> Result<Value, Error> {
    let Some(text) = value.as_str().filter(|_| !is_null(&value)) else { return Ok(value) };
    match source_mark(state)? {
        Some(_) if plain(text.trim()).is_some() => number(state, value, None),
        Some(_) => Ok(number(state, value.clone(), None).unwrap_or(value)),
        None => Ok(value),
    }
}

fn source_mark(state: &State) -> Result<Option<DecimalMark>, Error> {
    Ok(render_state_of(state)?.locale().decimal_mark)
}

/// Respells the text of a number as `1234.5`, with all its digits.
pub(super) fn digits(value: &Value, decimal_mark: Option<DecimalMark>) -> Result<String, Error> {
    let text = amounts::bare(value.as_str().unwrap_or_default());
    let refuse = |fault: &str| {
        Error::new(ErrorKind::InvalidOperation, format!("{} {fault}", limits::quote(&value.to_string())))
    };
    let remedy =
        "name its decimal mark with `decimal_mark` on the source, or with `| number(',')` or `| number('.')`";
    match decimal_mark {
        // A JSON decimal that a template sees as text is marked as safe, and has only one reading.
        _ if value.is_safe() && plain(&text).is_some() => Ok(text),
        Some(mark) => amounts::ungrouped(&text, mark)
            .ok_or_else(|| refuse(&format!("is no number with '{mark}' as its decimal mark"))),
        None => match (plain(&text), grouped(&text, DecimalMark::Comma)) {
            (Some(number), Some(other)) if number != other => {
                Err(refuse(&format!("is ambiguous: it could be {number} or {other}; {remedy}")))
            }
            (Some(_), _) => Ok(text),
            (None, _) => Err(refuse(&format!(
                "is used as a number, and is none; write numbers as 1234.5, or {remedy}"
            ))),
        },
    }
}

fn plain(text: &str) -> Option<Value> {
    let float = || text.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::from);
    text.parse::<i128>().ok().map(Value::from).or_else(float)
}

fn grouped(text: &str, decimal_mark: DecimalMark) -> Option<Value> {
    plain(&amounts::ungrouped(text, decimal_mark)?)
}

/// Whether one value is a text that spells the other, as "5" spells 5, or a text template's null spells `none`.
fn spell_alike(state: &State, one: &Value, other: &Value) -> Result<bool, Error> {
    if is_null(one) && is_null(other) {
        return Ok(true);
    }
    let (text, figure) = if one.is_number() { (other, one) } else { (one, other) };
    // The bound keeps a long text from being read again for each element of a list.
    let Some(spelling) = text.as_str().filter(|spelling| figure.is_number() && spelling.len() <= 64) else {
        return Ok(false);
    };
    let spelling = amounts::bare(spelling);
    let could_be = DecimalMark::ALL.iter().any(|mark| grouped(&spelling, *mark).as_ref() == Some(figure));
    Ok(could_be && number(state, text.clone(), None)? == *figure)
}

/// This filter is put before `==`. It returns the other operand if the two differ only in type, so that they
/// compare equal.
pub(super) fn like(state: &State, value: Value, other: Value) -> Result<Value, Error> {
    Ok(if spell_alike(state, &value, &other)? { other } else { value })
}

/// This filter is put before `in`, and does for a list what `like` does for one value.
pub(super) fn like_one_of(state: &State, value: Value, list: Value) -> Result<Value, Error> {
    if matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable) {
        for element in list.try_iter()? {
            if element == value || spell_alike(state, &value, &element)? {
                return Ok(element);
            }
        }
    }
    Ok(value)
}

/// Orders two values for the tests that `select` and `selectattr` name.
pub(super) fn order(state: &State, one: Value, other: Value) -> Result<Ordering, Error> {
    let has_number = one.is_number() || other.is_number();
    let read = |value: Value| match value.as_str() {
        Some(text) if has_number && !text.is_empty() => number(state, value, None),
        _ => Ok(value),
    };
    Ok(read(one)?.cmp(&read(other)?))
}
