//! The named schemas of a document: strict for what we read, and open for what we write.

use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::transform_subschemas,
};
use serde_json::{Value, json};

use super::narrow_command;
use crate::{
    contract::{CommandMessage, NativeProposal},
    domain::{EventType, Verb},
};

const PATH: &str = "/components/schemas";
/// References to inputs point here until their final names are known.
const INPUT_PATH: &str = "/inputs";

pub(super) fn for_output(settings: SchemaSettings) -> SchemaSettings {
    settings.for_serialize().with_transform(allow_additions)
}

/// Lets a schema accept the fields and values that a later release may add. The known values stay listed.
fn allow_additions(schema: &mut Schema) {
    transform_subschemas(&mut allow_additions, schema);
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.get("additionalProperties") == Some(&json!(false)) {
        schema.remove("additionalProperties");
    }
    if let Some(known) = schema.remove("enum") {
        schema.insert("anyOf".into(), known_or_any(known));
    }
    // An enum with documented variants is a `oneOf`.
    if let Some(Value::Array(mut variants)) = schema.remove("oneOf") {
        variants.push(json!({"type": "string"}));
        schema.insert("anyOf".into(), variants.into());
    }
    // An event's type is a plain string in Rust, so its known values are added here.
    if let Some(fields) = schema.get_mut("properties")
        && fields
            .pointer("/data/$ref")
            .and_then(Value::as_str)
            .is_some_and(|name| name.ends_with("/EventData"))
    {
        fields["type"]["anyOf"] =
            known_or_any(EventType::ALL.iter().map(|name| format!("draftgate.{name}")).collect());
    }
}

fn known_or_any(known: Value) -> Value {
    json!([{"enum": known}, {"type": "string"}])
}

pub(super) struct Components {
    input: SchemaGenerator,
    output: SchemaGenerator,
}

impl Components {
    pub fn new(settings: SchemaSettings) -> Self {
        let at =
            |path: &'static str| settings.clone().with(|settings| settings.definitions_path = path.into());
        Self { input: at(INPUT_PATH).into_generator(), output: for_output(at(PATH)).into_generator() }
    }

    pub fn input<T: JsonSchema>(&mut self) -> Value {
        self.input.subschema_for::<T>().to_value()
    }

    pub fn output<T: JsonSchema>(&mut self) -> Value {
        self.output.subschema_for::<T>().to_value()
    }

    /// Gives an input's schema itself, not a reference to it.
    pub fn inline<T: JsonSchema>(&mut self) -> Value {
        T::json_schema(&mut self.input).to_value()
    }

    pub fn proposals(&mut self) -> Value {
        json!({"anyOf": [self.input::<NativeProposal>(), self.input::<Vec<NativeProposal>>()]})
    }

    pub fn command(&mut self, verb: Verb, is_on_nats: bool) -> Value {
        narrow_command(self.inline::<CommandMessage>(), verb, is_on_nats)
    }

    /// Completes the document. A type that is stricter as an input appears twice, as `Status` and `StatusInput`.
    pub fn add_to(mut self, mut document: Value) -> Value {
        let mut schemas = self.output.take_definitions(true);
        let mut references = Vec::new();
        for (name, schema) in self.input.take_definitions(true) {
            let as_output = schema.to_string().replace(INPUT_PATH, PATH);
            let differs = schemas.get(&name).map(Value::to_string).is_some_and(|output| output != as_output);
            let final_name = if differs { format!("{name}Input") } else { name.clone() };
            references.push((format!("#{INPUT_PATH}/{name}"), format!("#{PATH}/{final_name}")));
            schemas.insert(final_name, schema);
        }
        document["components"]["schemas"] = schemas.into();
        replace_references(&mut document, &references);
        document
    }
}

fn replace_references(value: &mut Value, references: &[(String, String)]) {
    match value {
        Value::String(text) => {
            if let Some((_, new)) = references.iter().find(|(old, _)| old == text) {
                text.clone_from(new);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_references(item, references)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace_references(field, references)),
        _ => {}
    }
}
