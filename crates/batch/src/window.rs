//! How many of a batch's tasks may be in the store at once.

const SMALLEST_SIZE: usize = 3;

/// What a task's ending says about its provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    Answers,
    Fails,
    /// It ended in an earlier process, or has failed this way before and may be at fault itself.
    Nothing,
}

/// It has twice as many places as there are slots, so that a freed slot never waits for a write.
///
/// A task that its provider failed keeps its place until another gets an answer. So an outage closes the window
/// after that many tasks, and a few tasks that the provider refuses do not.
pub(crate) struct Window {
    size: usize,
    live: usize,
    failed: usize,
}

impl Window {
    pub(crate) fn new(slots: usize) -> Self {
        Self { size: slots.saturating_mul(2).max(SMALLEST_SIZE), live: 0, failed: 0 }
    }

    pub(crate) fn has_room(&self) -> bool {
        self.live + self.failed < self.size
    }

    pub(crate) fn started(&mut self) {
        self.live += 1;
    }

    pub(crate) fn ended(&mut self, evidence: Evidence) {
        self.live -= 1;
        match evidence {
            Evidence::Answers => self.failed = 0,
            Evidence::Fails => self.failed += 1,
            Evidence::Nothing => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_close_the_window_until_a_task_gets_an_answer() {
        let mut window = Window { live: 4, ..Window::new(2) };
        for _ in 0..3 {
            window.ended(Evidence::Fails);
        }
        assert!(!window.has_room());
        window.ended(Evidence::Answers);
        assert_eq!((window.live, window.failed, window.has_room()), (0, 0, true));
    }
}
