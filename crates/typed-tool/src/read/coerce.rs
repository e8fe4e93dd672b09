//! The forms in which models write each JSON type, and what to call the type when a value is in none of them.

use std::borrow::Cow;

use serde_json::Value;

use super::error::one_of;
use crate::non_blank;

pub(super) const STRING: &str = "a string";
pub(super) const BOOLEAN: &str = "true or false";
pub(super) const NUMBER: &str = "a number";
pub(super) const INTEGER: &str = "a whole number";
pub(super) const UNSIGNED: &str = "a whole number, 0 or more";
pub(super) const OBJECT: &str = "a JSON object";
pub(super) const LIST: &str = "a list";
const LIST_OF_STRINGS: &str = "a list of strings, such as [\"a\", \"b\"]";

pub(super) fn is_placeholder(value: &Value) -> bool {
    value.is_null() || value == ""
}

pub(super) fn boolean(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.trim().to_ascii_lowercase().parse().ok())
}

pub(super) fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    number.is_finite().then_some(number)
}

pub(super) fn integer(value: &Value) -> Option<i128> {
    let number = match value {
        Value::String(text) => return text.trim().parse().ok(),
        Value::Number(number) => number,
        _ => return None,
    };
    if let Some(exact) = number.as_i128() {
        return Some(exact);
    }
    // A number such as 1e99 means "no limit", so it becomes the largest that there is.
    let whole = number.as_f64().filter(|number| number.fract() == 0.0)?;
    Some((whole as i128).min(u64::MAX.into()))
}

/// The value itself or, for JSON text, what the text holds.
pub(super) fn unquoted(value: &Value) -> Cow<'_, Value> {
    match value.as_str().map(serde_json::from_str) {
        Some(Ok(parsed)) => Cow::Owned(parsed),
        _ => Cow::Borrowed(value),
    }
}

/// The one of `names` that `text` stands for.
pub(super) fn choice<'a>(text: &str, names: &[&'a str]) -> Option<&'a str> {
    let exact = names.iter().find(|name| **name == text);
    exact.or_else(|| names.iter().find(|name| name.eq_ignore_ascii_case(text.trim()))).copied()
}

/// The names that a schema allows, if it is an enum.
fn names(schema: &Value) -> Option<Vec<&str>> {
    schema["enum"].as_array()?.iter().map(Value::as_str).collect()
}

/// The value in the type that `schema` asks for, or `None` if it has no such reading.
pub(super) fn to_fit<'a>(value: &'a Value, schema: &Value) -> Option<Cow<'a, Value>> {
    if let Some(names) = names(schema) {
        return Some(Cow::Owned(choice(value.as_str()?, &names)?.into()));
    }
    let fitted = match schema["type"].as_str() {
        Some("string") => {
            let is_blank = value.as_str()?.trim().is_empty();
            let fits = !is_blank || schema["format"] != non_blank::FORMAT;
            return fits.then_some(Cow::Borrowed(value));
        }
        Some("object") => return Some(unquoted(value)).filter(|value| value.is_object()),
        Some("array") => return Some(unquoted(value)).filter(|value| value.is_array()),
        Some("boolean") => boolean(value)?.into(),
        Some("number") => number(value)?.into(),
        Some("integer") => {
            let integer = integer(value).filter(|integer| *integer >= 0 || !is_unsigned(schema))?;
            serde_json::Number::from_i128(integer)?.into()
        }
        _ => return Some(Cow::Borrowed(value)),
    };
    Some(Cow::Owned(fitted))
}

fn is_unsigned(schema: &Value) -> bool {
    schema["minimum"] == 0
}

/// What a value must be to fit `schema`, if that can be said briefly.
pub(super) fn expectation(schema: &Value) -> Option<String> {
    if let Some(names) = names(schema) {
        return Some(one_of(&names));
    }
    let expected = match schema["type"].as_str()? {
        "string" => STRING,
        "boolean" => BOOLEAN,
        "number" => NUMBER,
        "integer" if is_unsigned(schema) => UNSIGNED,
        "integer" => INTEGER,
        "object" => OBJECT,
        "array" if schema["items"]["type"] == "string" => LIST_OF_STRINGS,
        "array" => LIST,
        _ => return None,
    };
    Some(expected.into())
}
