use std::cmp::Ordering::{self, *};

use super::{VersionMode::*, *};

fn against(version: (&str, VersionMode), mark: (&str, VersionMode)) -> Result<Ordering, String> {
    let mark = Version::parse(mark.0, mark.1, 0, Locale::default()).unwrap();
    Version::parse(version.0, version.1, 0, Locale::default())?.against(Some(&mark), World::new().now)
}

#[test]
fn versions_compare_exactly() {
    for (version, mark, expected) in [
        (("9007199254740993", Exact), ("9007199254740992", Exact), Greater),
        (("1.10", Exact), ("1.1", Exact), Equal),
        (("1e3", Exact), ("999", Exact), Greater),
        (("-2", Exact), ("-1", Exact), Less),
        (("2026-01-01T01:00:00+01:00", Exact), ("1767225600", Exact), Equal),
        (("2026-01-01T00:00:00.000000001Z", Exact), ("2026-01-01T00:00:00Z", Exact), Greater),
        (("1767225600500", Millis), ("2026-01-01T00:00:00.5Z", Exact), Equal),
        (("10", Text), ("9", Text), Less),
    ] {
        assert_eq!(against(version, mark), Ok(expected), "{version:?} against {mark:?}");
    }
}

#[test]
fn unusable_versions_say_why() {
    for (version, mark, expected) in [
        (("abc", Text), ("1", Exact), "cannot be compared"),
        (("1767225600000", Exact), ("2026-01-01T00:00:00Z", Exact), "millis"),
        (("2026-03-02T12:00:01Z", Exact), ("1", Exact), "in the future"),
        (("1e999999999", Exact), ("1", Exact), "neither a number"),
        (("2026_03", Exact), ("1", Exact), "neither a number"),
    ] {
        let error = against(version, mark).unwrap_err();
        assert!(error.contains(expected), "{version:?}: {error}");
    }
}

#[test]
fn a_key_hashes_its_parts_behind_their_lengths() {
    let input = b"\0\0\0\0\0\0\0\x03crm\0\0\0\0\0\0\0\x02eu\0\0\0\0\0\0\0\x0242\0\0\0\0\0\0\0\x05reply";
    assert_eq!(name().digest(), Digest::of_concatenation(&[input]));
}

