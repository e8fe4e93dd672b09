//! A tool's schema in the form that every wire accepts: an object, with no combinator at its root.
//!
//! The folded schema allows all that the original does, and may allow more. The tool still checks its arguments.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

/// What Anthropic or OpenAI refuses at the root. One such tool fails the whole request.
const REFUSED: [&str; 6] = ["allOf", "anyOf", "oneOf", "not", "enum", "$ref"];
/// References can form a cycle, so only this many parts of a schema are read.
const MAX_PARTS: usize = 256;
/// Where the refused keywords are kept, if a reference leads into them.
const KEPT_AS: &str = "folded_root";

pub(crate) fn to_wire(schema: &Value) -> Cow<'_, Value> {
    let is_accepted =
        schema["type"] == "object" && REFUSED.iter().all(|key| schema.get(key).is_none());
    if is_accepted {
        return Cow::Borrowed(schema);
    }
    let shape = Reader { root: schema, parts_left: MAX_PARTS }.shape(schema);
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let mut removed = Map::new();
    for key in REFUSED {
        if let Some(value) = root.remove(key) {
            removed.insert(key.into(), value);
        }
    }
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), shape.properties.into());
    if !shape.required.is_empty() {
        root.insert("required".into(), shape.required.into());
    }
    if !shape.notes.is_empty() {
        let mut sentences = Vec::from_iter(schema["description"].as_str().map(String::from));
        sentences.extend(shape.notes);
        root.insert("description".into(), sentences.join(" ").into());
    }

    let mut folded = Value::Object(root);
    if redirect_references(&mut folded) {
        let mut removed = Value::Object(removed);
        redirect_references(&mut removed);
        let mut definitions = folded["$defs"].as_object().cloned().unwrap_or_default();
        definitions.insert(KEPT_AS.into(), removed);
        folded["$defs"] = definitions.into();
    }
    Cow::Owned(folded)
}

/// The arguments that a schema describes.
#[derive(Default)]
struct Shape {
    properties: Map<String, Value>,
    required: Vec<String>,
    /// Sentences for the model about what the fold cannot express.
    notes: Vec<String>,
}

impl Shape {
    /// Adds a shape that holds as well as this one.
    fn add(&mut self, other: Self) {
        merge_properties(&mut self.properties, other.properties, "allOf");
        for name in other.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
        self.notes.extend(other.notes);
    }

    /// The shape that allows each of `choices`.
    fn any_of(choices: Vec<Self>) -> Self {
        let mut shape = Self::default();
        if let Some(first) = choices.first() {
            shape.required.clone_from(&first.required);
        }
        for choice in &choices {
            shape.required.retain(|name| choice.required.contains(name));
        }
        if choices.iter().any(|choice| choice.required.len() > shape.required.len()) {
            let sets = Vec::from_iter(choices.iter().map(Self::required_in_words));
            shape
                .notes
                .push(format!("Give one of these sets of arguments: {}.", sets.join(" or ")));
        }
        for choice in choices {
            merge_properties(&mut shape.properties, choice.properties, "anyOf");
        }
        shape
    }

    /// Such as `(kind = "page", page_id)`.
    fn required_in_words(&self) -> String {
        let mut words = Vec::new();
        for name in &self.required {
            match self.properties.get(name).and_then(|property| property.get("const")) {
                Some(value) => words.push(format!("{name} = {value}")),
                None => words.push(name.clone()),
            }
        }
        format!("({})", words.join(", "))
    }
}

struct Reader<'a> {
    root: &'a Value,
    parts_left: usize,
}

