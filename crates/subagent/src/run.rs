//! One run, after it has started.

use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;
use subagent_core::{Changes, Event, EventKind, Events};
use subagent_protocol::{RunId, RunResult, Status};

use crate::{Error, Result, Subagent};

/// How long a run may make no event before the store is asked whether it is over.
const QUIET: Duration = Duration::from_millis(250);

/// Takes the answer out of a successful run's result.
pub(crate) type Reader<T> = fn(&RunResult) -> serde_json::Result<T>;

pub(crate) fn read_text(result: &RunResult) -> serde_json::Result<String> {
    Ok(result.output.clone())
}

pub(crate) fn read_typed<T: DeserializeOwned>(result: &RunResult) -> serde_json::Result<T> {
    // An answer of `null` comes back from the store as no value.
    T::deserialize(result.structured.as_ref().unwrap_or(&serde_json::Value::Null))
}

/// A stored run whose answer is a `T`. Dropping the handle does not stop the run.
pub struct Run<T = String> {
    app: Subagent,
    id: RunId,
    /// `None` once the run is known to be over.
    events: Option<Events>,
    read: Reader<T>,
}

impl<T> Run<T> {
    pub(crate) fn new(app: Subagent, id: RunId, events: Events, read: Reader<T>) -> Self {
        Self { app, id, events: Some(events), read }
    }

    /// The id, with which [`Subagent::run`] finds the run again in any process that shares the store.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Where the run stands now.
    pub async fn status(&self) -> Result<Status> {
        Ok(self.app.runtime().result(&self.id).await?.status)
    }

    /// Waits for the answer. It is an error unless the run succeeded.
    pub async fn answer(&self) -> Result<T> {
        let result = Box::new(self.result().await?);
        if result.status != Status::Success {
            return Err(Error::Run(result));
        }
        for warning in &result.warnings {
            tracing::warn!("run {}: {warning}", self.id);
        }
        (self.read)(&result).map_err(|source| Error::Answer { result, source })
    }

    /// Waits for the whole result, with its steps, cost and warnings. A run that fails is no error here.
    pub async fn result(&self) -> Result<RunResult> {
        Ok(self.app.runtime().wait(&self.id).await?)
    }

    /// Gets `message` into the run's next model request. It fails if the run is over.
    pub async fn steer(&self, message: &str) -> Result<()> {
        Ok(self.app.runtime().steer(&self.id, message).await?)
    }

    /// Kills the run and all below it, and returns its result.
    pub async fn kill(&self) -> Result<RunResult> {
        Ok(self.app.runtime().kill(&self.id).await?)
    }

    /// Starts a new run that goes on where this one failed or was stopped, and whose answer has the same type.
    pub async fn retry(&self, changes: Changes) -> Result<Self> {
        let events = self.app.events();
        let accepted = self.app.runtime().retry(&self.id, &changes).await?;
        Ok(Self::new(self.app.clone(), accepted.run_id, events, self.read))
    }

    /// The next event of this run or of one below it, or `None` once the run is over.
    ///
    /// Events show progress. A slow reader misses some, and work that another process does makes none here.
    pub async fn next_event(&mut self) -> Option<Event> {
        let events = self.events.as_mut()?;
        let over = async {
            tokio::time::sleep(QUIET).await;
            self.app.runtime().wait(&self.id).await
        };
        let event = tokio::select! {
            biased;
            event = next_in_tree(events, &self.id) => event,
            _ = over => None,
        };
        let is_last =
            |event: &Event| event.run_id == self.id && matches!(event.kind, EventKind::Ended(_));
        if event.as_ref().is_none_or(is_last) {
            self.events = None;
        }
        event
    }
}

async fn next_in_tree(events: &mut Events, top: &RunId) -> Option<Event> {
    loop {
        let event = events.next().await?;
        if event.run_id == *top || event.ancestors.contains(top) {
            return Some(event);
        }
    }
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Run").field("id", &self.id).finish_non_exhaustive()
    }
}
