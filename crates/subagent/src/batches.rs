//! Many tasks as one batch.

use subagent_batch::Batch;
use subagent_protocol::Task;

use crate::ask::with_defaults;
use crate::{Result, Subagent};

impl Subagent {
    /// Checks all the tasks, and saves them as a batch. None starts until the batch is [run](Self::run_batch).
    ///
    /// As with [`ask`](Self::ask), a task has no tools until it allows some or names a profile.
    /// [`Batch::builder`] has more settings, and reads files of tasks.
    pub async fn batch(&self, tasks: impl IntoIterator<Item = Task>) -> Result<Batch> {
        Ok(Batch::builder().save(self.runtime(), tasks.into_iter().map(with_defaults)).await?)
    }

    /// Finds a saved batch by its id or the start of that, in order to go on with it.
    pub async fn find_batch(&self, id: &str) -> Result<Batch> {
        Ok(Batch::find(self.runtime().store(), id).await?)
    }

    /// Runs those of the batch's tasks that have not succeeded yet, and yields all its results in the tasks' order.
    ///
    /// Tasks start as the results are read. One that fails is a result with a status, and no error.
    pub fn run_batch(&self, batch: Batch) -> Result<subagent_batch::Results> {
        Ok(batch.run(self.runtime())?.in_order())
    }
}
