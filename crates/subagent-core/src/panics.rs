//! Other people's code runs inside the runtime, and its panics must not take a run down.

use std::any::Any;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

/// What a panic said.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Panic(String);

impl From<Box<dyn Any + Send>> for Panic {
    fn from(payload: Box<dyn Any + Send>) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let literal = payload.downcast_ref::<&str>().copied();
        Self(formatted.or(literal).unwrap_or("it gave no reason").to_owned())
    }
}

pub(crate) fn contain<T>(
    future: impl Future<Output = T>,
) -> impl Future<Output = Result<T, Panic>> {
    AssertUnwindSafe(future).catch_unwind().map(|outcome| outcome.map_err(Panic::from))
}

pub(crate) fn contain_call<T>(call: impl FnOnce() -> T) -> Result<T, Panic> {
    std::panic::catch_unwind(AssertUnwindSafe(call)).map_err(Panic::from)
}
