//! A batch at work: starting its tasks as there is room, and yielding them as they end.

use futures_util::future::try_join_all;
use subagent_core::{Error, Runtime};
use subagent_protocol::{Cancellation, RunResult, Status, Usage};
use tokio::task::JoinSet;

use crate::job::{Ended, Job};
use crate::pages::Cursor;
use crate::unread::Unread;
use crate::window::{Evidence, Window};
use crate::{Batch, BatchError, lines};

/// A task of a batch that has ended, in success or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// Its place among the tasks, from 0.
    pub index: u64,
    /// Its line in the file, or its place in the iterator, from 1.
    pub line: u64,
    /// How it ended.
    pub result: RunResult,
}

/// How far a batch has come. Tasks that succeeded in an earlier run count once this one has reached them.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// How many tasks succeeded.
    pub succeeded: u64,
    /// How many ended in another way.
    pub failed: u64,
    /// How many have not ended.
    pub left: u64,
    /// What the ended tasks used, in all their attempts.
    pub usage: Usage,
}

type Observer = Box<dyn FnMut(&Finished, &Summary) + Send>;

/// A batch at work. More tasks start each time that [`next`](Self::next) is called.
///
/// Dropping it starts no more tasks. Those that have started stay in the store, where a resume finds them.
#[must_use = "a batch starts no task until its results are read"]
pub struct Results {
    runtime: Runtime,
    batch: Batch,
    cursor: Cursor,
    window: Window,
    jobs: JoinSet<Result<Option<Ended>, BatchError>>,
    halt: Cancellation,
    unread: Unread,
    is_in_order: bool,
    observers: Vec<Observer>,
    started: u64,
    yielded: u64,
    summary: Summary,
    last_provider_error: String,
    has_failed: bool,
}

impl Results {
    pub(crate) fn new(runtime: Runtime, batch: Batch) -> Self {
        Self {
            runtime,
            cursor: Cursor::default(),
            window: Window::new(batch.parallel().get()),
            jobs: JoinSet::new(),
            halt: Cancellation::default(),
            unread: Unread::default(),
            is_in_order: false,
            observers: Vec::new(),
            started: 0,
            yielded: 0,
            summary: Summary { left: batch.task_count(), ..Summary::default() },
            last_provider_error: String::new(),
            has_failed: false,
            batch,
        }
    }

    /// Yields the tasks in the order of the input, and not as they end. A slow task keeps no other from running.
    pub fn in_order(mut self) -> Self {
        self.is_in_order = true;
        self
    }

    /// Shows each task to `observer` when it ends, even if its turn to be yielded comes later.
    pub fn on_finished(
        mut self,
        observer: impl FnMut(&Finished, &Summary) + Send + 'static,
    ) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    /// Waits for the next task to end. Returns `None` after the last one, and after an error.
    ///
    /// It loses nothing if its future is dropped, so it can be a branch of `select!`.
    pub async fn next(&mut self) -> Result<Option<Finished>, BatchError> {
        if self.has_failed {
            return Ok(None);
        }
        let next = self.advance().await;
        self.has_failed = next.is_err();
        next
    }

    /// Waits for all tasks to end, and holds all their results in memory.
    pub async fn collect(mut self) -> Result<Vec<Finished>, BatchError> {
        let mut all = Vec::new();
        while let Some(finished) = self.next().await? {
            all.push(finished);
        }
        Ok(all)
    }

    /// How far the batch has come.
    pub fn summary(&self) -> Summary {
        self.summary
    }

    /// Kills the tasks that have started and not ended. A resume goes on with them.
    pub async fn kill(mut self) -> Result<(), BatchError> {
        self.halt.cancel();
        // A spawn that is on its way must land first, or its run would be missed.
        while self.jobs.join_next().await.is_some() {}
        // Newest first, so that a queued run is gone before a slot comes free for it.
        let live = self.batch.live_runs(self.runtime.store()).await?;
        let runtime = &self.runtime;
        try_join_all(live.iter().map(|run| runtime.stop(&run.result.session_key, false))).await?;
        Ok(())
    }

    async fn advance(&mut self) -> Result<Option<Finished>, BatchError> {
        loop {
            if self.has_one_to_yield() {
                let finished = self.unread.pop_first(&self.runtime).await?;
                self.yielded += 1;
                return Ok(finished);
            }
            while self.has_unstarted_tasks() && self.window.has_room() {
                self.start_one().await?;
            }
            match self.jobs.join_next().await {
                Some(Ok(ended)) => {
                    if let Some(ended) = ended? {
                        self.record(ended);
                    }
                }
                Some(Err(error)) => match error.try_into_panic() {
                    Ok(panic) => std::panic::resume_unwind(panic),
                    Err(_) => return Err(Error::ShutDown.into()),
                },
                None if self.has_unstarted_tasks() => {
                    return Err(BatchError::ProviderDown(self.last_provider_error.clone()));
                }
                None => return Ok(None),
            }
        }
    }

    fn has_one_to_yield(&self) -> bool {
        self.unread.first_index().is_some_and(|index| !self.is_in_order || index <= self.yielded)
    }

    fn has_unstarted_tasks(&self) -> bool {
        self.started < self.batch.task_count()
    }

    async fn start_one(&mut self) -> Result<(), BatchError> {
        let (line, json) = self.cursor.next(self.runtime.store(), self.batch.id()).await?;
        let task = lines::parse(&json).map_err(|error| BatchError::bad_task(None, line, error))?;
        let task = self.batch.settings.defaults.fill(task);
        let job = Job {
            runtime: self.runtime.clone(),
            batch: self.batch.id().to_owned(),
            index: self.started,
            line,
            is_resumed: !self.batch.is_new,
            halt: self.halt.clone(),
        };
        self.jobs.spawn(async move {
            job.run(task).await.map_err(|source| BatchError::Run { line, source })
        });
        self.started += 1;
        self.window.started();
        Ok(())
    }

    fn record(&mut self, Ended { finished, evidence, earlier_usage }: Ended) {
        self.window.ended(evidence);
        if evidence == Evidence::Fails {
            self.last_provider_error = finished.result.error.clone().unwrap_or_default();
        }
        if finished.result.status == Status::Success {
            self.summary.succeeded += 1;
        } else {
            self.summary.failed += 1;
        }
        self.summary.left -= 1;
        self.summary.usage += earlier_usage;
        self.summary.usage += finished.result.usage;
        for observer in &mut self.observers {
            observer(&finished, &self.summary);
        }
        self.unread.push(finished);
    }
}
