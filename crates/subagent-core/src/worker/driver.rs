//! The one loop: ask the session what is next, do it, and commit.

use std::time::Duration;

use subagent_announce::{Completion, Requester};
use subagent_plan::{derive_run_id, opening};
use subagent_protocol::{Reason, Route, RunId, Status, ToolSpec};
use subagent_session::{Ending, Entry, Next, Role, Source};
use subagent_store::{Claim, Commit, Release, StoreError};
use tokio::sync::watch;

use super::Exit;
use super::lease::Lease;
use crate::conversation::turn;
use crate::shared::{AnyTool, Life};
use crate::{EventKind, Runtime, Work};

pub(super) struct Driver {
    pub(super) runtime: Runtime,
    pub(super) lease: Lease,
    /// The session's runs that have been ordered to stop.
    stopping: watch::Receiver<Vec<RunId>>,
    /// Whether the claim allows more than ending runs.
    may_work: bool,
    /// Whether a plain tool was called for the open run under this claim.
    pub(super) used_tools: bool,
}

/// Whether the driver still holds the session.
#[derive(PartialEq, Eq)]
pub(super) enum Flow {
    GoOn,
    Released,
}

impl Flow {
    pub(super) fn released_if(released: bool) -> Self {
        if released { Self::Released } else { Self::GoOn }
    }
}

/// Why an effect was given up.
pub(super) enum Interruption {
    Stop,
    Deadline(i64),
    Shutdown,
}

pub(super) async fn drive(
    runtime: Runtime,
    claim: Claim,
    stopping: watch::Receiver<Vec<RunId>>,
) -> Exit {
    let shared = runtime.shared.clone();
    let (key, needs, mut hand_back) =
        (claim.session.key.clone(), claim.session.needs.clone(), Commit::first_of(&claim));
    let work = &shared.settings.work;
    let in_scope = *work != Work::Kills && work.covers(&claim.session);
    let may_work = in_scope && (claim.slotted || claim.session.depth == 0);
    let lease = match Lease::new(shared.clone(), claim) {
        Ok(lease) => lease,
        Err(error) => {
            tracing::error!("{key} is left for another worker: {error}");
            hand_back.release = Some(Release::Ready);
            let released =
                shared.store.commit(hand_back.into()).await.is_ok_and(|state| state.closed);
            return if released { Exit::Unmet(needs) } else { Exit::Abandoned };
        }
    };
    let mut driver = Driver { runtime, lease, stopping, may_work, used_tools: false };
    driver.run().await.unwrap_or_else(|error| {
        // If the reply to the commit that ended the run was lost, only the store knows.
        driver
            .lease
            .session
            .opening()
            .and_then(|run| shared.waiters.get(&run.run))
            .inspect(|waiter| waiter.send_modify(|_| {}));
        driver.free_tools_later();
        if error == StoreError::Fenced {
            return Exit::Done;
        }
        tracing::error!("work on {key} has stopped: {error}");
        Exit::Abandoned
    })
}

impl Driver {
    async fn run(&mut self) -> Result<Exit, StoreError> {
        let (mut exit, mut unchecked) = (Exit::Done, true);
        loop {
            self.lease.facts.now = self.lease.now();
            let mut next = self.lease.session.next(&self.lease.facts);
            let mut structured = None;
            if matches!(&next, Next::End(ending) if ending.is_success()) {
                match self.check_answer() {
                    Ok(value) => structured = value,
                    Err(problem) => next = self.lease.session.correct(&problem),
                }
            }
            unchecked |= self.lease.session.opening().is_none();
            let is_work = matches!(next, Next::Start | Next::CallModel | Next::RunTools);
            if is_work
                && self.may_work
                && std::mem::take(&mut unchecked)
                && let Some(lacking) = self.lacking().await
            {
                // A process that works on its own tree has no one to leave it to.
                if matches!(self.lease.shared.settings.work, Work::Scope(_) | Work::Subtree(_)) {
                    let why = format!("the run cannot go on without {lacking}");
                    (next, unchecked) = (Next::End(Ending::error(Reason::Invalid, why)), true);
                } else {
                    tracing::warn!(
                        "{} is left for a worker that has {lacking}",
                        self.lease.record.key
                    );
                    (self.may_work, exit) = (false, Exit::Unmet(self.lease.record.needs.clone()));
                }
            }
            let flow = match next {
                _ if is_work
                    && (!self.may_work || *self.lease.shared.life.borrow() != Life::Running) =>
                {
                    self.free_tools().await;
                    Flow::released_if(self.lease.release(Release::Ready).await?)
                }
                Next::Record { entries, letter } => {
                    letter.into_iter().for_each(|letter| self.lease.consume(letter));
                    self.lease.record_all(entries).map(|()| Flow::GoOn)?
                }
                Next::Announce(letters) => self.announce(&letters).map(|()| Flow::GoOn)?,
                Next::OpenTurn(route) => self.open_turn(route).map(|()| Flow::GoOn)?,
                Next::Start => {
                    self.lease.set_status(Status::Running);
                    self.lease
                        .record(Entry::Start { at: self.lease.facts.now })
                        .map(|()| Flow::GoOn)?
                }
                Next::CallModel => self.call_model().await?,
                Next::RunTools => self.run_tools().await?,
                Next::End(ending) => self.finish(ending, structured).await?,
                Next::Park => self.park().await?,
                unknown => {
                    tracing::error!("a newer worker is needed for the step {unknown:?}");
                    exit = Exit::Unmet(self.lease.record.needs.clone());
                    Flow::released_if(self.lease.release(Release::Ready).await?)
                }
            };
            if flow == Flow::Released {
                return Ok(exit);
            }
        }
    }

