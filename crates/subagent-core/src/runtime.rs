//! The handle to a runtime, and starting runs.

mod host;
mod retry;
mod waiting;
mod worktrees;

use std::sync::Arc;

use subagent_announce::Secrets;
use subagent_plan::{PlanError, Planner, Requester, Spawn, derive_run_id, run_header};
use subagent_protocol::{Channel, Outgoing, RunId, RunResult, ToolSpec};
use subagent_store::{Admission, Backlog, Delivery, NewSession, RunRecord, Store, StoreError};

use crate::shared::{AnyTool, Life, Shared};
use crate::{Error, EventKind, Events, RuntimeBuilder};

/// A handle to a runtime. Clones are cheap, and when the last is dropped the runtime hands its work back.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) shared: Arc<Shared>,
    _owner: Option<Arc<StopOnDrop>>,
}

struct StopOnDrop(Arc<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.life.send_modify(|life| *life = Life::Stopping.max(*life));
    }
}

impl Runtime {
    /// Starts setting a runtime up on `store`.
    pub fn builder(store: impl Store + 'static) -> RuntimeBuilder {
        RuntimeBuilder::new(Arc::new(store))
    }

    pub(crate) fn owning(shared: Arc<Shared>) -> Self {
        Self { _owner: Some(Arc::new(StopOnDrop(shared.clone()))), shared }
    }

    /// A handle for the runtime's own tasks, which must not keep it running.
    pub(crate) fn borrowed(&self) -> Self {
        Self { shared: self.shared.clone(), _owner: None }
    }

    /// Starts a child. When this returns, the run is stored and will be finished.
    pub async fn spawn(&self, spawn: Spawn) -> Result<RunResult, Error> {
        self.spawn_for(None, &spawn).await
    }

    /// Starts a child of a session, or of the caller.
    pub async fn spawn_for(
        &self,
        requester: Option<Requester<'_>>,
        spawn: &Spawn,
    ) -> Result<RunResult, Error> {
        match self.shared.planner.child(spawn, requester).await {
            Ok(planned) => self.admit(planned).await,
            Err(error) => self.earlier_run(spawn, error).await,
        }
    }

    /// A repeat must find its run even if the plan, which was good at first, now has an `error`.
    async fn earlier_run(&self, spawn: &Spawn, error: PlanError) -> Result<RunResult, Error> {
        let Some(key) = &spawn.idempotency_key else { return Err(error.into()) };
        match self.record(&derive_run_id(key)).await {
            Err(Error::UnknownRun(_)) => Err(error.into()),
            earlier => Ok(earlier?.result),
        }
    }

    /// Like [`spawn_for`](Self::spawn_for), but a child that cannot start enters the audit as `error` / `invalid`.
    pub async fn spawn_or_record(
        &self,
        requester: Option<Requester<'_>>,
        spawn: &Spawn,
    ) -> Result<RunResult, Error> {
        match self.spawn_for(requester, spawn).await {
            Err(Error::Invalid(cause)) => {
                self.admit(self.shared.planner.failed_child(spawn, requester, &cause)?).await
            }
            started => started,
        }
    }

    async fn admit(&self, mut new: NewSession) -> Result<RunResult, Error> {
        if let Some(scope) = self.shared.scope()
            && new.session.lineage.is_empty()
        {
            scope.clone_into(&mut new.session.scope);
        }
        let session = new.session.clone();
        let run = new.run.clone().unwrap_or_default();
        let limit = new.max_children;
        let admission = self.shared.store.create(new).await;
        match self.confirm(admission, Some(run.id())).await? {
            Admission::Accepted if run.result.status.is_terminal() => Ok(run.result),
            Admission::Accepted => {
                tracing::debug!(run = %run.id(), session = %session.key, "run accepted");
                self.shared.emit(&session, &run_header(&run), || EventKind::Accepted);
                Ok(run.result)
            }
            Admission::Exists => Ok(self.record(run.id()).await?.result),
            refusal => Err(self.refused(refusal, &run, limit).await),
        }
    }

