//! Reading a call's arguments into a type, as models write them.

mod coerce;
mod error;
mod reader;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use subagent_protocol::{ArgumentError, Arguments};

use self::error::{Problem, ReadError};
use self::reader::{Notes, Reader};
use crate::schema::outline;

/// Reads a call's arguments as a `T`, with the leniency that the [crate's page](crate#how-a-call-is-read) describes.
pub fn read_arguments<T: DeserializeOwned + JsonSchema + 'static>(
    arguments: &Value,
) -> Result<T, ArgumentError> {
    Arguments::new(arguments)?;
    let schema = &*kept_outline::<T>();
    // Serde does not say which fields are required, or which names are aliases of one field. So every `""` is first
    // left out as a placeholder, and one is put back only when that supplies a field which turned out to be missing.
    let mut attempt = Attempt::new(arguments, schema, Vec::new());
    while let Some(better) = attempt.with_missing_field(arguments, schema) {
        attempt = better;
    }
    attempt.outcome.map_err(|error| {
        // An error from serde's buffer has no place, but a mismatch that was noted on the way in has.
        match attempt.notes.mismatch.into_inner() {
            Some(mismatch) if error.is_vague() => mismatch.explain(schema),
            _ => error.explain(schema),
        }
    })
}

/// Generating a schema costs more than most tools' own work, so it is done once for each type.
fn kept_outline<T: JsonSchema + 'static>() -> Arc<Value> {
    static OUTLINES: Mutex<BTreeMap<TypeId, Arc<Value>>> = Mutex::new(BTreeMap::new());
    let mut outlines = OUTLINES.lock().unwrap_or_else(PoisonError::into_inner);
    outlines.entry(TypeId::of::<T>()).or_insert_with(|| outline::<T>().to_value().into()).clone()
}

struct Attempt<T> {
    outcome: Result<T, ReadError>,
    notes: Notes,
}

impl<T: DeserializeOwned> Attempt<T> {
    fn new(arguments: &Value, schema: &Value, kept_empty: Vec<String>) -> Self {
        let notes = Notes { kept_empty, ..Notes::default() };
        let outcome = T::deserialize(Reader::new(arguments, schema, &notes));
        Self { outcome, notes }
    }

    /// An attempt that gets further by keeping one more `""`, if this one lacked a field.
    fn with_missing_field(&self, arguments: &Value, schema: &Value) -> Option<Self> {
        let error = self.outcome.as_ref().err()?;
        let Problem::Missing(field) = error.problem else { return None };
        let aliases = self.notes.left_out.borrow();
        for name in std::iter::once(field).chain(aliases.iter().copied()) {
            let mut kept_empty = self.notes.kept_empty.clone();
            if kept_empty.iter().any(|kept| kept == name) {
                continue;
            }
            kept_empty.push(name.to_owned());
            let next = Self::new(arguments, schema, kept_empty);
            let gets_further = match &next.outcome {
                Ok(_) => true,
                Err(other) if other == error => false,
                Err(other) => name == field || !other.could_come_from(name),
            };
            if gets_further {
                return Some(next);
            }
        }
        None
    }
}
