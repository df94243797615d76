//! Versions are in one total order, which agrees with that of their numbers and times.

use std::cmp::Ordering;

use libfuzzer_sys::arbitrary::Result;

use crate::domain::{Locale, Scale, Time, Version, VersionMode};

/// The input is a version on each line.
pub fn check(input: &[u8]) -> Result<()> {
    let Ok(text) = str::from_utf8(input) else { return Ok(()) };
    for mode in [VersionMode::Exact, VersionMode::Millis, VersionMode::Text] {
        let parse = |text| Version::parse(text, mode, 0, Locale::default()).ok();
        let versions: Vec<Version> = text.lines().take(3).filter_map(parse).collect();
        for one in &versions {
            assert!(one.value.len() < 512, "{:?} is spelt out in {} bytes", one.text, one.value.len());
            assert!(compare(one, one).is_none_or(Ordering::is_eq));
            for other in &versions {
                let Some(order) = compare(one, other) else { continue };
                assert!(compare(other, one).is_none_or(|back| back == order.reverse()));
                assert!(reference(one, other).is_none_or(|known| known == order), "{one:?}, {other:?}");
                for third in versions.iter().filter(|third| compare(other, third) == Some(order)) {
                    assert!(compare(one, third).is_none_or(|across| across == order));
                }
            }
        }
    }
    Ok(())
}

/// The only refusal that versions of one mode can meet is that of a time in the future.
fn compare(one: &Version, other: &Version) -> Option<Ordering> {
    let now = Time::MAX_UTC - chrono::TimeDelta::days(2);
    let order = one.against(Some(other), now);
    order.inspect_err(|error| assert!(error.contains("in the future"), "{error}")).ok()
}

/// The order by other means, where those can tell.
fn reference(one: &Version, other: &Version) -> Option<Ordering> {
    if one.scale == Scale::Text {
        return Some(one.text.cmp(&other.text));
    }
    fn both<T>(texts: [&str; 2], read: impl Fn(&str) -> Option<T>) -> Option<(T, T)> {
        read(texts[0]).zip(read(texts[1]))
    }
    let texts = [one.text.as_str(), other.text.as_str()];
    let integers = both(texts, |text| text.parse::<i128>().ok()).map(|(one, other)| one.cmp(&other));
    // Rounding can make two numbers equal, but cannot swap them.
    let floats = both(texts, |text| text.parse::<f64>().ok())
        .and_then(|(one, other)| one.partial_cmp(&other).filter(|order| order.is_ne()));
    let nanos = |text: &str| chrono::DateTime::parse_from_rfc3339(text).ok()?.timestamp_nanos_opt();
    integers.or(floats).or(both(texts, nanos).map(|(one, other)| one.cmp(&other)))
}