    /// Even a call that failed may have stored its run, and a caller who was told otherwise would start it twice.
    pub(crate) async fn confirm(
        &self,
        admission: Result<Admission, StoreError>,
        opened: Option<&RunId>,
    ) -> Result<Admission, StoreError> {
        self.shared.work_is_due.notify_one();
        match (admission, opened) {
            (Err(error), Some(run)) if error.is_transient() => {
                self.record(run).await.map(|_| Admission::Accepted).map_err(|_| error)
            }
            (admission, _) => admission,
        }
    }

    /// Waits until no run of this runtime's scope is live, and its replies are delivered or given up.
    pub async fn settled(&self) -> Result<(), Error> {
        let delivers = !self.shared.settings.channels.is_empty();
        self.until(|left, _| {
            left.sessions == 0 && left.runs == 0 && (left.messages == 0 || !delivers)
        })
        .await
    }

    /// Waits until no worker is at work, nothing is due that this one can do, and no run waits to try again.
    pub async fn drained(&self) -> Result<(), Error> {
        self.until(|left, busy| !busy && left.claimed == 0 && left.retrying == 0).await
    }

    async fn until(&self, done: impl Fn(Backlog, bool) -> bool) -> Result<(), Error> {
        let shared = &*self.shared;
        let mut busy = shared.busy.subscribe();
        shared.work_is_due.notify_one();
        loop {
            tokio::select! {
                _ = busy.changed() => {}
                () = shared.reaches(Life::Stopped) => return Err(Error::ShutDown),
            }
            if *busy.borrow_and_update() {
                continue;
            }
            let backlog = shared.retry(|| shared.store.backlog(shared.scope())).await?;
            if done(backlog, *busy.borrow()) {
                return Ok(());
            }
        }
    }

    /// Stops working, and leaves every unfinished run ready for the next worker.
    ///
    /// Model calls are dropped. A tool with side effects gets ten seconds to finish.
    pub async fn shutdown(&self) {
        drop(StopOnDrop(self.shared.clone()));
        self.shared.reaches(Life::Stopped).await;
    }

    /// What happens in this runtime from now on.
    pub fn events(&self) -> Events {
        Events::new(self.shared.events.subscribe())
    }

    /// The agents, their profiles and skills, and what a task would be granted.
    pub fn planner(&self) -> &Planner {
        &self.shared.planner
    }

    /// The store, for queries.
    pub fn store(&self) -> &dyn Store {
        &*self.shared.store
    }

    /// The credentials to mask in whatever is shown.
    pub fn secrets(&self) -> &Secrets {
        &self.shared.planner.secrets
    }

    /// The channel `name`.
    pub fn channel(&self, name: &str) -> Option<&dyn Channel> {
        self.shared.channel(name)
    }

    /// Sends a message that belongs to no run, such as the answer to a command, through the outbox.
    pub async fn deliver(&self, message: Outgoing) -> Result<(), Error> {
        Ok(self.shared.enqueue(message).await?)
    }

    /// Tries an outbox message afresh. Returns whether the outbox holds that key.
    pub async fn redeliver(&self, key: &str) -> Result<bool, Error> {
        let is_known = self.store().settle(key, Delivery::Retry).await?;
        self.shared.work_is_due.notify_one();
        Ok(is_known)
    }

    pub(crate) async fn refused(
        &self,
        admission: Admission,
        run: &RunRecord,
        max_children: Option<u32>,
    ) -> Error {
        Error::Invalid(match (admission, max_children) {
            (Admission::OverBudget, _) => {
                let why = self.overspent(&run.accounts).await.ok().flatten();
                PlanError::OverBudget(why.unwrap_or_else(|| "the budget is spent".to_owned()))
            }
            (Admission::TooManyChildren, Some(limit)) => PlanError::Forbidden(format!(
                "this session already has {limit} live children (maxChildrenPerAgent); wait for one, or kill one"
            )),
            _ => PlanError::Forbidden("the requester's run is over or being stopped".to_owned()),
        })
    }

    /// Describes the tool `name`.
    pub fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.shared.tools.get(name).map(AnyTool::spec)
    }
}
