//! Waiting for the outcome of a run.

use subagent_plan::Spawn;
use subagent_protocol::{Cancellation, RunId, RunResult, Task};
use tokio::sync::watch;

use crate::shared::Life;
use crate::{Error, Runtime};

impl Runtime {
    /// Hands `task` to a child, and waits for its outcome.
    pub async fn run(&self, task: Task) -> Result<RunResult, Error> {
        Box::pin(self.start(Spawn::blocking(task))).await?.outcome().await
    }

    /// Starts a child, and waits for its outcome unless `halt` comes first. The run is stored and goes on either way.
    pub async fn run_unless(
        &self,
        spawn: Spawn,
        halt: &Cancellation,
    ) -> Result<Option<RunResult>, Error> {
        // Boxed, so that a caller is small while it waits.
        let waiter = Box::pin(self.start(spawn)).await?;
        tokio::select! {
            outcome = waiter.outcome() => outcome.map(Some),
            () = halt.cancelled() => Ok(None),
        }
    }

    /// Waits until the run is over, whichever process works on it. Giving up the wait does not affect the run.
    pub async fn wait(&self, run: &RunId) -> Result<RunResult, Error> {
        Waiter::new(self, run.clone()).outcome().await
    }

    /// The wait begins before the run is stored. It cannot miss the end then, and so need not read the run back.
    async fn start(&self, spawn: Spawn) -> Result<Waiter<'_>, Error> {
        let planned = match self.shared.planner.child(&spawn, None).await {
            Ok(planned) => planned,
            Err(error) => {
                return Ok(Waiter::new(self, self.earlier_run(&spawn, error).await?.run_id));
            }
        };
        let run = planned.run.as_ref().map(|run| run.id().clone()).unwrap_or_default();
        let mut waiter = Waiter::new(self, run);
        waiter.is_known_live = !self.admit(planned).await?.status.is_terminal();
        Ok(waiter)
    }
}

struct Waiter<'a> {
    runtime: &'a Runtime,
    run: RunId,
    ended: watch::Receiver<Option<RunResult>>,
    /// Whether the store has had the run as live since this began to listen.
    is_known_live: bool,
}

impl<'a> Waiter<'a> {
    fn new(runtime: &'a Runtime, run: RunId) -> Self {
        let sender = runtime.shared.waiters.entry(run.clone());
        let ended = sender.or_insert_with(|| watch::Sender::new(None)).subscribe();
        Self { runtime, run, ended, is_known_live: false }
    }

    async fn outcome(mut self) -> Result<RunResult, Error> {
        let shared = &*self.runtime.shared;
        let mut changes = 0;
        loop {
            if !std::mem::take(&mut self.is_known_live) {
                let result = self.runtime.record_with_retries(&self.run).await?.result;
                if result.status.is_terminal() {
                    return Ok(result);
                }
            }
            tokio::select! {
                biased;
                _ = self.ended.changed() => {
                    if let Some(result) = self.ended.borrow().clone() {
                        return Ok(result);
                    }
                }
                count = shared.store.changed(changes) => changes = count,
                () = shared.reaches(Life::Stopped) => return Err(Error::ShutDown),
            }
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.runtime.shared.waiters.remove_if(&self.run, |_, sender| sender.receiver_count() <= 1);
    }
}
