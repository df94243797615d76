//! Text that spells a number, as a spreadsheet's cell does, and how it compares with one.

use std::cmp::Ordering;

use minijinja::{Error, ErrorKind, Value, value::ValueKind};

use super::view::is_null;
use crate::domain::limits;

const DECIMAL_MARKS: [char; 2] = ['.', ','];

/// The `number` filter. If a decimal mark is given, the text may also group its thousands.
pub(super) fn number(value: Value, decimal_mark: Option<char>) -> Result<Value, Error> {
    // A missing field is passed on, because the comparison's own error names it.
    if value.is_number() || value.is_undefined() {
        return Ok(value);
    }
    if is_null(&value) || value.as_str() == Some("") {
        return Err(Error::new(ErrorKind::UndefinedError, "a field that is compared with a number is empty"));
    }
    let text = value.as_str().unwrap_or_default();
    let refuse = |fault: &str| {
        Error::new(ErrorKind::InvalidOperation, format!("{} {fault}", limits::quote(&value.to_string())))
    };
    let remedy = "name its decimal mark with `| number(',')` or `| number('.')`";
    match decimal_mark {
        // An id's template sees a JSON decimal as safe text, which has only one reading.
        _ if value.is_safe() && plain(text).is_some() => Ok(plain(text).unwrap_or_default()),
        Some(mark) if DECIMAL_MARKS.contains(&mark) => grouped(text, mark)
            .ok_or_else(|| refuse(&format!("is no number with '{mark}' as its decimal mark"))),
        Some(_) => Err(Error::new(ErrorKind::InvalidOperation, "the decimal mark must be '.' or ','")),
        None => match (plain(text), grouped(text, ',')) {
            (Some(number), Some(other)) if number != other => {
                Err(refuse(&format!("is ambiguous: it could be {number} or {other}; {remedy}")))
            }
            (Some(number), _) => Ok(number),
            (None, _) => Err(refuse(&format!(
                "is compared with a number, and is none; write numbers as 1234.5, or {remedy}"
            ))),
        },
    }
}

fn plain(text: &str) -> Option<Value> {
    let text = text.trim();
    let float = || text.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::from);
    text.parse::<i128>().ok().map(Value::from).or_else(float)
}

fn grouped(text: &str, decimal_mark: char) -> Option<Value> {
    let is_separator = |character: char| ".,'’".contains(character) || character.is_whitespace();
    let (whole, fraction) = text.trim().split_once(decimal_mark).unzip();
    let groups: Vec<&str> = whole.unwrap_or(text.trim()).split(is_separator).collect();
    let first = groups[0].trim_start_matches(['-', '+']);
    let is_in_thousands = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups[1..]
            .iter()
            .all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    let digits = (groups.len() == 1 || is_in_thousands).then(|| groups.concat())?;
    plain(&fraction.map_or_else(|| digits.clone(), |fraction| format!("{digits}.{fraction}")))
}

/// Whether one value is a text that spells the other, as "5" spells 5.
fn spell_alike(one: &Value, other: &Value) -> Result<bool, Error> {
    let (text, figure) = if one.is_number() { (other, one) } else { (one, other) };
    // The bound keeps a long text from being read again for each element of a list.
    let Some(spelling) = text.as_str().filter(|spelling| figure.is_number() && spelling.len() <= 64) else {
        return Ok(false);
    };
    let could_be = DECIMAL_MARKS.iter().any(|mark| grouped(spelling, *mark).as_ref() == Some(figure));
    Ok(could_be && number(text.clone(), None)? == *figure)
}

/// This filter is put before `==`. It returns the other operand if the two differ only in type, so that they
/// compare equal.
pub(super) fn like(value: Value, other: Value) -> Result<Value, Error> {
    Ok(if spell_alike(&value, &other)? { other } else { value })
}

/// This filter is put before `in`, and does for a list what `like` does for one value.
pub(super) fn like_one_of(value: Value, list: Value) -> Result<Value, Error> {
    if matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable) {
        for element in list.try_iter()? {
            if element == value || spell_alike(&value, &element)? {
                return Ok(element);
            }
        }
    }
    Ok(value)
}

/// Orders two values for the tests that `select` and `selectattr` name.
pub(super) fn order(one: Value, other: Value) -> Result<Ordering, Error> {
    let has_number = one.is_number() || other.is_number();
    let read = |value: Value| match value.as_str() {
        Some(text) if has_number && !text.is_empty() => number(value, None),
        _ => Ok(value),
    };
    Ok(read(one)?.cmp(&read(other)?))
}
