use super::*;
use crate::common::domain::json;

const PAYLOAD: &str = r#"{"id": 820982911946154508, "huge": 1234567890123456789012345678901234567890123, "total": 1.50,
    "at": 1767225600.123456789, "note": null, "blank": "", "paid": true, "tags": ["a", null], "mangled": "1.23E+15",
    "customer_id": "007", "text": "{{ 7 * 7 }} \"quoted\""}"#;

fn variables() -> Variables {
    Variables::default().with("payload", Json::new(json::parse(PAYLOAD.as_bytes()).unwrap()).unwrap())
}

fn text(source: &str) -> Result<String, RenderError> {
    Template::compile(source).unwrap().text(&variables())
}

fn id(source: &str) -> Result<String, RenderError> {
    Template::compile(source).unwrap().id(&variables())
}

fn holds(source: &str) -> Result<bool, RenderError> {
    Expression::try_from(source.to_owned()).unwrap().holds(&variables())
}

#[test]
fn numbers_print_as_they_were_written() {
    let source = "{{ payload.id }} {{ payload.huge }} {{ payload.total }} {{ payload.at }} {{ payload['Customer ID'] }}";
    let expected =
        "820982911946154508 1234567890123456789012345678901234567890123 1.50 1767225600.123456789 007";
    assert_eq!(text(source).unwrap(), expected);
    assert_eq!(id(source).unwrap(), expected);
    assert_eq!(id("{{ 'v' ~ payload.at }}").unwrap(), "v1767225600.123456789");
    assert_eq!(text("{{ payload.total * 2 }} {{ payload.total > 1 }}").unwrap(), "3.0 true");
}

#[test]
fn a_null_is_never_printed_as_none() {
    let source = "{{ payload.note }}|{{ 'a' ~ payload.note }}|{{ payload.note | upper }}|{{ payload.tags | join('+') }}|{{ none }}";
    assert_eq!(text(source).unwrap(), "|a||a+|");
    let source = "{{ payload.note | default('empty') }} {{ payload.note is none }} {{ payload.blank is none }} {{ payload.note | tojson }}";
    assert_eq!(text(source).unwrap(), "empty true false null");
    assert_eq!(
        text("{% if payload.note == none and payload.blank != none %}a == none{% endif %}").unwrap(),
        "a == none"
    );
    assert_eq!(holds("payload.note == none"), Ok(true));
}

#[test]
fn a_missing_field_is_named() {
    for (result, path) in [
        (text("{{ payload.nope }}"), "payload.nope"),
        (text("{{ payload.nope.deeper | upper }}"), "payload.nope"),
        (text("{{ payload.nope | trim }}"), "payload.nope"),
        (id("a-{{ payload.note }}"), "payload.note"),
        (id("a-{{ payload.blank }}"), "payload.blank"),
    ] {
        assert!(
            matches!(&result, Err(RenderError::Missing(message)) if message.contains(path)),
            "{result:?}"
        );
    }
    assert!(matches!(holds("payload.nope != 'x'"), Err(RenderError::Missing(_))));
    assert_eq!(holds("payload.nope is not defined"), Ok(true));
    assert!(id("c-{{ payload.mangled }}").unwrap_err().to_string().contains("spreadsheet"));
}

#[test]
fn work_is_bounded() {
    let endless = text("{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}");
    assert!(endless.unwrap_err().to_string().contains("limit"));
    let deep = format!("{}{}", "[".repeat(65), "]".repeat(65));
    assert!(Json::new(json::parse(deep.as_bytes()).unwrap()).unwrap_err().contains("64 levels"));
}

#[test]
fn a_structure_keeps_types_and_text_stays_text() {
    let table: toml::Table =
        toml::from_str("a = '{{ payload.total }}'\nb = ['{{ payload.note }}', 'x {{ payload.text }}', 5]")
            .unwrap();
    let template = JsonTemplate::try_from(toml::Value::Table(table)).unwrap();
    assert_eq!(template.json(&variables()).unwrap(), r#"{"a":1.50,"b":[null,"x {{ 7 * 7 }} \"quoted\"",5]}"#);
}

#[test]
fn text_is_never_greater_than_a_number_for_being_text() {
    assert_eq!(holds("payload.customer_id > 10"), Ok(false));
    assert_eq!(holds("10 <= payload['customer_id']"), Ok(false));
    assert_eq!(
        holds("0 < payload.customer_id < 7.5 and 1 < payload.tags | length and '> 1' != 'a'"),
        Ok(true)
    );
    for condition in ["payload.text >= 0.95", "0.95 <= payload.text", "payload.tags > 0", "payload.paid > -1"]
    {
        assert!(matches!(holds(condition), Err(RenderError::Other(_))), "{condition}");
    }
    assert!(matches!(holds("payload.note < 1"), Err(RenderError::Missing(_))));
    assert_eq!(text("a > 1 {% if payload.customer_id > 10 %}large{% endif %}").unwrap(), "a > 1 ");
}
