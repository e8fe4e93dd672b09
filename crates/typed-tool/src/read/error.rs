//! What went wrong with an argument, and where, in words that let a model mend its call.

use std::fmt::{Display, Write};

use serde::de;
use serde_json::Value;
use subagent_protocol::ArgumentError;

use super::coerce::expectation;
use crate::non_blank;

/// The most characters of a caller's own name for a field that an error repeats.
const NAME_LIMIT: usize = 64;

/// One step from an object or a list to a value in it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Field(String),
    Item(usize),
}

#[derive(Debug, PartialEq)]
pub(super) enum Problem {
    Missing(&'static str),
    Repeated(&'static str),
    Unknown { name: String, known: &'static [&'static str] },
    NoSuchChoice(&'static [&'static str]),
    Other(String),
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{problem:?} at {path:?}")]
pub(super) struct ReadError {
    pub(super) problem: Problem,
    /// Leads to the value at fault. For a missing, repeated or unknown field, it leads to the object.
    path: Option<Vec<Step>>,
}

impl ReadError {
    pub(super) fn must_be(expected: impl Display) -> Self {
        Problem::Other(format!("must be {expected}")).into()
    }

    /// Places the error, unless it already has a place further in.
    pub(super) fn at(mut self, path: &[Step]) -> Self {
        self.path.get_or_insert_with(|| path.to_vec());
        self
    }

    /// Whether the error names no field.
    pub(super) fn is_vague(&self) -> bool {
        matches!(self.problem, Problem::Other(_) | Problem::NoSuchChoice(_)) && self.path.is_none()
    }

    /// Whether a field of this name may be the cause.
    pub(super) fn could_come_from(&self, name: &str) -> bool {
        let last = self.path.as_deref().and_then(<[Step]>::last);
        matches!(self.problem, Problem::Repeated(_))
            || matches!(last, Some(Step::Field(field)) if field == name)
    }

    pub(super) fn explain(self, root: &Value) -> ArgumentError {
        let mut path = self.path.unwrap_or_default();
        let schema = path.iter().fold(root, Step::schema_in);
        let problem = match self.problem {
            Problem::Missing(name) => {
                path.push(Step::Field(name.into()));
                is_required(&schema["properties"][name])
            }
            Problem::Repeated(name) => {
                path.push(Step::Field(name.into()));
                "is given twice, under two of its names; give it once".into()
            }
            Problem::Unknown { name, known } => {
                path.push(Step::Field(name));
                is_not_a_field(known, schema)
            }
            Problem::NoSuchChoice(names) => {
                let advertised = schema.get("enum").and_then(|_| expectation(schema));
                format!("must be {}", advertised.unwrap_or_else(|| one_of(names)))
            }
            Problem::Other(problem) => problem,
        };
        ArgumentError::new(show(&path), problem)
    }
}

impl Step {
    /// The schema of the value that this step leads to, or null.
    pub(super) fn schema_in<'a>(schema: &'a Value, step: &Self) -> &'a Value {
        match step {
            Self::Field(name) => {
                schema["properties"].get(name).unwrap_or(&schema["additionalProperties"])
            }
            Self::Item(index) => schema["prefixItems"].get(index).unwrap_or(&schema["items"]),
        }
    }
}

fn is_required(schema: &Value) -> String {
    if schema["format"] == non_blank::FORMAT {
        return non_blank::PROBLEM.into();
    }
    match expectation(schema) {
        Some(expected) => format!("is required and must be {expected}"),
        None => "is required".into(),
    }
}

/// Aliases and unadvertised fields stay out of the list.
fn is_not_a_field(known: &[&str], schema: &Value) -> String {
    let mut names = known.to_vec();
    if let Some(advertised) = schema["properties"].as_object() {
        names.retain(|name| advertised.contains_key(*name));
    }
    if names.is_empty() {
        return "is not a field; there are none".into();
    }
    format!("is not a field; the fields are: {}", names.join(", "))
}

/// `a, b or c`.
pub(super) fn one_of(names: &[&str]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// `edits[1].line`.
fn show(path: &[Step]) -> String {
    if path.is_empty() {
        return "arguments".into();
    }
    let mut text = String::new();
    for step in path {
        match step {
            Step::Field(name) => {
                if !text.is_empty() {
                    text.push('.');
                }
                text.extend(name.chars().take(NAME_LIMIT).flat_map(char::escape_debug));
            }
            Step::Item(index) => {
                let _ = write!(text, "[{index}]");
            }
        }
    }
    text
}

impl From<Problem> for ReadError {
    fn from(problem: Problem) -> Self {
        Self { problem, path: None }
    }
}

impl de::Error for ReadError {
    fn custom<T: Display>(message: T) -> Self {
        Problem::Other(message.to_string()).into()
    }

    fn missing_field(name: &'static str) -> Self {
        Problem::Missing(name).into()
    }

    fn duplicate_field(name: &'static str) -> Self {
        Problem::Repeated(name).into()
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Problem::Unknown { name: name.into(), known }.into()
    }

    fn unknown_variant(_: &str, names: &'static [&'static str]) -> Self {
        Problem::NoSuchChoice(names).into()
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::must_be(expected)
    }

    fn invalid_value(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::must_be(expected)
    }
}
