//! What went wrong, and what can be done about it.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use tokio_postgres::error::Severity;

use crate::StoreError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Another transaction was in the way, and this one was rolled back.
    Conflict,
    /// The server refused a statement, and the connection is still good.
    Refusal,
    Disconnection,
    Silence,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) cause: Cause,
    pub(super) error: StoreError,
}

impl Failure {
    pub(super) fn of(place: &str, error: &tokio_postgres::Error) -> Self {
        let Some(said) = error.as_db_error() else {
            let error = StoreError::unavailable(place, with_sources(error));
            return Self { cause: Cause::Disconnection, error };
        };
        let (code, message) = (said.code().code(), said.message());
        let cause = match code {
            _ if said.parsed_severity() != Some(Severity::Error) => Cause::Disconnection,
            // A second try sees the row that took the unique key.
            "40001" | "40P01" | "23505" => Cause::Conflict,
            // After a failover, the old server may be a read-only standby.
            "25006" => Cause::Disconnection,
            _ => Cause::Refusal,
        };
        let error = match (code, code.get(..2)) {
            ("53100", _) => StoreError::Full { place: place.to_owned() },
            ("42501", _) => StoreError::unavailable(place, message),
            (_, Some("22" | "54")) => {
                StoreError::Invalid(format!("the store {place} cannot hold a value: {message}"))
            }
            ("XX001" | "XX002", _) | (_, Some("23" | "42")) => {
                StoreError::Damaged(format!("{place}: {message}"))
            }
            _ => StoreError::unavailable(place, message),
        };
        Self { cause, error }
    }

    pub(super) fn silence(place: &str, waited: Duration) -> Self {
        let cause = format!("the server did not answer within {} s", waited.as_secs());
        Self { cause: Cause::Silence, error: StoreError::unavailable(place, cause) }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self { cause: Cause::Refusal, error }
    }
}

pub(super) fn bad_url(problem: impl Display) -> StoreError {
    StoreError::Invalid(format!("the store's URL cannot be used: {problem}"))
}

pub(super) fn with_sources(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
