#![doc = include_str!("../README.md")]

mod cost;
mod graph;
mod outline;

use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

pub use crate::outline::outline;

const MAX_SCHEMA_BYTES: usize = 1 << 20;
const PROBLEMS_SHOWN: usize = 5;
const PROBLEM_CHARS: usize = 300;

/// A compiled JSON Schema.
#[derive(Debug)]
pub struct Schema {
    validator: jsonschema::Validator,
    parts: Vec<graph::Part>,
    outline: Option<String>,
}

/// A schema that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// It is no JSON Schema.
    #[error("is not a valid JSON Schema: {0}")]
    Invalid(String),
    /// It refers to something outside itself, or to a part that it lacks.
    #[error("has a remote or broken reference; put the definition under `$defs`: {0}")]
    Reference(String),
    /// It is too large.
    #[error("is over the limit of 1 MiB")]
    TooLarge,
    /// Its references lead too deep, loop, or multiply.
    #[error("has references that nest too deeply, loop or multiply; flatten its `$defs`")]
    TooComplex,
}

impl Schema {
    /// Compiles `schema`.
    pub fn new(schema: &Value) -> Result<Self, SchemaError> {
        if schema.to_string().len() > MAX_SCHEMA_BYTES {
            return Err(SchemaError::TooLarge);
        }
        let parts = graph::parts(schema)
            .map_err(|error| SchemaError::Reference(shorten(error.to_string())))?;
        if !cost::is_bounded(&parts) {
            return Err(SchemaError::TooComplex);
        }
        let validator = jsonschema::options().with_retriever(NothingRemote).build(schema);
        let compiled =
            validator.map(|validator| Self { validator, parts, outline: outline(schema) });
        compiled.map_err(|error| match error.kind() {
            ValidationErrorKind::Referencing(_) => SchemaError::Reference(describe(&error)),
            _ => SchemaError::Invalid(describe(&error)),
        })
    }

    /// The value in `answer` if it fits, else what is wrong with it.
    pub fn check(&self, answer: &str) -> Result<Value, String> {
        self.value_in(answer).map_err(|problem| match &self.outline {
            Some(outline) => format!("{problem}; its shape must be {outline}"),
            None => problem,
        })
    }

    fn value_in(&self, answer: &str) -> Result<Value, String> {
        let value =
            find_json(answer.trim()).map_err(|error| format!("it is not valid JSON: {error}"))?;
        if self.validator.is_valid(&value) {
            return Ok(value);
        }
        if !cost::can_list_problems(&self.parts, &value) {
            return Err("it does not fit the schema, and is too large to say where".to_owned());
        }
        let problems: Vec<_> = self
            .validator
            .iter_errors(&value)
            .take(PROBLEMS_SHOWN)
            .map(|error| describe(&error))
            .collect();
        Err(problems.join("; "))
    }
}

/// Another crate in the build can turn the library's own fetching on.
struct NothingRemote;

impl jsonschema::Retrieve for NothingRemote {
    fn retrieve(
        &self,
        _: &jsonschema::Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err("references are never fetched".into())
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let place = error.instance_path().to_string();
    let place = match place.char_indices().nth(PROBLEM_CHARS) {
        Some((end, _)) => format!("at {}…: ", &place[..end]),
        None if place.is_empty() => place,
        None => format!("at {place}: "),
    };
    place + &shorten(error.to_string())
}

/// The library quotes the value first and gives the reason last.
fn shorten(text: String) -> String {
    let cut = text.chars().count().saturating_sub(PROBLEM_CHARS);
    if cut == 0 { text } else { format!("…{}", text.chars().skip(cut).collect::<String>()) }
}

/// The whole answer, else its code block, else all from its first bracket to its last.
fn find_json(answer: &str) -> Result<Value, serde_json::Error> {
    let fenced = || Some(answer.split_once("```")?.1.split_once('\n')?.1.rsplit_once("```")?.0);
    let bracketed = || answer.get(answer.find(['{', '['])?..=answer.rfind(['}', ']'])?);
    let mut parsed = serde_json::from_str(answer);
    for part in [fenced(), bracketed()].into_iter().flatten() {
        parsed = parsed.or_else(|_| serde_json::from_str(part));
    }
    parsed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_found_in_its_usual_wrappings_but_never_chosen_from_several() {
        let schema = Schema::new(&json!({"type": "object", "required": ["a"]})).unwrap();
        for answer in [
            r#" {"a": "```"} "#,
            "See [1]:\r\n```json\r\n{\"a\": \"```\"}\r\n```",
            r#"好：{"a": "```"}。"#,
        ] {
            assert_eq!(schema.check(answer), Ok(json!({"a": "```"})), "{answer}");
        }
        assert!(schema.check(r#"{"a": 1} or {"a": 2}"#).unwrap_err().contains("not valid JSON"));
        assert_eq!(schema.check("{}"), Err(r#""a" is a required property"#.into()));
    }

    #[test]
    fn a_problem_stays_short_and_keeps_its_reason() {
        let schema = json!({"type": "object", "additionalProperties": {"type": "null"}});
        let (schema, long) = (Schema::new(&schema).unwrap(), "字".repeat(10_000));
        let problem = |answer: Value| schema.check(&answer.to_string()).unwrap_err();
        let (at_the_top, under_a_key) = (problem(json!(long)), problem(json!({&long: 1})));
        assert!(at_the_top.starts_with('…') && at_the_top.ends_with(r#"type "object""#));
        assert!(under_a_key.chars().count() < 400 && under_a_key.ends_with(r#"type "null""#));
    }

    #[test]
    fn bad_schemas_and_outside_references_are_refused() {
        assert!(matches!(Schema::new(&json!({"type": "text"})), Err(SchemaError::Invalid(_))));
        for target in ["https://schemas.example/a.json", "file:///a.json", "#/$defs/missing"] {
            assert!(
                matches!(Schema::new(&json!({"$ref": target})), Err(SchemaError::Reference(_))),
                "{target}"
            );
        }
        assert!(
            Schema::new(&json!({"$ref": "#/$defs/a", "$defs": {"a": {"type": "null"}}})).is_ok()
        );
    }
}
