//! Generates `proto-schemas/` from the wire types.

mod asyncapi;
mod openapi;
mod routes;

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

pub use openapi::openapi;

use super::{CommandMessage, CommandResult, NativeProposal, ProblemDocument, Receipt};
use crate::domain::{CloudEvent, Draft, EventData, Verb};

/// Each file's path under `proto-schemas/`, and its text.
pub fn files() -> Vec<(String, String)> {
    let mut files = vec![
        ("openapi".to_owned(), openapi()),
        ("asyncapi".to_owned(), asyncapi::asyncapi()),
        standalone::<NativeProposal>("proposal", false),
        standalone::<Draft>("draft", true),
        standalone::<Receipt>("receipt", true),
        standalone::<CloudEvent<EventData>>("event", true),
        standalone::<CloudEvent<Draft>>("send", true),
        standalone::<CommandResult>("command-result", true),
        standalone::<ProblemDocument>("problem", true),
    ];
    for verb in Verb::public() {
        let (name, schema) = standalone::<CommandMessage>(&format!("command-{verb}"), false);
        files.push((name, narrow_command(schema, verb, true)));
    }
    files.into_iter().map(|(name, document)| (format!("{name}.json"), format!("{document:#}\n"))).collect()
}

fn standalone<T: JsonSchema>(name: &str, is_output: bool) -> (String, Value) {
    let settings = SchemaSettings::draft2020_12();
    let settings = if is_output { settings.for_serialize() } else { settings };
    (format!("json-schema/{name}"), settings.into_generator().into_root_schema_for::<T>().to_value())
}

/// Leaves the fields that one verb takes.
fn narrow_command(mut schema: Value, verb: Verb, is_on_nats: bool) -> Value {
    let fields = verb.spec();
    let envelope: &[&str] = if is_on_nats { &["id", "draft", "by"] } else { &[] };
    let required = [envelope, fields.required].concat();
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|name, _| required.contains(&name.as_str()) || fields.takes(name));
    }
    if !required.contains(&"revision") {
        schema["properties"]["revision"]["type"] = json!(["integer", "null"]);
    }
    match verb {
        Verb::Write => schema["properties"]["body"]["type"] = json!("string"),
        Verb::Edit => {
            schema["anyOf"] = json!([
                {"required": ["to"]},
                {"required": ["subject"]},
                {"required": ["body"], "properties": {"body": {"type": "string"}}},
                {"required": ["context"], "properties": {"context": {"type": "object"}}},
            ])
        }
        _ => {}
    }
    schema["title"] = json!(verb);
    schema["required"] = json!(required);
    schema
}

/// Collects the named schemas of one document. What we read and what we write are described apart,
/// since a field that may be left out of one is always present in the other.
struct Components {
    input: SchemaGenerator,
    output: SchemaGenerator,
}

impl Components {
    fn new(settings: SchemaSettings) -> Self {
        let settings = settings.with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { input: settings.clone().into_generator(), output: settings.for_serialize().into_generator() }
    }

    fn input<T: JsonSchema>(&mut self) -> Value {
        self.input.subschema_for::<T>().to_value()
    }

    fn output<T: JsonSchema>(&mut self) -> Value {
        self.output.subschema_for::<T>().to_value()
    }

    /// The schema itself, not a reference to it.
    fn inline<T: JsonSchema>(&mut self) -> Value {
        T::json_schema(&mut self.input).to_value()
    }

    fn proposals(&mut self) -> Value {
        json!({"anyOf": [self.input::<NativeProposal>(), self.input::<Vec<NativeProposal>>()]})
    }

    fn command(&mut self, verb: Verb, is_on_nats: bool) -> Value {
        narrow_command(self.inline::<CommandMessage>(), verb, is_on_nats)
    }

    fn finish(mut self) -> Value {
        let mut schemas = self.input.take_definitions(true);
        schemas.extend(self.output.take_definitions(true));
        Value::Object(schemas)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_schemas_are_up_to_date() {
        for (path, generated) in super::files() {
            let committed =
                std::fs::read_to_string(format!("{}/proto-schemas/{path}", env!("CARGO_MANIFEST_DIR")));
            assert!(
                committed.is_ok_and(|text| text == generated),
                "{path} is out of date; run `make schemas`"
            );
        }
    }

    /// Validators do not know the format `uint32`.
    #[test]
    fn token_counts_state_their_maximum() {
        let counts = &super::openapi()["components"]["schemas"]["Usage"]["properties"];
        assert_eq!(counts["input_tokens"]["maximum"], u32::MAX);
        assert_eq!(counts["output_tokens"]["maximum"], u32::MAX);
    }
}
