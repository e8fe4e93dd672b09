//! When a stream counts as stalled.

use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Failure;

/// How many stall timeouts a model may work with only keep-alives to show for it: half an hour by default.
const UNSEEN_WORK_TIMEOUTS: u32 = 15;

/// What a chunk of a stream brought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Heard {
    Output,
    /// No output, while the model is known to be thinking or writing a call that the server holds back.
    UnseenWork,
    KeepAlive,
}

pub(crate) struct StallWatch {
    patience: Duration,
    deadline: Instant,
    last_output: Instant,
    has_output: bool,
    heard_keep_alive: bool,
}

impl StallWatch {
    pub(crate) fn new(patience: Duration, now: Instant) -> Self {
        Self {
            patience,
            deadline: now + patience,
            last_output: now,
            has_output: false,
            heard_keep_alive: false,
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(crate) fn hear(&mut self, heard: Heard, now: Instant) {
        self.heard_keep_alive = heard != Heard::Output;
        match heard {
            Heard::Output => {
                self.has_output = true;
                self.last_output = now;
                self.deadline = now + self.patience;
            }
            Heard::UnseenWork => {
                let latest = self.last_output + self.patience * UNSEEN_WORK_TIMEOUTS;
                self.deadline = latest.min(now + self.patience);
            }
            Heard::KeepAlive => {}
        }
    }

    /// The failure of a stream that has passed its deadline.
    pub(crate) fn failure(&self) -> Failure {
        let output = if self.has_output { "more" } else { "the first" };
        let heard = if self.heard_keep_alive { "only keep-alives" } else { "nothing" };
        let awaited = format!("{output} output; the server sent {heard}");
        Failure::stalled(self.deadline - self.last_output, &awaited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which a stream stalls if it brings `heard` every ten seconds for `seconds`.
    fn stalls_at(heard: Heard, seconds: u64) -> u64 {
        let start = Instant::now();
        let mut watch = StallWatch::new(Duration::from_secs(120), start);
        for second in (0..=seconds).step_by(10) {
            let now = start + Duration::from_secs(second);
            if now < watch.deadline() {
                watch.hear(heard, now);
            }
        }
        (watch.deadline() - start).as_secs()
    }

    #[test]
    fn unseen_work_lasts_while_the_connection_lives_but_not_for_ever() {
        assert_eq!(stalls_at(Heard::KeepAlive, 600), 120);
        assert_eq!(stalls_at(Heard::UnseenWork, 600), 720);
        assert_eq!(stalls_at(Heard::UnseenWork, 9000), 1800);
        assert_eq!(stalls_at(Heard::Output, 9000), 9120);
    }
}
