//! The work that this worker has found it cannot do, and leaves to others for a while.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use tokio::time::Instant;

/// After this the worker looks again, since a folder may have come back or a store been mended.
const AVOID_FOR: Duration = Duration::from_secs(60);

/// When each key was last found to be beyond this worker.
pub(super) struct Avoided<K>(HashMap<K, Instant>);

impl<K: Clone + Eq + Hash> Avoided<K> {
    pub(super) fn new() -> Self {
        Self(HashMap::new())
    }

    /// Returns whether this is news, and so worth a line in the log.
    pub(super) fn insert(&mut self, key: K, now: Instant) -> bool {
        self.0.retain(|_, since| now < *since + AVOID_FOR * 2);
        self.0.insert(key, now).is_none()
    }

    pub(super) fn contains(&self, key: &K, now: Instant) -> bool {
        self.0.get(key).is_some_and(|since| now < *since + AVOID_FOR)
    }

    pub(super) fn keys(&self, now: Instant) -> Vec<K> {
        self.0.keys().filter(|key| self.contains(key, now)).cloned().collect()
    }

    pub(super) fn next_expiry(&self, now: Instant) -> Option<Instant> {
        self.0.values().map(|since| *since + AVOID_FOR).filter(|expiry| *expiry > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_avoided_for_a_minute_and_reported_once() {
        let start = Instant::now();
        let mut avoided = Avoided::new();
        assert!(avoided.insert("a", start));
        assert_eq!(avoided.keys(start + AVOID_FOR / 2), ["a"]);
        assert_eq!(avoided.next_expiry(start), Some(start + AVOID_FOR));

        let later = start + AVOID_FOR;
        assert_eq!(avoided.keys(later), [""; 0]);
        assert_eq!(avoided.next_expiry(later), None);
        assert!(!avoided.insert("a", later));
    }
}
