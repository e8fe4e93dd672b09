//! The one loop: ask what is next, perform it, and commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use subagent_decision::{Action, Exit, Milestone, Moment, State};
use subagent_protocol::{RunId, SessionKey};
use subagent_store::{Claim, StoreError};
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::Instrument;

use super::dispatcher::StillHeld;
use super::interruption::Interruption;
use crate::audit::by_id;
use crate::extension::Remarks;
use crate::panics::contain;
use crate::shared::{Life, Shared};
use crate::{EventKind, Notice, RunContext, Runtime, Work};

/// A session that was abandoned is tried again after this long. It doubles with each crash, six times at most.
const FIRST_BACKOFF: Duration = Duration::from_secs(1);

/// Carries out what is decided for one claimed session.
pub(super) struct Driver {
    pub(super) runtime: Runtime,
    pub(super) state: State,
    /// The session's runs that have been ordered to stop.
    pub(super) stop_orders: watch::Receiver<Vec<RunId>>,
    /// The store's time, and when that was read.
    pub(super) clock: (i64, Instant),
    /// Whether a plain tool was called for the open run under this claim.
    pub(super) used_tools: bool,
    /// What the extensions have said during the action at hand.
    remarks: Remarks,
    /// Whether the session has been through a crash, and has made no progress since.
    has_crashed: bool,
}

/// Why an action came to no outcome.
pub(super) enum Halt {
    Interrupted(Interruption),
    Store(StoreError),
}

