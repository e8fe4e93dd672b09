//! Going on from a run that has stopped, or from an earlier step of any run.

use subagent_core::{Changes, Fork};
use subagent_protocol::RunId;

use crate::run::read_text;
use crate::{Result, Run, Subagent};

impl Subagent {
    /// Starts a new run that goes on where `run` failed or was stopped. No finished step is made again.
    ///
    /// `run` must be the latest of its session. [`fork`](Self::fork) goes on from any other.
    pub async fn retry(&self, run: &RunId, changes: Changes) -> Result<Run> {
        let events = self.events();
        let accepted = self.runtime().retry(run, &changes).await?;
        Ok(Run::new(self.clone(), accepted.run_id, events, read_text))
    }

    /// Starts a new session that goes on from an earlier step of `run`. Files are not rewound.
    pub async fn fork(&self, run: &RunId, fork: Fork) -> Result<Run> {
        let events = self.events();
        let accepted = self.runtime().fork(run, &fork).await?;
        Ok(Run::new(self.clone(), accepted.run_id, events, read_text))
    }
}
