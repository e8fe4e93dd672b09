//! Times and durations, in the milliseconds that are stored.

use std::time::Duration;

pub(crate) fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Rounds up, so that a very short limit does not become 0, which means no limit.
pub(crate) fn milliseconds(duration: Duration) -> i64 {
    duration.as_micros().div_ceil(1000).try_into().unwrap_or(i64::MAX)
}
