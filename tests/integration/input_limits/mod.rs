//! Each input just below its limit and far past it. `make test-limits` runs these under a cap on memory.

mod archive;
mod requests;
mod tables;

use crate::{files::offline, support::*};

fn require_cap() {
    assert!(std::env::var_os(MEMORY_CAP).is_some(), "run this with `make test-limits`");
}

/// A process that the cap has ended says neither.
#[track_caller]
fn assert_ends_with(output: Output, expected: Result<&str, &str>) {
    match expected {
        Ok(summary) => assert_contains(output.ok(), summary),
        Err(refusal) => assert_contains(output.failed(), refusal),
    }
}

#[tokio::test]
#[ignore = "make test-limits"]
async fn schemas() {
    require_cap();
    let fields = |count: usize, field: &dyn Fn(usize) -> Value| json!({"properties": Value::from_iter((0..count).map(|index| (format!("f{index}"), field(index))))});
    let chain = |count: usize, link: &dyn Fn(Value) -> Value| {
        let next = |index: usize| json!({"$ref": format!("#/properties/f{}", index + 1)});
        let schema = fields(count, &|index| if index + 1 < count { link(next(index)) } else { json!({}) });
        with(schema, json!({"$ref": "#/properties/f0"}))
    };
    let unique = json!({"properties": {"list": {"uniqueItems": true, "items": {"multipleOf": 1}}}});
    let proposal = with(proposal("e", 1, "text"), json!({"arguments": {"list": Vec::from_iter(0..38_000)}}));
    let fits = Ok("1 proposal");
    for (schema, expected) in [
        (fields(8000, &|_| json!({"type": "string"})), fits),
        (fields(100_000, &|_| json!({"type": "string"})), Err("262144")),
        (fields(1000, &|index| json!({"pattern": format!("^[a-z]{{1,20}}{index}$")})), fits),
        (fields(4000, &|index| json!({"pattern": format!("^\\p{{L}}{{100}}{index}$")})), Err("32 MiB")),
        (chain(40, &|next| json!({"allOf": [next, next]})), fits),
        (chain(5000, &|next| next), fits),
        (json!({"allOf": [{"$ref": "#"}]}), fits),
        ((0..100).fold(json!({}), |inner, _| json!({"not": inner})), Err("64")),
        (unique, fits),
    ] {
        let (schema, row) = (schema.to_string(), proposal.to_string());
        let files = [("schema.json", schema.as_bytes()), ("row.json", row.as_bytes())];
        let config = "[sources.s]\n[kinds.reply]\nschema = 'schema.json'";
        assert_ends_with(offline(config, &files, &["map", "--summary", "row.json"]).await, expected);
    }
}
