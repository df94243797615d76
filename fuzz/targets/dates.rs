//! A time that is written in a known spelling is read back, and no text has two readings.

use chrono::{Datelike, SecondsFormat, TimeZone, Timelike};
use chrono_tz::TZ_VARIANTS;
use libfuzzer_sys::arbitrary::{Result, Unstructured};

use super::pick;
use crate::domain::{DateOrder, Locale, Time, Zone};

const DATES: &[(&str, Option<DateOrder>)] = &[
    ("%Y-%m-%d", None),
    ("%Y/%m/%d", None),
    ("%-d %B %Y", None),
    ("%d-%b-%Y", None),
    ("%B %-d, %Y", None),
    ("%d.%m.%Y", Some(DateOrder::DayFirst)),
    ("%-d/%-m/%Y", Some(DateOrder::DayFirst)),
    ("%d-%m-%Y", Some(DateOrder::DayFirst)),
    ("%-m/%-d/%Y", Some(DateOrder::MonthFirst)),
    ("%m-%d-%Y", Some(DateOrder::MonthFirst)),
];
const TIMES: &[&str] = &[" %H:%M:%S", "T%H:%M:%S%.3f", ", %-I:%M:%S %p"];

pub fn check(input: &[u8]) -> Result<()> {
    if let Ok(text) = str::from_utf8(input) {
        a_text_has_one_reading(text);
    }
    a_written_time_is_read_back(&mut Unstructured::new(input))
}

fn a_text_has_one_reading(text: &str) {
    let read = |date_order| Locale { date_order, ..Locale::default() }.read_time(text);
    let ordered = [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| read(Some(order)));
    for zone in [chrono_tz::Pacific::Kiritimati, chrono_tz::America::Adak].map(Zone) {
        let local = Locale { timezone: zone, ..Locale::default() }.read_time(text);
        // The template filters and send windows go on to ask this.
        _ = local.map(|time| zone.date_at(time));
    }
    let Ok(time) = read(None) else { return };
    assert!(ordered.iter().flatten().all(|other| *other == time), "{text:?}: {time} or {ordered:?}");
    // RFC 3339 has no other years, and a leap second only at the end of a minute.
    if (0..=9999).contains(&time.year()) && time.nanosecond() < 1_000_000_000 {
        let stored = time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
        assert_eq!(Locale::default().read_time(&stored), Ok(time), "{text:?}");
    }
}

fn a_written_time_is_read_back(choices: &mut Unstructured) -> Result<()> {
    // Since 1973, every zone's offset is in whole minutes, as a written one is.
    let time = Time::from_timestamp_secs(choices.int_in_range(100_000_000..=4_000_000_000)?).unwrap();
    let (zone, (date, date_order)) = (pick(choices, &TZ_VARIANTS)?, pick(choices, DATES)?);
    let (clock, offset) = (pick(choices, TIMES)?, pick(choices, &["", "%:z", " %z"])?);
    let local = time.with_timezone(&zone);
    let expected = match offset {
        "" => zone.from_local_datetime(&local.naive_local()).earliest().unwrap().to_utc(),
        _ => time,
    };
    let locale = Locale { timezone: Zone(zone), date_order, decimal_mark: None };
    for format in [format!("{date}{clock}{offset}"), format!("%Y%m%dT%H%M%S{offset}")] {
        let text = local.format(&format).to_string();
        assert_eq!(locale.read_time(&text), Ok(expected), "{text} in {zone}");
        let unordered = Locale { date_order: None, ..locale }.read_time(&text);
        assert!(unordered == Ok(expected) || unordered.is_err_and(|error| error.contains("ambiguous")));
    }
    Ok(())
}
