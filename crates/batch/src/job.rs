//! Bringing one task of a batch to an end.

use subagent_core::{Error, Runtime, Spawn};
use subagent_plan::derive_run_id;
use subagent_protocol::{Cancellation, Reason, RunResult, Status, Task};

use crate::Finished;
use crate::window::Evidence;

pub(crate) struct Job {
    pub(crate) runtime: Runtime,
    pub(crate) batch: String,
    pub(crate) index: u64,
    pub(crate) line: u64,
    /// Whether the task may have been tried before.
    pub(crate) is_resumed: bool,
    /// Ends the job's waits, but never a spawn that is on its way to the store.
    pub(crate) halt: Cancellation,
}

pub(crate) struct Ended {
    pub(crate) finished: Finished,
    pub(crate) evidence: Evidence,
}

impl Job {
    /// Returns `None` if the batch was halted first.
    pub(crate) async fn run(self, task: Task) -> Result<Option<Ended>, Error> {
        let mut attempt = 0;
        let mut provider_failed_before = false;
        while let Some(mut earlier) = self.earlier_attempt(attempt).await? {
            if earlier.status == Status::Success {
                return Ok(Some(self.ended(earlier, Evidence::Nothing)));
            }
            if !earlier.status.is_terminal() {
                let Some(result) = self.wait(&earlier).await? else { return Ok(None) };
                if !was_lost(&result) {
                    let evidence = evidence(&result, provider_failed_before);
                    return Ok(Some(self.ended(result, evidence)));
                }
                earlier = result;
            }
            provider_failed_before |= earlier.reason == Some(Reason::Provider);
            attempt += 1;
        }

        let mut spawn = Spawn::blocking(task);
        spawn.group = Some((self.batch.clone(), self.index));
        spawn.idempotency_key = Some(self.idempotency_key(attempt));
        let accepted = self.runtime.spawn(spawn).await?;
        let Some(result) = self.wait(&accepted).await? else { return Ok(None) };
        let evidence = evidence(&result, provider_failed_before);
        Ok(Some(self.ended(result, evidence)))
    }

    fn idempotency_key(&self, attempt: u32) -> String {
        format!("batch/{}/{}/{attempt}", self.batch, self.line)
    }

    async fn earlier_attempt(&self, attempt: u32) -> Result<Option<RunResult>, Error> {
        if !self.is_resumed {
            return Ok(None);
        }
        match self.runtime.record(&derive_run_id(&self.idempotency_key(attempt))).await {
            Ok(record) => Ok(Some(record.result)),
            Err(Error::UnknownRun(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn wait(&self, run: &RunResult) -> Result<Option<RunResult>, Error> {
        tokio::select! {
            result = self.runtime.wait(&run.run_id) => result.map(Some),
            () = self.halt.cancelled() => Ok(None),
        }
    }

    fn ended(&self, result: RunResult, evidence: Evidence) -> Ended {
        Ended { finished: Finished { index: self.index, line: self.line, result }, evidence }
    }
}

/// These two endings tell of the process that died, and not of the task.
fn was_lost(result: &RunResult) -> bool {
    result.status == Status::Unknown || result.reason == Some(Reason::Wedged)
}

fn evidence(result: &RunResult, provider_failed_before: bool) -> Evidence {
    match result.reason {
        Some(Reason::Provider) if provider_failed_before => Evidence::Nothing,
        Some(Reason::Provider) => Evidence::Fails,
        _ if result.usage.input_tokens > 0 => Evidence::Answers,
        _ => Evidence::Nothing,
    }
}
