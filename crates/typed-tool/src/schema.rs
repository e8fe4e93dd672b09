//! The schema of an argument type, in the form that models and providers read best.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

/// The keywords that come first, in this order. Small models are sensitive to it.
const KEYWORD_ORDER: [&str; 5] = ["type", "enum", "items", "properties", "required"];

/// The JSON Schema of `T`, for [`ToolSpec::parameters`](subagent_protocol::ToolSpec::parameters).
///
/// Every token of it is sent with each request, so it is compact. Doc comments of fields become descriptions, types are
/// inlined unless they are recursive, and an optional field is one that is not `required`. A tagged enum becomes one
/// object with the fields of all its variants, since providers refuse anything else at the top.
pub fn parameters<T: JsonSchema>() -> Value {
    let mut schema = outline::<T>();
    compact(&mut schema);
    schema.to_value()
}

/// The plain structure of `T`, which also guides the reading of a call.
pub(crate) fn outline<T: JsonSchema>() -> Schema {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    simplify(&mut schema);

    let root = schema.ensure_object();
    root.remove("description");
    merge_variants(root);
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    schema
}

fn simplify(schema: &mut Schema) {
    transform_subschemas(&mut simplify, schema);
    let Some(keywords) = schema.as_object_mut() else { return };
    merge_names(keywords);
    let required = list(keywords, "required").to_vec();
    let Some(Value::Object(properties)) = keywords.get_mut("properties") else { return };
    for (name, property) in properties {
        if let Value::Object(property) = property
            && !required.contains(&json!(name))
        {
            remove_null(property);
        }
    }
}

fn list<'a>(keywords: &'a Map<String, Value>, keyword: &str) -> &'a [Value] {
    keywords.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn remove_null(keywords: &mut Map<String, Value>) {
    if let Some(Value::Array(names)) = keywords.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            keywords["type"] = only.clone();
        }
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = choices.as_slice() {
            for (keyword, value) in only.clone() {
                keywords.entry(keyword).or_insert(value);
            }
            keywords.remove("anyOf");
        }
    }
}

/// Turns a choice between names into one `enum`. What was said of each name joins the description.
fn merge_names(keywords: &mut Map<String, Value>) {
    let mut names = Vec::new();
    let mut lines = Vec::new();
    lines.extend(keywords.get("description").and_then(Value::as_str).map(str::to_owned));
    for choice in list(keywords, "oneOf") {
        if let Some(name) = choice["const"].as_str() {
            names.push(json!(name));
            lines.extend(choice["description"].as_str().map(|about| format!("{name}: {about}")));
        } else if let Some(more) = choice["enum"].as_array() {
            names.extend_from_slice(more);
        } else {
            return;
        }
    }
    if names.is_empty() || !names.iter().all(Value::is_string) {
        return;
    }
    keywords.remove("oneOf");
    keywords.insert("type".into(), "string".into());
    keywords.insert("enum".into(), names.into());
    if !lines.is_empty() {
        keywords.insert("description".into(), lines.join("\n").into());
    }
}

/// Turns a choice between objects into one object, which requires what all of them require.
fn merge_variants(root: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = root.remove("oneOf").or_else(|| root.remove("anyOf")) else {
        return;
    };
    let mut properties = match root.remove("properties") {
        Some(Value::Object(own)) => own,
        _ => Map::new(),
    };
    let mut required = list(root, "required").to_vec();
    for (name, forms) in forms_of_fields(&variants) {
        let requires = |variant: &Value| {
            variant["required"].as_array().is_some_and(|names| names.contains(&json!(name)))
        };
        if variants.iter().all(requires) {
            required.push(json!(name));
        }
        properties.insert(name, merge_forms(forms));
    }
    root.insert("properties".into(), properties.into());
    if !required.is_empty() {
        root.insert("required".into(), required.into());
    }
}

/// Each field of the variants, with its schema in each that has it. The tag comes first.
fn forms_of_fields(variants: &[Value]) -> Vec<(String, Vec<Value>)> {
    let mut fields: Vec<(String, Vec<Value>)> = Vec::new();
    for variant in variants {
        for (name, form) in variant["properties"].as_object().into_iter().flatten() {
            let mut form = form.clone();
            if is_tag(&form)
                && let Some(about) = variant.get("description")
            {
                form["description"] = about.clone();
            }
            match fields.iter_mut().find(|(known, _)| known == name) {
                Some((_, forms)) => forms.push(form),
                None => fields.push((name.clone(), vec![form])),
            }
        }
    }
    fields.sort_by_key(|(_, forms)| !forms.iter().all(is_tag));
    fields
}

fn is_tag(form: &Value) -> bool {
    form["const"].is_string()
}

/// One schema for a field that several variants have. Of forms that differ only in description, the first stays.
fn merge_forms(forms: Vec<Value>) -> Value {
    if forms.iter().all(is_tag) {
        let mut tag = Map::from_iter([("oneOf".to_owned(), forms.into())]);
        merge_names(&mut tag);
        return tag.into();
    }
    let mut distinct: Vec<Value> = Vec::new();
    for form in forms {
        if !distinct.iter().any(|known| undescribed(known) == undescribed(&form)) {
            distinct.push(form);
        }
    }
    match distinct.as_slice() {
        [only] => only.clone(),
        _ => json!({"anyOf": distinct}),
    }
}

fn undescribed(form: &Value) -> Map<String, Value> {
    let mut keywords = form.as_object().cloned().unwrap_or_default();
    keywords.remove("description");
    keywords
}

/// Drops what tells a model nothing, and puts the rest in order.
fn compact(schema: &mut Schema) {
    transform_subschemas(&mut compact, schema);
    if schema.as_bool() == Some(false) {
        return;
    }
    // Some providers refuse the schema `true`, and all take `{}`.
    let keywords = schema.ensure_object();
    let format = keywords.get("format").and_then(Value::as_str);
    let is_unsigned = format.is_some_and(|format| format.starts_with("uint"));
    let mut kept = Vec::new();
    for (keyword, value) in std::mem::take(keywords) {
        let is_noise = match keyword.as_str() {
            "title" | "format" => true,
            "additionalProperties" | "unevaluatedProperties" => value == false,
            "minimum" => is_unsigned && value == 0,
            "default" => is_empty(&value),
            _ => false,
        };
        if !is_noise {
            kept.push((keyword, value));
        }
    }
    kept.sort_by_key(|(keyword, _)| {
        KEYWORD_ORDER.iter().position(|known| known == keyword).unwrap_or(KEYWORD_ORDER.len())
    });
    keywords.extend(kept);
}

fn is_empty(value: &Value) -> bool {
    [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(value)
}
