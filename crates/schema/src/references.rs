//! A bound on what references multiply. Forty definitions that each name the next twice would never finish.

use std::collections::BTreeSet;

use serde_json::Value;

const MAX_CHAIN: usize = 128;
const MAX_STEPS: usize = 100_000;
/// The keywords whose schemas apply to the same value as their owner does.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

/// Whether following each JSON pointer in `root` stays within the limits. Anchors are not followed.
pub(crate) fn are_bounded(root: &Value) -> bool {
    let (mut pointers, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(value) = pending.pop() {
        pointers.extend(pointer(value));
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|object| object.values()));
    }
    let mut walk = Walk { root, chain: Vec::new(), steps: 0 };
    pointers.into_iter().filter_map(|to| root.pointer(to)).all(|target| walk.fits(target))
}

fn pointer(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix('#')
}

struct Walk<'a> {
    root: &'a Value,
    chain: Vec<&'a Value>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn fits(&mut self, schema: &'a Value) -> bool {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.chain.len() >= MAX_CHAIN {
            return false;
        }
        // The validator stops at a cycle too.
        if self.chain.iter().any(|above| std::ptr::eq(*above, schema)) {
            return true;
        }
        let target = pointer(schema).and_then(|to| self.root.pointer(to));
        let members = IN_PLACE.iter().filter_map(|keyword| schema.get(keyword));
        let mut inner = members.chain(schema.as_array().into_iter().flatten()).chain(target);
        self.chain.push(schema);
        let fits = inner.all(|inner| self.fits(inner));
        self.chain.pop();
        fits
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use crate::{Schema, SchemaError};

    /// `length` definitions, each of which names the next `width` times.
    fn chain(length: usize, width: usize) -> Value {
        let link = |at: usize| json!({"$ref": format!("#/$defs/{at}")});
        let definition = |at: usize| (at.to_string(), json!({"anyOf": vec![link(at + 1); width]}));
        let mut definitions: Map<_, _> = (0..length).map(definition).collect();
        definitions.insert(length.to_string(), json!({"type": "null"}));
        json!({"$ref": "#/$defs/0", "$defs": definitions})
    }

    #[test]
    fn references_may_recur_but_not_multiply_without_end() {
        for schema in [chain(40, 2), chain(1000, 1)] {
            assert_eq!(Schema::new(&schema).unwrap_err(), SchemaError::TooComplex);
        }
        let tree = json!({"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#"}}]});
        for schema in [chain(5, 3), tree] {
            assert_eq!(Schema::new(&schema).unwrap().check("null"), Ok(Value::Null));
        }
    }
}