impl Reader<'_> {
    fn shape(&mut self, schema: &Value) -> Shape {
        if self.parts_left == 0 {
            return Shape::default();
        }
        self.parts_left -= 1;
        let required = items(&schema["required"]).iter().filter_map(Value::as_str);
        let mut shape = Shape {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: required.map(String::from).collect(),
            notes: Vec::new(),
        };
        let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        if let Some(target) = pointer.and_then(|pointer| self.root.pointer(pointer)) {
            shape.add(self.shape(target));
        }
        for part in items(&schema["allOf"]) {
            shape.add(self.shape(part));
        }
        for key in ["anyOf", "oneOf"] {
            let choices = items(&schema[key]).iter().map(|choice| self.shape(choice));
            shape.add(Shape::any_of(choices.collect()));
        }
        shape
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Two schemas for one property are joined by `combinator`, which is allowed below the root.
fn merge_properties(
    properties: &mut Map<String, Value>,
    more: Map<String, Value>,
    combinator: &str,
) {
    for (name, schema) in more {
        let Some(known) = properties.get_mut(&name) else {
            properties.insert(name, schema);
            continue;
        };
        if *known == schema {
            continue;
        }
        let has_one_key = known.as_object().is_some_and(|keys| keys.len() == 1);
        match known.get_mut(combinator) {
            Some(Value::Array(joined)) if has_one_key => {
                if !joined.contains(&schema) {
                    joined.push(schema);
                }
            }
            _ => *known = json!({combinator: [known.take(), schema]}),
        }
    }
}

/// Points references that lead into a refused keyword at [`KEPT_AS`]. Returns whether there were any.
fn redirect_references(value: &mut Value) -> bool {
    let mut found = false;
    if let Some(Value::String(reference)) = value.get_mut("$ref")
        && let Some(path) = reference.strip_prefix("#/")
        && path.split('/').next().is_some_and(|key| REFUSED.contains(&key))
    {
        *reference = format!("#/$defs/{KEPT_AS}/{path}");
        found = true;
    }
    let children: Vec<&mut Value> = match value {
        Value::Object(members) => members.values_mut().collect(),
        Value::Array(list) => list.iter_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        found |= redirect_references(child);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_keep_every_property_and_require_only_what_all_do() {
        let choice = |kind: &str, id: &str| json!({"properties": {"kind": {"const": kind}, id: {"type": "string"}}, "required": ["kind", id]});
        for key in ["oneOf", "anyOf"] {
            let schema = json!({"description": "Moves it.", key: [choice("page", "p"), choice("table", "t")]});
            let expected = json!({
                "type": "object",
                "description": r#"Moves it. Give one of these sets of arguments: (kind = "page", p) or (kind = "table", t)."#,
                "properties": {
                    "kind": {"anyOf": [{"const": "page"}, {"const": "table"}]},
                    "p": {"type": "string"},
                    "t": {"type": "string"},
                },
                "required": ["kind"],
            });
            assert_eq!(*to_wire(&schema), expected);
        }
    }

    #[test]
    fn parts_and_references_add_up() {
        let definitions =
            json!({"base": {"properties": {"a": {"type": "integer"}}, "required": ["a"]}});
        let more = json!({"properties": {"a": {"minimum": 1}, "b": true}, "required": ["b"]});
        let schema = json!({"$defs": definitions, "allOf": [{"$ref": "#/$defs/base"}, more]});
        let expected = json!({
            "type": "object",
            "$defs": definitions,
            "properties": {"a": {"allOf": [{"type": "integer"}, {"minimum": 1}]}, "b": true},
            "required": ["a", "b"],
        });
        assert_eq!(*to_wire(&schema), expected);
    }

    #[test]
    fn a_reference_into_a_choice_still_leads_there() {
        let schema = json!({"anyOf": [
            {"properties": {"from": {"type": "string"}}},
            {"properties": {"to": {"$ref": "#/anyOf/0/properties/from"}}},
        ]});
        let folded = to_wire(&schema);
        let reference = folded["properties"]["to"]["$ref"].as_str().unwrap();
        assert_eq!(folded.pointer(&reference[1..]), Some(&json!({"type": "string"})));
    }

    #[test]
    fn cycles_and_nonsense_become_an_object() {
        let cycle = json!({"oneOf": [{"$ref": "#"}, {"$ref": "#"}]});
        for schema in [cycle, json!(true), json!({"anyOf": 3}), json!({"not": {"required": ["a"]}})]
        {
            assert_eq!(*to_wire(&schema), json!({"type": "object", "properties": {}}));
        }
    }

    #[test]
    fn a_combinator_below_the_root_is_left_alone() {
        let schema = json!({"type": "object", "properties": {"a": {"oneOf": [true]}}});
        assert!(matches!(to_wire(&schema), Cow::Borrowed(_)));
    }
}
