//! The two entries with which format 1 made room. Nothing writes them now, and stored journals still hold them.

use subagent_protocol::Message;

use super::Context;
use crate::fitting::ELIDED;
use crate::tokens::estimate_tokens;

/// `Entry::Elide` counts only the results of at least this size.
const LEAST_ELIDED_TOKENS: u64 = 20;

#[derive(Clone, Debug, Default)]
pub(super) struct Marks {
    /// Results before this index are elided.
    elided_until: usize,
    /// The index at which each run after the first begins.
    run_starts: Vec<usize>,
}

impl Marks {
    pub(super) fn begin_run(&mut self, index: usize) {
        if index > self.run_starts.last().copied().unwrap_or(0) {
            self.run_starts.push(index);
        }
    }
}

impl Context {
    /// Elides the oldest `count` results that are not elided yet.
    pub(crate) fn elide(&mut self, count: usize) {
        let mut changes = Vec::new();
        for (index, message) in self.messages.iter().enumerate().skip(self.marks.elided_until) {
            if changes.len() == count {
                break;
            }
            if let Message::Tool(result) = message
                && estimate_tokens(&result.content) >= LEAST_ELIDED_TOKENS
            {
                let mut elided = result.clone();
                elided.content = ELIDED.to_owned();
                changes.push((index, Message::Tool(elided)));
            }
        }
        if let Some((last, _)) = changes.last() {
            self.marks.elided_until = last + 1;
        }
        self.rewrite(changes);
    }

    /// Drops the oldest `runs` runs.
    pub(crate) fn forget(&mut self, runs: usize) {
        let runs = runs.min(self.marks.run_starts.len());
        let end = self.marks.run_starts.drain(..runs).next_back().unwrap_or(0);
        let kept = self.split_off(end);
        self.split_off(0);
        for (message, origin) in kept {
            self.push(message, origin);
        }
        for start in &mut self.marks.run_starts {
            *start -= end;
        }
        self.marks.elided_until = self.marks.elided_until.saturating_sub(end);
        self.read_until = self.read_until.saturating_sub(end);
        self.drop_blocks_from(0);
    }
}
