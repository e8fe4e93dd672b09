//! What a workflow's result says beside its value, so that a half-failed job does not look whole.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use subagent_protocol::excerpt;

use crate::notes::Note;

/// How many phases, log lines and thrown items a journal takes, all together.
pub(crate) const MAX_REMARKS: usize = 20_000;
const REASONS_SHOWN: usize = 5;
const REASON_CHARS: usize = 300;

/// Counts of what a run's notes say.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) remarks: usize,
    /// Why a limit on all children kept a call from starting, if one did.
    pub(crate) refusal: Option<String>,
    /// Whether a budget stopped a child halfway. It may have been that child's own.
    pub(crate) has_child_over_budget: bool,
    calls: usize,
    unanswered: HashSet<u64>,
    nulls: Reasons,
    dropped: Reasons,
    unhandled: Reasons,
    warnings: Reasons,
}

/// How often each text came up.
#[derive(Default)]
struct Reasons(BTreeMap<String, usize>);

impl Tally {
    pub(crate) fn apply(&mut self, note: &Note) {
        match note {
            Note::Called { id, .. } => {
                self.calls += 1;
                self.unanswered.insert(*id);
            }
            Note::Answered { id, answer } => {
                if self.unanswered.remove(id)
                    && !answer.throws
                    && let Some(reason) = &answer.failure
                {
                    self.nulls.add(reason);
                }
                if answer.over_budget && answer.throws {
                    self.refusal.clone_from(&answer.failure);
                }
                self.has_child_over_budget |= answer.over_budget;
                answer.warnings.iter().for_each(|warning| self.warnings.add(warning));
            }
            Note::Dropped(reason) => {
                self.remarks += 1;
                self.dropped.add(reason);
            }
            Note::Unhandled(reason) => {
                self.remarks += 1;
                self.unhandled.add(reason);
            }
            Note::Phase(_) | Note::Log(_) => self.remarks += 1,
            _ => {}
        }
    }

    /// The work that is missing from the result.
    pub(crate) fn losses(&self) -> Vec<String> {
        let calls = self.calls;
        let mut losses = Vec::new();
        if let count @ 1.. = self.nulls.count() {
            losses.push(format!("{count} of {calls} calls gave null: {}", self.nulls.list()));
        }
        if let count @ 1.. = self.dropped.count() {
            let items = if count == 1 { "item" } else { "items" };
            losses.push(format!(
                "{count} {items} of parallel() or pipeline() threw, and gave null: {}",
                self.dropped.list()
            ));
        }
        if self.unhandled.count() > 0 {
            losses.push(format!("work that nothing awaited threw: {}", self.unhandled.list()));
        }
        if let count @ 1.. = self.unanswered.len() {
            losses.push(format!(
                "the script ended with {count} of {calls} calls unfinished, so they were stopped"
            ));
        }
        losses
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = self.losses();
        if self.warnings.count() > 0 {
            warnings.push(format!("from its calls: {}", self.warnings.list()));
        }
        if self.remarks >= MAX_REMARKS {
            warnings.push(format!(
                "log lines and thrown items past the first {MAX_REMARKS} were not kept or counted"
            ));
        }
        warnings
    }
}

impl Reasons {
    fn add(&mut self, reason: &str) {
        *self.0.entry(excerpt(reason, REASON_CHARS)).or_default() += 1;
    }

    fn count(&self) -> usize {
        self.0.values().sum()
    }

    /// The most common first.
    fn list(&self) -> String {
        let mut reasons = Vec::from_iter(&self.0);
        reasons.sort_by_key(|(_, count)| Reverse(**count));
        let (shown, rest) = reasons.split_at(reasons.len().min(REASONS_SHOWN));
        let mut parts =
            Vec::from_iter(shown.iter().map(|(reason, count)| format!("{count} × {reason}")));
        if !rest.is_empty() {
            parts.push(format!("{} others", rest.iter().map(|(_, count)| **count).sum::<usize>()));
        }
        parts.join(" | ")
    }
}