    /// What the session needs and this worker has not. A conversation makes do with the tools that there are.
    async fn lacking(&self) -> Option<String> {
        let Lease { shared, record, frozen, session, .. } = &self.lease;
        let missing_tool =
            frozen.grant.tools().iter().find(|tool| !shared.tools.contains_key(*tool));
        if shared.planner.agent(Some(&record.agent)).is_err() {
            Some(format!("the agent {}", record.agent))
        } else if let Some(tool) = missing_tool.filter(|_| record.depth > 0) {
            Some(format!("the tool {tool}"))
        } else if let Err(error) = shared.planner.model(&record.agent, session.model()) {
            Some(format!("its model ({error})"))
        } else if let Some(why) = shared.planner.missing_sandbox(frozen.requires_sandbox).await {
            Some(format!("a sandbox ({why})"))
        } else if let Some(checkout) = &frozen.checkout {
            let Some(worktrees) = &shared.planner.worktrees else {
                return Some("git worktrees".to_owned());
            };
            worktrees
                .ensure(checkout)
                .await
                .err()
                .map(|problem| format!("its worktree ({problem})"))
        } else {
            (!frozen.workspace.is_dir())
                .then(|| format!("the folder {}", frozen.workspace.display()))
        }
    }

    fn announce(&mut self, letters: &[i64]) -> Result<(), StoreError> {
        let lease = &mut self.lease;
        let requester = if lease.session.setup().role == Role::TopLevel {
            Requester::TopLevel
        } else {
            Requester::Nested
        };
        for id in letters {
            let Some(child) = lease
                .facts
                .inbox
                .iter()
                .find(|letter| letter.id == *id)
                .and_then(|l| l.completion())
            else {
                continue;
            };
            let block = Completion::new(&child.result)
                .requester(requester)
                .session_id(child.session_id.as_str())
                .transcript(child.transcript.as_deref())
                .last_tool_result(child.last_tool_result.as_deref())
                .live_siblings(lease.facts.live_children as usize)
                .render(&lease.shared.settings.secrets);
            lease.record(Entry::input(Source::Announce(child.result.run_id.clone()), block))?;
            lease.consume(*id);
        }
        Ok(())
    }

    fn open_turn(&mut self, route: Option<Route>) -> Result<(), StoreError> {
        let lease = &mut self.lease;
        let id =
            derive_run_id(&format!("{}/turn/{}", lease.record.id, lease.session.journal_length()));
        let mut run = turn(id, &lease.record, "results of subagents", route);
        run.accounts.extend(
            lease.facts.inbox.first().and_then(|letter| letter.completion()?.account.clone()),
        );
        if let (true, Ok(agent)) =
            (run.accounts.is_empty(), lease.shared.planner.agent(Some(&lease.record.agent)))
        {
            run.accounts.push(agent.root_account(run.id().clone(), Default::default()));
        }
        lease.record(Entry::Open(opening(&run)))?;
        lease.pending.opens = Some(run);
        Ok(())
    }

    pub(super) async fn park(&mut self) -> Result<Flow, StoreError> {
        self.lease.set_status(Status::Waiting);
        self.lease.pending.progress = true;
        // Processes and pages cannot move, so their run must come back here.
        let park = if self.holding_tools().is_some() { Release::Keep } else { Release::Park };
        let parked = self.lease.release(park(self.lease.session.deadline())).await?;
        if parked {
            self.lease.emit(|| EventKind::Waiting);
            self.free_tools_later();
        }
        Ok(Flow::released_if(parked))
    }

    /// The granted tools that the model sees and may call, with the tokens that each adds to a request.
    pub(super) fn offered(&self) -> impl Iterator<Item = &(AnyTool, u64)> {
        let Lease { shared, frozen, .. } = &self.lease;
        let is_loaded =
            |spec: &ToolSpec| !spec.sets.iter().any(|set| frozen.unloaded.contains(set));
        frozen
            .grant
            .tools()
            .iter()
            .filter_map(|name| shared.tools.get(name))
            .filter(move |(tool, _)| is_loaded(tool.spec()))
    }

    /// Runs an effect until a kill, the run's deadline, or `grace` after a shutdown.
    pub(super) async fn guarded<T>(
        &self,
        grace: Duration,
        effect: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        let lease = &self.lease;
        let mut stopping = self.stopping.clone();
        let stopped = async {
            let is_this_run = |runs: &Vec<RunId>| {
                lease.session.opening().is_some_and(|run| runs.contains(&run.run))
            };
            let _ = stopping.wait_for(is_this_run).await;
        };
        let deadline = async {
            let Some(deadline) = lease.session.deadline() else {
                return std::future::pending().await;
            };
            let left = deadline.saturating_sub(lease.now()).max(0).unsigned_abs();
            tokio::time::sleep(Duration::from_millis(left)).await;
            deadline
        };
        let shut_down = async {
            lease.shared.reaches(Life::Stopping).await;
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            biased;
            () = stopped => Err(Interruption::Stop),
            value = effect => Ok(value),
            at = deadline => Err(Interruption::Deadline(at)),
            () = shut_down => Err(Interruption::Shutdown),
        }
    }

    /// Brings the cause into the facts, so that the session decides what comes of it.
    pub(super) async fn interrupted(
        &mut self,
        interruption: Interruption,
    ) -> Result<Flow, StoreError> {
        match interruption {
            Interruption::Stop => self.lease.commit().await.map(drop)?,
            Interruption::Deadline(at) => self.lease.facts.now = self.lease.facts.now.max(at),
            Interruption::Shutdown => {}
        }
        Ok(Flow::GoOn)
    }
}