impl From<Interruption> for Halt {
    fn from(interruption: Interruption) -> Self {
        Self::Interrupted(interruption)
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl Driver {
    async fn run(&mut self) -> Result<Exit, StoreError> {
        loop {
            let action = self.state.next(self.moment());
            tracing::trace!(action = action.name());
            match action {
                Action::Leave(exit) => return Ok(exit),
                Action::Commit => self.commit().await?,
                action => {
                    let first_open_step = self.first_open_step();
                    let outcome = self.perform(action).await;
                    let remarks = self.remarks.take();
                    match outcome {
                        Ok(()) => {
                            for remark in remarks {
                                self.state.remark(remark);
                            }
                            self.emit_progress(first_open_step);
                        }
                        Err(Halt::Interrupted(interruption)) => self.interrupted(interruption),
                        Err(Halt::Store(error)) => return Err(error),
                    }
                }
            }
        }
    }

    /// Performs one action, and gives its outcome to the state.
    async fn perform(&mut self, action: Action) -> Result<(), Halt> {
        match action {
            Action::Apply(change) => self.state.apply(change),
            Action::CheckWorker => self.check_worker().await?,
            Action::ListChildren => self.list_children().await?,
            Action::LoadModel(name) => self.load_model(name).await?,
            Action::DescribeModel => self.describe_model().await?,
            Action::LoadBlobs(hashes) => self.load_blobs(hashes).await?,
            Action::CheckOutage => self.check_outage(),
            Action::Sleep(pause) => self.sleep(pause).await?,
            Action::ReadSpending(accounts) => self.read_spending(&accounts).await?,
            Action::ReviewInput => self.review_input().await?,
            Action::ReviewSummary => self.review_summary().await?,
            Action::ConsultOnCalls(calls) => self.consult_on_calls(&calls).await?,
            Action::ReviewRequest => self.review_request().await?,
            Action::CallModel => self.call_model().await?,
            Action::ReviewCalls(calls) => self.review_calls(calls).await?,
            Action::RequestApproval(call) => self.request_approval(&call).await?,
            Action::CallTools(calls) => self.call_tools(&calls).await?,
            Action::RunProgram(news) => self.run_program(&news).await?,
            Action::ReviewAnswer => self.review_answer().await?,
            Action::End(conclusion) => self.end_run(*conclusion).await?,
            Action::LoadRun(run) => self.load_run(&run).await?,
            // Processes and pages cannot move, so their run must come back here.
            Action::Park => self.state.park(self.holding_tools().is_some()),
            Action::HandBack(exit) => {
                self.free_tools().await;
                self.state.hand_back(exit);
            }
            unknown => self.state.hand_back(Exit::Lacks(format!("the action {}", unknown.name()))),
        }
        Ok(())
    }

    /// A commit is never cancelled, and is repeated until it is answered.
    async fn commit(&mut self) -> Result<(), StoreError> {
        let commit = Arc::new(self.state.take_commit());
        let shared = self.runtime.shared.clone();
        let has_said_full = AtomicBool::new(false);
        let (record, run) = (self.state.record(), self.state.session().header());
        let attempt = || async {
            let answer = shared.store.commit(commit.clone()).await;
            if let Err(error @ StoreError::Full { .. }) = &answer
                && let Some(run) = run
                && !has_said_full.swap(true, Ordering::Relaxed)
            {
                shared.emit(record, run, || {
                    EventKind::Notice(Notice::Waiting(format!("Waiting for space: {error}.")))
                });
            }
            answer
        };
        let answer = shared.retry(|| Box::pin(attempt())).await?;
        self.clock = (answer.now, Instant::now());
        // A worker holds one suspect of a crash at a time, so the next may be waiting for this one's progress.
        let is_cleared = commit.progress && std::mem::take(&mut self.has_crashed);
        let frees_work = is_cleared || !commit.outgoing.is_empty() || commit.end.is_some();
        // After a release the dispatcher looks for work anyway.
        if commit.interim_report.is_some() || (commit.release.is_none() && frees_work) {
            shared.work_is_due.notify_one();
        }
        self.publish_waits(&commit)?;
        match self.state.committed(&commit, answer) {
            Some(Milestone::Parked) => {
                tracing::debug!("parked");
                self.emit(|| EventKind::Waiting);
                self.free_tools_later();
            }
            Some(Milestone::Ended(run, result)) => {
                tracing::debug!(run = %run.run, status = %result.status, "run ended");
                shared.emit(self.state.record(), &run, || EventKind::Ended(result.clone()));
                if let Some(waiter) = shared.waiters.get(&run.run) {
                    waiter.send_replace(Some(*result));
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn moment(&self) -> Moment {
        let shared = self.shared();
        let mut moment = Moment::default();
        moment.now = self.now();
        moment.shutting_down = *shared.life.borrow() != Life::Running;
        moment.chance = fastrand::f64();
        if let Some(pauses) = shared.provider_pauses.get()
            && let Some(model) = self.state.model()
            && let Some(until) = pauses.get(model.provider())
        {
            moment.provider_wait = until.saturating_duration_since(Instant::now());
        }
        moment
    }

    /// The store's time, in Unix milliseconds.
    pub(super) fn now(&self) -> i64 {
        let (time, read_at) = self.clock;
        time.saturating_add(read_at.elapsed().as_millis() as i64)
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.runtime.shared
    }

    /// The open run, as extensions see it. Every action that consults them has one.
    pub(super) fn context(&self) -> Result<RunContext<'_>, StoreError> {
        match self.state.session().header() {
            Some(header) => Ok(RunContext {
                runtime: &self.runtime,
                state: &self.state,
                header,
                remarks: &self.remarks,
            }),
            None => {
                Err(StoreError::Damaged(format!("{} has no open run", self.state.record().key)))
            }
        }
    }

    async fn load_run(&mut self, run: &RunId) -> Result<(), StoreError> {
        let shared = self.shared();
        let Some(record) = shared.retry(|| shared.store.runs(by_id(run))).await?.pop() else {
            return Err(StoreError::Damaged(format!("the killed run {run} has no record")));
        };
        self.state.run_loaded(&record);
        Ok(())
    }

    pub(super) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        if let Some(run) = self.state.session().header() {
            self.shared().emit(self.state.record(), run, kind);
        }
    }

    pub(super) fn emit_step(&self, index: usize) {
        if let Some(step) = self.state.session().steps().get(index) {
            self.emit(|| EventKind::Step { index, step: step.clone() });
        }
    }

    fn first_open_step(&self) -> Option<usize> {
        self.state.session().open_calls().next().map(|open| open.step)
    }

    /// Reports the new notices, and the steps that have got their results since `first` was the first open one.
    fn emit_progress(&mut self, first: Option<usize>) {
        for notice in self.state.take_notices() {
            tracing::debug!("{}", notice.text());
            self.emit(|| EventKind::Notice(notice));
        }
        let Some(first) = first else { return };
        let end = self.first_open_step().unwrap_or(self.state.session().steps().len());
        for index in first..end {
            self.emit_step(index);
        }
    }

    /// Tidies up after a claim that ends without a commit.
    fn let_go(&self) {
        // If the reply to the commit that ended the run was lost, only the store knows.
        if let Some(run) = self.state.session().header() {
            self.shared().wake_waiter(&run.run);
        }
        self.free_tools_later();
        self.reset_program();
    }
}

/// Works on a claimed session until it is given up.
pub(super) async fn drive(
    runtime: Runtime,
    claim: Claim,
    stop_orders: watch::Receiver<Vec<RunId>>,
) -> Result<Exit, StillHeld> {
    let shared = runtime.shared.clone();
    let session = claim.session.key.clone();
    let (epoch, crashes) = (claim.epoch, claim.crashes);
    let span = tracing::debug_span!("session", key = %session);
    tracing::debug!(parent: &span, entries = claim.journal.len(), crashes, "claimed");

    let work = &shared.settings.work;
    let in_scope = *work != Work::Kills && work.covers(&claim.session);
    let may_work = in_scope && (claim.slotted || claim.session.depth == 0);
    let clock = (claim.state.now, Instant::now());
    let state = State::new(shared.worker.clone(), claim, may_work);
    let mut driver = Driver {
        runtime,
        state,
        stop_orders,
        clock,
        used_tools: false,
        remarks: Remarks::default(),
        has_crashed: crashes > 0,
    };

    let failure = match contain(driver.run().instrument(span)).await {
        Ok(Ok(exit)) => return Ok(exit),
        Ok(Err(error)) => Ok(error),
        Err(panic) => Err(panic),
    };
    driver.let_go();
    match failure {
        Ok(StoreError::Fenced) => return Ok(Exit::Done),
        // A store that is away is waited for, so this is a shutdown, and no fault of the session's.
        Ok(error) if error.is_transient() => {
            tracing::error!("work on {session} has stopped: {error}");
            return Err(StillHeld);
        }
        Ok(error) => tracing::error!("work on {session} has stopped: {error}"),
        Err(panic) => tracing::error!("work on {session} has stopped at a panic: {panic}"),
    }
    abandon(&shared, &session, epoch, crashes).await
}

/// Gives a session up as a crash would, so that a fault that comes again wedges the run instead of repeating paid calls.
async fn abandon(
    shared: &Shared,
    session: &SessionKey,
    epoch: i64,
    crashes: u32,
) -> Result<Exit, StillHeld> {
    let backoff = FIRST_BACKOFF * 2u32.pow(crashes.min(6));
    if shared.retry(|| shared.store.abandon(session, epoch, backoff)).await == Ok(true) {
        return Ok(Exit::Done);
    }
    // This store cannot back off by itself, so the claim is kept for that long.
    let _ = tokio::time::timeout(backoff, shared.reaches(Life::Stopping)).await;
    Err(StillHeld)
}
