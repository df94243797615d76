use super::*;
use crate::domain::json;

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

#[test]
fn text_equals_the_number_that_it_spells() {
    for condition in [
        "payload.customer_id == 7 and 7 == payload.customer_id and not payload.customer_id != 7",
        "payload.customer_id in [1, 7] and payload.customer_id in (7, 8) and payload.customer_id not in [1]",
        "payload.total == '1.5' and payload.id in ['820982911946154508'] and payload.id != '820982911946154509'",
        "payload.customer_id == 3 + 4 and not '7' in [8] and 7 is in ['7'] and 7 is not in ['8']",
        "payload.customer_id != '7' and payload.text != 7 and payload.note != 0 and '1.234' != 5",
        "'7' in payload.text and 'id' in payload and payload.tags[0] == 'A' | lower",
        "['9', '10', '200'] | select('gt', 9) | reject('eq', 200) | list == ['10']",
    ] {
        assert_eq!(holds(condition), Ok(true), "{condition}");
    }
    for condition in ["1 == payload.nope", "payload.nope in [1]", "1 in payload.nope"] {
        let result = holds(condition);
        assert!(
            matches!(&result, Err(RenderError::Missing(message)) if message.contains("payload.nope")),
            "{result:?}"
        );
    }
    let source = "{% for n in ['1', '2'] if n in [2] -%} {{ n == 2 -}} {% endfor %} a == b in c {% raw %}{{ a == 1 }}{% endraw %}";
    assert_eq!(text(source).unwrap(), "true a == b in c {{ a == 1 }}");
}

#[test]
fn a_comparison_takes_its_whole_operands() {
    for condition in [
        "3 + 4 == payload.customer_id and 14 - 7 == payload.customer_id and 7 * 1 in [payload.customer_id]",
        "'0' ~ 7 == 7 and not 7 + 0 != payload.customer_id and not 'a' ~ payload.blank == none",
        "not 8 < [payload.customer_id] | first and not 8 < (payload.customer_id) and 7 < payload.customer_id + 1",
        "not 8 < [payload.customer_id][[0][0]] and 7 is divisibleby 7 == true",
        "(payload.note == none if true else false)",
    ] {
        assert_eq!(holds(condition), Ok(true), "{condition}");
    }
    assert_eq!(text("{{ none == payload.note }} {{ payload.note in [none] }}").unwrap(), "true true");
}

#[test]
fn code_is_told_from_comments_raw_blocks_and_prose() {
    for (source, expected) in [
        ("{# {{ #}a == b in c", "a == b in c"),
        ("{# {% it's #}{{ payload.customer_id == 7 }}", "true"),
        ("{% raw %}endraw {{ a > 1 }}{% endraw %}", "endraw {{ a > 1 }}"),
        ("{{ {'a': {'b': 1}}.a.b and payload.customer_id == 7 }}", "true"),
    ] {
        assert_eq!(text(source).unwrap(), expected, "{source}");
    }
}

#[test]
fn a_number_with_two_readings_needs_its_decimal_mark() {
    for condition in
        ["'1.234' > 100", "'-12.500' | number", "'1.234' == 1234", "'1,5' == 1.5", "'1.234,5' > 1"]
    {
        assert!(holds(condition).unwrap_err().to_string().contains("number(',')"), "{condition}");
    }
    for condition in [
        "'0.975' < 1 and '1234.567' > 1234 and '1.23' < 2 and '1.2345' < 2",
        "'1.234' | number(',') == 1234 and '1.234' | number('.') == 1.234",
        "'-1.234,5' | number(',') == -1234.5 and '1,234.5' | number('.') == 1234.5 and '1 234' | number(',') == 1234",
    ] {
        assert_eq!(holds(condition), Ok(true), "{condition}");
    }
    assert!(holds("'1.5' | number(',')").is_err());
    let variables = Variables::default().with("total", Json::of(&12.345));
    assert_eq!(Template::compile("{{ total < 100 }}").unwrap().id(&variables).unwrap(), "true");
}

#[test]
fn a_decimal_that_is_computed_with_is_a_float() {
    assert_eq!(text("{{ '' ~ payload.total }} {{ 0.1 + 0.2 == 0.3 }}").unwrap(), "1.5 false");
}
