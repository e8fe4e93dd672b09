//! Results that wait for their turn behind a slower task.

use std::collections::BTreeMap;

use subagent_core::{Error, Runtime};
use subagent_protocol::RunId;

use crate::Finished;

/// Any more results than this are read back from the store in their turn.
const RESULTS_HELD: usize = 256;

enum Waiting {
    Held(Box<Finished>),
    Stored { line: u64, run: RunId },
}

/// Finished tasks that are not yielded yet, by their index.
#[derive(Default)]
pub(crate) struct Unread(BTreeMap<u64, Waiting>);

impl Unread {
    pub(crate) fn push(&mut self, finished: Finished) {
        let index = finished.index;
        let waiting = if self.0.len() < RESULTS_HELD {
            Waiting::Held(Box::new(finished))
        } else {
            Waiting::Stored { line: finished.line, run: finished.result.run_id }
        };
        self.0.insert(index, waiting);
    }

    pub(crate) fn first_index(&self) -> Option<u64> {
        self.0.keys().next().copied()
    }

    /// Loses nothing if its future is dropped.
    pub(crate) async fn pop_first(&mut self, runtime: &Runtime) -> Result<Option<Finished>, Error> {
        let Some(entry) = self.0.first_entry() else { return Ok(None) };
        let finished = match entry.get() {
            Waiting::Held(finished) => Finished::clone(finished),
            Waiting::Stored { line, run } => {
                let result = runtime.record(run).await?.result;
                Finished { index: *entry.key(), line: *line, result }
            }
        };
        entry.remove();
        Ok(Some(finished))
    }
}