#[test]
fn context_is_canonical_and_keeps_digits() {
    let text = r#"{ "b": [12345678901234567890123, 1.50, 1E5], "a": "\u00e9" }"#;
    let context: JsonObject = serde_json::from_str(text).unwrap();
    assert_eq!(context.as_str(), r#"{"a":"é","b":[12345678901234567890123,1.50,1E5]}"#);
}

#[test]
fn a_year_at_the_end_of_the_calendar_is_no_date() {
    assert!(Locale::default().read_time("+262142-12-31 23:59Z").unwrap_err().contains("is no date"));
    assert!(Locale::default().read_time("9999-12-31 23:59 -0500").is_ok());
}

#[test]
fn the_largest_accepted_draft_serializes_within_the_limit() {
    let mut world = World::new();
    let body = "\u{1}".repeat((limits::DRAFT_BYTES - limits::DRAFT_OVERHEAD_BYTES - 6) / 6);
    assert!(proposal(1, &body).content.check("42", "eu").is_ok());
    assert!(proposal(1, &format!("{body}\u{1}")).content.check("42", "eu").is_err());
    world.propose(1, &body);
    world.command(plain(Verb::Reject)).unwrap();
    let rejected = Draft { reason: Some("r".repeat(limits::REASON_BYTES)), ..world.draft().clone() };
    assert!(json::to_string(&rejected).len() <= limits::DRAFT_BYTES);
}

#[test]
fn unambiguous_dates_are_read_as_utc() {
    for (text, expected) in [
        ("2026-03-01", "2026-03-01T00:00:00Z"),
        ("2026-03-01 11:00", "2026-03-01T11:00:00Z"),
        ("2026/3/1 9:05:07.25", "2026-03-01T09:05:07.25Z"),
        ("2026-03-01T11:00:00", "2026-03-01T11:00:00Z"),
        ("2026-03-01 11:00:00 +0100", "2026-03-01T10:00:00Z"),
        ("2026-03-01 11:00:00+01", "2026-03-01T10:00:00Z"),
        ("20260301T110000Z", "2026-03-01T11:00:00Z"),
        ("20260301T1100", "2026-03-01T11:00:00Z"),
        ("20260301T110000,5+0100", "2026-03-01T10:00:00.5Z"),
        ("20260301T11:00:00", "2026-03-01T11:00:00Z"),
        ("2026-03-01T110000Z", "2026-03-01T11:00:00Z"),
        ("2026-03-01T11:00:00+01:00[Europe/Berlin]", "2026-03-01T10:00:00Z"),
        ("1 Mar 2026", "2026-03-01T00:00:00Z"),
        ("February 3, 2026 2:30 PM", "2026-02-03T14:30:00Z"),
        ("25.02.2026", "2026-02-25T00:00:00Z"),
        ("2/25/2026 14:00", "2026-02-25T14:00:00Z"),
    ] {
        assert_eq!(against((text, Exact), (expected, Exact)), Ok(Equal), "{text}");
    }
    for text in ["03/04/2026", "3.4.2026 14:00", "25/02/26"] {
        assert!(
            Version::parse(text, Exact, 0, Locale::default()).unwrap_err().contains("ambiguous"),
            "{text}"
        );
    }
    for text in ["2026-03-01 11:00 EST", "2026031T110000Z", "20260301T11000Z", "20261301T110000Z"] {
        assert!(Version::parse(text, Exact, 0, Locale::default()).is_err(), "{text}");
    }
}

#[test]
fn content_without_arguments_keeps_the_hash_that_is_stored() {
    let mut content = proposal(1, "a").content;
    let stored = "0e703d2afc64dc44873dbd7d6ee81744f9eb771449bde7b8a1481a646bcae287";
    assert_eq!(content.fingerprint().all.to_string(), stored);
    content.arguments = Some(JsonObject::default());
    assert_ne!(content.fingerprint().all.to_string(), stored);
}

#[test]
fn each_mail_field_counts_in_the_hash_and_content_without_them_keeps_its_own() {
    let plain = Content { to: Some("a".into()), body: Some("b".into()), ..Content::default() };
    assert_eq!(plain.fingerprint().words, Digest::of_fields(&[b"a", b"", b"b"]));
    let text = Some("c@example.org".to_owned());
    let file = |name, byte, size| Content {
        attachments: vec![Attachment::new(name, Digest([byte; 32]), size).unwrap()],
        ..plain.clone()
    };
    let contents = [
        plain.clone(),
        Content { cc: text.clone(), ..plain.clone() },
        Content { bcc: text.clone(), ..plain.clone() },
        Content { reply_to: text.clone(), ..plain.clone() },
        Content { in_reply_to: text, ..plain.clone() },
        Content { send_at: read_send_at("2031-03-01", Locale::default()).ok(), ..plain.clone() },
        file("a.pdf", 1, 0),
        file("b.pdf", 1, 0),
        file("a.pdf", 2, 0),
    ];
    let hashes = std::collections::HashSet::<Digest>::from_iter(
        contents.iter().map(|content| content.fingerprint().words),
    );
    assert_eq!(hashes.len(), contents.len());
    assert_eq!(file("a.pdf", 1, 0).fingerprint(), file("a.pdf", 1, 9).fingerprint());
}

#[test]
fn a_date_that_lost_its_format_is_named_as_the_cause_of_a_stale_version() {
    let version = |text| Version::parse(text, Exact, 0, Locale::default()).unwrap();
    let reason = version("46082.5").why_below(&version("2026-02-01"), World::new().now);
    assert!(reason.ends_with("format its column as a date"), "{reason}");
}
