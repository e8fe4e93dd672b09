//! Bringing one task of a batch to an end.

use subagent_core::{Changes, Error, Runtime, Spawn};
use subagent_plan::derive_run_id;
use subagent_protocol::{Cancellation, Reason, RunResult, Status, Task, Usage};
use subagent_store::RunQuery;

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
    /// What the attempts before the last one used.
    pub(crate) earlier_usage: Usage,
}

/// What has been tried for a task.
#[derive(Default)]
struct History {
    /// Oldest first.
    attempts: Vec<RunResult>,
    /// How many sessions they took.
    sessions: u32,
    /// Whether the last session has since been given other work, and so is no longer the task's.
    is_diverted: bool,
}

impl Job {
    /// Returns `None` if the batch was halted first.
    pub(crate) async fn run(self, task: Task) -> Result<Option<Ended>, Error> {
        // The large steps are boxed, so that a job is cheap to start and small while it waits.
        let mut history = Box::pin(self.history()).await?;
        if let Some(last) = history.attempts.pop() {
            if last.status == Status::Success {
                return Ok(Some(self.ended(last, Evidence::Nothing, &history)));
            }
            let was_live = !last.status.is_terminal();
            let Some(last) = self.wait(&last).await? else { return Ok(None) };
            if was_live && !was_lost(&last) {
                let evidence = evidence(&last, &history);
                return Ok(Some(self.ended(last, evidence, &history)));
            }
            history.attempts.push(last);
        }
        let Some(result) = self.next_attempt(task, &history).await? else { return Ok(None) };
        let evidence = evidence(&result, &history);
        Ok(Some(self.ended(result, evidence, &history)))
    }

    /// Goes on from the last attempt if that had said or done anything. Otherwise nothing is lost by a fresh start, which takes
    /// today's config.
    async fn next_attempt(
        &self,
        task: Task,
        history: &History,
    ) -> Result<Option<RunResult>, Error> {
        if let Some(last) = history.attempts.last()
            && !history.is_diverted
            && history.attempts.iter().any(|attempt| has_work_for(attempt, last))
        {
            let accepted = Box::pin(self.runtime.retry(&last.run_id, &Changes::default())).await?;
            return self.wait(&accepted).await;
        }
        let mut spawn = Spawn::blocking(task);
        spawn.group = Some((self.batch.clone(), self.index));
        spawn.idempotency_key = Some(self.idempotency_key(history.sessions));
        self.runtime.run_unless(spawn, &self.halt).await
    }

    fn idempotency_key(&self, session: u32) -> String {
        format!("batch/{}/{}/{session}", self.batch, self.line)
    }

    async fn history(&self) -> Result<History, Error> {
        let mut history = History::default();
        if !self.is_resumed {
            return Ok(history);
        }
        loop {
            let id = derive_run_id(&self.idempotency_key(history.sessions));
            let first = match self.runtime.record(&id).await {
                Err(Error::UnknownRun(_)) => return Ok(history),
                first => first?.result,
            };
            history.sessions += 1;
            if first.status == Status::Success {
                history.attempts.push(first);
                return Ok(history);
            }
            let query = RunQuery::with(|query| query.session = Some(first.session_key));
            for run in self.runtime.store().runs(query).await?.into_iter().rev() {
                history.is_diverted = run.group.as_ref() != Some(&self.batch);
                if !history.is_diverted {
                    history.attempts.push(run.result);
                }
            }
            if history.attempts.last().is_some_and(|last| last.status == Status::Success) {
                return Ok(history);
            }
        }
    }

    async fn wait(&self, run: &RunResult) -> Result<Option<RunResult>, Error> {
        tokio::select! {
            result = self.runtime.wait(&run.run_id) => result.map(Some),
            () = self.halt.cancelled() => Ok(None),
        }
    }

    fn ended(&self, result: RunResult, evidence: Evidence, earlier: &History) -> Ended {
        let mut earlier_usage = Usage::default();
        for attempt in &earlier.attempts {
            earlier_usage += attempt.usage;
        }
        let finished = Finished { index: self.index, line: self.line, result };
        Ended { finished, evidence, earlier_usage }
    }
}

/// Whether `attempt` left work that a retry of `last` would keep.
fn has_work_for(attempt: &RunResult, last: &RunResult) -> bool {
    attempt.session_key == last.session_key && attempt.partial.is_some()
}

/// These two endings tell of the process that died, and not of the task.
fn was_lost(result: &RunResult) -> bool {
    result.status == Status::Unknown || result.reason == Some(Reason::Wedged)
}

fn evidence(result: &RunResult, earlier: &History) -> Evidence {
    let provider_failed_before =
        earlier.attempts.iter().any(|attempt| attempt.reason == Some(Reason::Provider));
    match result.reason {
        Some(Reason::Provider) if provider_failed_before => Evidence::Nothing,
        Some(Reason::Provider) => Evidence::Fails,
        _ if result.usage.input_tokens > 0 => Evidence::Answers,
        _ => Evidence::Nothing,
    }
}
