//! Dates as people and spreadsheets write them. Without an offset, a time is in its source's zone.

use chrono::{DateTime, NaiveDate, NaiveTime};

use super::{DateOrder, Locale, Time, Zone, limits};

const UNAMBIGUOUS: &[&str] =
    &["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y"];
const TIMES: &[&str] = &["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// `None` if the text is no date, and an error if it could be two.
pub(super) fn read(text: &str, locale: Locale) -> Option<Result<Time, String>> {
    // Near the ends of the calendar, adding a zone's offset would panic. 9999-12-31 may be 10000 in UTC.
    let is_in_range = |time: &Time| (-1..=10_000).contains(&chrono::Datelike::year(time));
    read_any_year(text, locale).filter(|reading| reading.as_ref().ok().is_none_or(is_in_range))
}

fn read_any_year(text: &str, locale: Locale) -> Option<Result<Time, String>> {
    // RFC 9557 adds the zone's name behind an offset, which already fixes the time.
    let named = text.strip_suffix(']').and_then(|text| text.split_once('['));
    let stamp = named.map_or(text, |(stamp, _)| stamp);
    if let Ok(time) = DateTime::parse_from_rfc3339(stamp).or_else(|_| DateTime::parse_from_rfc2822(text)) {
        return Some(Ok(time.to_utc()));
    }
    if let Some(time) = punctuated(text).and_then(|text| read_as(&text, UNAMBIGUOUS[0], locale.timezone)) {
        return Some(Ok(time));
    }
    let read_all = |formats: &[&str]| -> Vec<Time> {
        formats.iter().filter_map(|format| read_as(text, format, locale.timezone)).collect()
    };
    // A year of two digits parses too, as one in the first century.
    let has_century = |time: &Time| chrono::Datelike::year(time) >= 1000;
    let readings = read_all(&[UNAMBIGUOUS, DAY_FIRST, MONTH_FIRST].concat());
    if readings.is_empty() {
        return None;
    }
    let date = limits::quote(text);
    if let Some(order) = locale.date_order {
        let ordered = if order == DateOrder::DayFirst { DAY_FIRST } else { MONTH_FIRST };
        // The order says which number is the year, so two digits are enough for it.
        let year_last = ordered.iter().chain(UNAMBIGUOUS).filter(|format| format.ends_with("%Y"));
        let short: Vec<String> = year_last.map(|format| format.replace("%Y", "%y")).collect();
        let formats = [UNAMBIGUOUS, ordered, &Vec::from_iter(short.iter().map(String::as_str))].concat();
        let misfit = || format!("the date {date} does not fit the source's date_order = \"{order}\"");
        return Some(read_all(&formats).into_iter().find(has_century).ok_or_else(misfit));
    }
    let mut full = readings.into_iter().filter(has_century);
    let doubt = match full.next() {
        Some(time) if full.all(|other| other == time) => return Some(Ok(time)),
        Some(_) => "its day and month could be either way round",
        None => "its year has no century",
    };
    Some(Err(format!(
        "the date {date} is ambiguous: {doubt}; write dates as 2026-03-01 or 2026-03-01 14:00, \
         or set date_order = \"dmy\" or \"mdy\" on the source"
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

fn read_as(text: &str, date_format: &str, local_zone: Zone) -> Option<Time> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, date_format).ok()?;
    let rest = rest.trim_start_matches(['T', ',', ' ']);
    if rest.is_empty() {
        return local_zone.instant(date.and_time(NaiveTime::MIN));
    }
    TIMES.iter().find_map(|format| {
        let (time, zone) = NaiveTime::parse_and_remainder(rest, format).ok()?;
        let offset = match zone.trim() {
            "" => return local_zone.instant(date.and_time(time)),
            "Z" | "UTC" | "GMT" => chrono::TimeDelta::zero(),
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
