//! The OpenAPI document.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::operations;

const SCHEMAS: &str = "/components/schemas/";

pub(super) static DOCUMENT: LazyLock<Map<String, Value>> = LazyLock::new(|| {
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = SCHEMAS.into();
    let mut generator = settings.with_transform(RecursiveTransform(tidy)).into_generator();
    let mut paths = json!({});
    for operation in operations() {
        paths[operation.path][operation.verb.name()] = operation.describe(&mut generator);
    }
    let info = json!({
        "title": "subagent",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Delegate goals to least-privilege child agents. Times are Unix milliseconds.",
    });
    let components = json!({
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        "schemas": generator.take_definitions(true),
    });
    Map::from_iter([
        ("openapi".into(), "3.1.0".into()),
        ("info".into(), info),
        ("security".into(), json!([{"token": []}])),
        ("paths".into(), paths),
        ("components".into(), components),
    ])
});

/// Lists `schema` among the document's components, and returns a reference to it.
pub(super) fn component(name: &str, schema: Value, generator: &mut SchemaGenerator) -> Value {
    generator.definitions_mut().insert(name.into(), schema);
    json!({"$ref": format!("#{SCHEMAS}{name}")})
}

/// Drops what is true only of the Rust type: a number's width, a default for reading, and the null of a field that
/// is left out when it is empty.
fn tidy(schema: &mut Schema) {
    schema.remove("format");
    schema.remove("default");
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for (name, property) in properties {
        if let Value::Object(keywords) = property
            && !required.contains(&json!(name))
        {
            remove_null(keywords);
        }
    }
}

/// An `Option` puts null last, after the one type or reference that it wraps.
fn remove_null(keywords: &mut Map<String, Value>) {
    if let Some(Value::Array(names)) = keywords.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    if let Some(kind) = keywords.get_mut("type")
        && kind[1] == "null"
    {
        *kind = kind[0].take();
    }
    if let Some(choices) = keywords.get_mut("anyOf")
        && choices[1]["type"] == "null"
        && let Value::Object(wrapped) = choices[0].take()
    {
        keywords.remove("anyOf");
        keywords.extend(wrapped);
    }
}
