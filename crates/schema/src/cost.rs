//! Bounds on the validator's work. A model can supply both the schema and the answer.

use serde_json::Value;

use crate::graph::Part;

/// Each level of an answer can take a whole chain, and all of them must fit on a thread's stack.
const MAX_CHAIN: usize = 32;
const MAX_PARTS_PER_VALUE: usize = 100_000;
const MAX_LISTING_STEPS: usize = 200_000;
const MAX_LISTING_DEPTH: usize = 256;

/// What a part applies to one value, itself included.
#[derive(Clone, Copy)]
struct Extent {
    chain: usize,
    parts: usize,
}

/// Whether each part applies a bounded number of others to one value. A loop does not.
pub(crate) fn is_bounded(parts: &[Part]) -> bool {
    let mut known = vec![None; parts.len()];
    (0..parts.len()).all(|at| extent(parts, at, MAX_CHAIN, &mut known).is_some())
}

fn extent(parts: &[Part], at: usize, room: usize, known: &mut [Option<Extent>]) -> Option<Extent> {
    if known[at].is_none() {
        let (mut own, room_below) = (Extent { chain: 1, parts: 1 }, room.checked_sub(1)?);
        for &next in &parts[at].in_place {
            let below = extent(parts, next, room_below, known)?;
            own.chain = own.chain.max(below.chain + 1);
            own.parts = own.parts.saturating_add(below.parts);
        }
        known[at] = Some(own);
    }
    known[at].filter(|own| own.chain <= room && own.parts <= MAX_PARTS_PER_VALUE)
}

/// Whether the problems of `answer` can be listed.
///
/// The validator gathers them from every branch of a union, so in a recursive one they multiply with each level.
pub(crate) fn can_list_problems(parts: &[Part], answer: &Value) -> bool {
    let (mut pending, mut steps) = (vec![(0, answer, 0)], 0);
    while let Some((at, value, depth)) = pending.pop() {
        let part = &parts[at];
        pending.extend(part.in_place.iter().map(|&next| (next, value, depth + 1)));
        steps += part.in_place.len();
        let items = value.as_array().into_iter().flatten().map(|item| (None, item));
        let fields = value.as_object().into_iter().flatten();
        let members = items.chain(fields.map(|(name, field)| (part.by_name.get(name), field)));
        for (named, member) in members {
            pending.extend(part.inside.iter().chain(named).map(|&next| (next, member, depth + 1)));
            steps += 1 + part.inside.len();
            if steps > MAX_LISTING_STEPS {
                break;
            }
        }
        if steps > MAX_LISTING_STEPS || depth > MAX_LISTING_DEPTH {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use crate::{Schema, SchemaError};

    /// `length` definitions, each of which names the next `width` times. The last is `end`.
    fn chain(prefix: &str, length: usize, width: usize, end: Value) -> Value {
        let link = |at: usize| json!({"$ref": format!("{prefix}d{at}")});
        let definition = |at: usize| {
            let branches = if at < length { vec![link(at + 1); width] } else { vec![end.clone()] };
            let mut schema = json!({"anyOf": branches, "$anchor": format!("d{at}")});
            if !prefix.starts_with('#') {
                schema["$id"] = link(at)["$ref"].take();
            }
            (format!("d{at}"), schema)
        };
        json!({"allOf": [link(0)], "$defs": (0..=length).map(definition).collect::<Map<_, _>>()})
    }

    #[test]
    fn references_of_any_kind_may_not_multiply_run_long_or_loop() {
        for prefix in ["#/$defs/", "#/%24defs/", "#", "urn:part:"] {
            let null = || json!({"type": "null"});
            let back = json!({"$ref": format!("{prefix}d0")});
            for (length, width, end) in [(10, 10, null()), (1000, 1, null()), (1, 1, back)] {
                let refusal = Schema::new(&chain(prefix, length, width, end)).unwrap_err();
                assert_eq!(refusal, SchemaError::TooComplex, "{prefix} {length} {width}");
            }
            let short = Schema::new(&chain(prefix, 5, 3, null())).unwrap();
            assert_eq!(short.check("null"), Ok(Value::Null));
        }
    }

    #[test]
    fn a_deep_answer_to_a_recursive_union_gets_its_verdict() {
        let kinds = [
            (json!({"$ref": "#"}), json!({})),
            (json!({"$ref": "#"}), json!({"unevaluatedProperties": false})),
            (json!({"$dynamicRef": "#term"}), json!({"$dynamicAnchor": "term"})),
        ];
        for (term, mut schema) in kinds {
            let call = |name| json!({"type": "object", "properties": {"arg": term, "op": {"const": name}}});
            schema["anyOf"] = json!([{"type": "number"}, call("sin"), call("cos"), call("abs")]);
            let schema = Schema::new(&schema).unwrap();
            let check = |depth, leaf| {
                let wrap = |inner, _| json!({"op": "abs", "arg": inner});
                schema.check(&(0..depth).fold(leaf, wrap).to_string())
            };
            assert!(check(100, json!(1)).is_ok());
            assert!(check(100, json!("x")).unwrap_err().contains("does not fit"));
            assert!(check(3, json!("x")).unwrap_err().contains("anyOf"));
        }
    }

    #[test]
    fn the_longest_chain_at_each_level_of_the_deepest_answer_fits_on_the_stack() {
        let end = json!({"type": "array", "items": {"$ref": "#/$defs/d0"}});
        assert!(Schema::new(&chain("#/$defs/", 15, 1, end.clone())).is_err());
        let schema = Schema::new(&chain("#/$defs/", 14, 1, end)).unwrap();
        for depth in [7, 127] {
            let nested = |leaf| format!("{}{leaf}{}", "[".repeat(depth), "]".repeat(depth));
            assert!(schema.check(&nested("")).is_ok());
            assert!(schema.check(&nested("1")).is_err());
        }
    }

    #[test]
    fn a_problem_is_placed_in_a_long_answer_and_under_the_meta_schema() {
        let row = json!({"properties": {"a": {"anyOf": [{"type": "null"}, {"type": "integer"}]}}});
        let mut rows = vec![json!({"a": 1}); 10_000];
        rows.push(json!({"a": "x"}));
        let problem = Schema::new(&json!({"items": row})).unwrap().check(&json!(rows).to_string());
        assert!(problem.unwrap_err().starts_with("at /10000/a"));

        let meta = Schema::new(&json!({"$ref": "https://json-schema.org/draft/2020-12/schema"}));
        let problem = meta.unwrap().check(r#"{"items": {"minimum": "x"}}"#);
        assert!(problem.unwrap_err().starts_with("at /items/minimum"));
    }
}
