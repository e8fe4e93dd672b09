//! Which parts of a schema apply which others, with its references followed.

use std::collections::HashMap;

use jsonschema::{Draft, ReferencingError, Registry, uri};
use serde_json::Value;

use crate::NothingRemote;

/// The base of a schema with no `$id`, as the validator has it.
const NO_ID: &str = "json-schema:///";

/// One subschema. The numbers are places in the list of parts, which starts with the root.
#[derive(Debug, Default)]
pub(crate) struct Part {
    /// Those that apply to the same value.
    pub(crate) in_place: Vec<usize>,
    /// Those that apply to one property of it.
    pub(crate) by_name: HashMap<String, usize>,
    /// Those that may apply to any of its items or properties.
    pub(crate) inside: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    Schema(*const Value),
    /// Stands for every dynamic anchor with this name, since the path decides which one is meant.
    Anchors(&'a str),
}

#[derive(Default)]
struct Parts<'a> {
    list: Vec<Part>,
    places: HashMap<Key<'a>, usize>,
}

impl<'a> Parts<'a> {
    /// Its place, and whether it is new.
    fn place(&mut self, key: Key<'a>) -> (usize, bool) {
        let place = *self.places.entry(key).or_insert(self.list.len());
        let is_new = place == self.list.len();
        self.list.extend(is_new.then(Part::default));
        (place, is_new)
    }
}

pub(crate) fn parts(root: &Value) -> Result<Vec<Part>, ReferencingError> {
    let draft = Draft::default().detect(root);
    let resource = draft.create_resource_ref(root);
    let base = uri::from_str(resource.id().unwrap_or(NO_ID))?;
    let registry = Registry::new().retriever(NothingRemote).draft(draft);
    let registry = registry.add(base.as_str(), resource)?.prepare()?;

    let mut parts = Parts::default();
    let mut pending =
        vec![(parts.place(Key::Schema(root)).0, root, registry.resolver(base), draft)];
    while let Some((at, schema, resolver, draft)) = pending.pop() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let mut reached = Vec::new();
            match (keyword.as_str(), value) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(reference)) => {
                    // The validator reports a broken one, if it is used.
                    let target = resolver.lookup(reference).map(|target| target.into_inner());
                    reached.extend(target.map(|target| (Reach::InPlace, target)));
                    if let Some((_, name)) = reference.split_once('#').filter(|_| keyword != "$ref")
                    {
                        let anchors = parts.place(Key::Anchors(name)).0;
                        parts.list[at].in_place.push(anchors);
                    }
                }
                ("$dynamicAnchor", Value::String(_)) | ("$recursiveAnchor", Value::Bool(true)) => {
                    let anchors = parts.place(Key::Anchors(value.as_str().unwrap_or(""))).0;
                    parts.list[anchors].in_place.push(at);
                }
                _ => {
                    for (reach, inner) in subschemas(keyword, value) {
                        let draft = draft.detect(inner);
                        let scope = resolver.in_subresource(draft.create_resource_ref(inner))?;
                        reached.push((reach, (inner, scope, draft)));
                    }
                }
            }
            for (reach, (inner, scope, draft)) in reached {
                let (place, is_new) = parts.place(Key::Schema(inner));
                pending.extend(is_new.then_some((place, inner, scope, draft)));
                let part = &mut parts.list[at];
                match reach {
                    Reach::InPlace => part.in_place.push(place),
                    Reach::Property(name) => _ = part.by_name.insert(name.to_owned(), place),
                    Reach::Inside => part.inside.push(place),
                    Reach::OnlyDefined => {}
                }
            }
        }
    }
    Ok(parts.list)
}

#[derive(Clone, Copy)]
enum Reach<'a> {
    InPlace,
    Property(&'a str),
    Inside,
    OnlyDefined,
}

fn subschemas<'a>(keyword: &str, value: &'a Value) -> Vec<(Reach<'a>, &'a Value)> {
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
    let named = value.as_object().into_iter().flatten();
    match keyword {
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
            listed.map(|inner| (Reach::InPlace, inner)).collect()
        }
        "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => listed.map(|inner| (Reach::Inside, inner)).collect(),
        "properties" => named.map(|(name, inner)| (Reach::Property(name), inner)).collect(),
        "patternProperties" => named.map(|(_, inner)| (Reach::Inside, inner)).collect(),
        "dependentSchemas" | "dependencies" => {
            named.map(|(_, inner)| (Reach::InPlace, inner)).collect()
        }
        "$defs" | "definitions" => named.map(|(_, inner)| (Reach::OnlyDefined, inner)).collect(),
        _ => Vec::new(),
    }
}
