//! What a handler can take as its body, and the kinds of query parameter that several operations share.

use std::borrow::Cow;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use subagent_typed_tool::{parameters, read_arguments};

use super::openapi::component;
use crate::error::{ApiError, Result};

/// The JSON object that a request carries. It is read as leniently as a tool's arguments are.
pub(crate) trait Body: Sized {
    /// False if the operation takes no body, and leaves any that is sent unread.
    const IS_READ: bool = true;

    fn read(json: Value) -> Result<Self>;

    fn schema(generator: &mut SchemaGenerator) -> Value;
}

impl<T: DeserializeOwned + JsonSchema + 'static> Body for T {
    fn read(json: Value) -> Result<Self> {
        Ok(read_arguments(&json)?)
    }

    fn schema(_: &mut SchemaGenerator) -> Value {
        parameters::<T>()
    }
}

/// A body that is read as it was sent, since it carries a program's own data. It is a named type in the document.
pub(super) struct Exact<T>(pub(super) T);

impl<T: DeserializeOwned + JsonSchema> Body for Exact<T> {
    fn read(json: Value) -> Result<Self> {
        let unfit = |error| ApiError::invalid("body", format_args!("does not fit: {error}"));
        serde_json::from_value(json).map(Self).map_err(unfit)
    }

    fn schema(generator: &mut SchemaGenerator) -> Value {
        component(&T::schema_name(), parameters::<T>(), generator)
    }
}

pub(crate) struct NoBody;

impl Body for NoBody {
    const IS_READ: bool = false;

    fn read(_: Value) -> Result<Self> {
        Ok(Self)
    }

    fn schema(_: &mut SchemaGenerator) -> Value {
        Value::Null
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct NoQuery;

#[derive(Deserialize, JsonSchema)]
pub(super) struct AgentQuery {
    /// The agent, if not the default one.
    pub(super) agent: Option<String>,
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Bounded<const MIN: u8, const MAX: u8>(pub(super) u8);

/// The most items on a page.
pub(super) type Limit = Bounded<1, 200>;

pub(super) fn default_limit() -> Limit {
    Bounded(50)
}

impl<'de, const MIN: u8, const MAX: u8> Deserialize<'de> for Bounded<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        match u8::try_from(u64::deserialize(deserializer)?) {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ => Err(D::Error::custom(format_args!("must be {MIN} to {MAX}"))),
        }
    }
}

impl<const MIN: u8, const MAX: u8> JsonSchema for Bounded<MIN, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("From{MIN}To{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": MIN, "maximum": MAX})
    }
}

/// A place or a time in the store. A number beyond the store's range means its end.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) struct Position(#[schemars(with = "i64", range(min = 0))] pub(super) u64);

impl From<Position> for i64 {
    fn from(position: Position) -> Self {
        position.0.try_into().unwrap_or(Self::MAX)
    }
}

/// How long a request may wait, in seconds.
#[derive(Clone, Copy, Default, JsonSchema)]
pub(super) struct Wait(
    #[schemars(with = "f64", range(min = 0, max = Wait::MAX_SECONDS))] pub(super) Duration,
);

impl Wait {
    const MAX_SECONDS: u64 = 3600;
}

impl<'de> Deserialize<'de> for Wait {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let seconds = f64::deserialize(deserializer).ok();
        let Some(wait) = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        else {
            return Err(D::Error::custom("must be a number of seconds, 0 or more"));
        };
        if wait > Duration::from_secs(Self::MAX_SECONDS) {
            let problem = format!("is over the limit of {} seconds", Self::MAX_SECONDS);
            return Err(D::Error::custom(problem));
        }
        Ok(Self(wait))
    }
}
