use std::time::Duration;

/// `duration` in the milliseconds that are stored, or the most that fit.
///
/// It rounds up, so that a very short limit does not become 0, which means no limit.
pub fn milliseconds(duration: Duration) -> i64 {
    duration.as_micros().div_ceil(1000).try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_rounds_up_and_never_wraps() {
        let durations =
            [Duration::ZERO, Duration::from_micros(1), Duration::from_secs(2), Duration::MAX];
        assert_eq!(durations.map(milliseconds), [0, 1, 2000, i64::MAX]);
    }
}
