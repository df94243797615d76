//! Dates as people and spreadsheets write them. Without an offset, a time is UTC.

use chrono::{DateTime, NaiveDate, NaiveTime};

use super::{Time, limits};

const UNAMBIGUOUS: &[&str] =
    &["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"];
const TIMES: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// `None` if the text is no date, and an error if it could be two.
pub(super) fn read(text: &str) -> Option<Result<Time, String>> {
    // RFC 9557 adds the zone's name behind an offset, which already fixes the time.
    let named = text.strip_suffix(']').and_then(|text| text.split_once('['));
    let stamp = named.map_or(text, |(stamp, _)| stamp);
    if let Ok(time) = DateTime::parse_from_rfc3339(stamp).or_else(|_| DateTime::parse_from_rfc2822(text)) {
        return Some(Ok(time.to_utc()));
    }
    if let Some(time) = punctuated(text).and_then(|text| read_as(&text, UNAMBIGUOUS[0])) {
        return Some(Ok(time));
    }
    // A year of two digits parses too, as one in the first century.
    let has_century = |time: &Time| chrono::Datelike::year(time) >= 1000;
    let readings: Vec<Time> = [UNAMBIGUOUS, DAY_FIRST, MONTH_FIRST]
        .iter()
        .flat_map(|formats| formats.iter().filter_map(|format| read_as(text, format)))
        .collect();
    let mut full = readings.iter().copied().filter(has_century);
    let doubt = match full.next() {
        Some(time) if full.all(|other| other == time) => return Some(Ok(time)),
        Some(_) => "its day and month could be either way round",
        None if readings.is_empty() => return None,
        None => "its year has no century",
    };
    Some(Err(format!(
        "the date {} is ambiguous: {doubt}; write dates as 2026-03-01 or 2026-03-01 14:00",
        limits::quote(text)
    )))
}

/// ISO 8601's basic form, such as `20260301T140000Z`, in its extended one. A format string would
/// also take fields with too few digits.
fn punctuated(text: &str) -> Option<String> {
    let (date, time) = text.split_once('T')?;
    let date = match (date.len(), leading_digits(date)) {
        (8, 8) => format!("{}-{}-{}", &date[..4], &date[4..6], &date[6..]),
        (10, 4) => date.to_owned(),
        _ => return None,
    };
    let time = match leading_digits(time) {
        2 => time.to_owned(),
        4 => format!("{}:{}", &time[..2], &time[2..]),
        6 => format!("{}:{}:{}", &time[..2], &time[2..4], &time[4..]),
        _ => return None,
    };
    Some(format!("{date}T{}", time.replace(',', ".")))
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn read_as(text: &str, date_format: &str) -> Option<Time> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, date_format).ok()?;
    let rest = rest.trim_start_matches(['T', ',', ' ']);
    if rest.is_empty() {
        return Some(date.and_time(NaiveTime::MIN).and_utc());
    }
    TIMES.iter().find_map(|format| {
        let (time, zone) = NaiveTime::parse_and_remainder(rest, format).ok()?;
        let offset = match zone.trim() {
            "" | "Z" | "UTC" | "GMT" => chrono::TimeDelta::zero(),
            zone => {
                let at_epoch =
                    DateTime::parse_from_str(&format!("1970-01-01 00:00 {zone}"), "%Y-%m-%d %H:%M %#z")
                        .ok()?;
                chrono::TimeDelta::seconds(at_epoch.offset().local_minus_utc().into())
            }
        };
        date.and_time(time).and_utc().checked_sub_signed(offset)
    })
}
