//! What a session or a host sees and controls of its children, for tools and slash commands alike.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use subagent_announce::{History, HistoryOptions, history};
use subagent_core::{Error, Runtime};
use subagent_plan::Requester;
use subagent_protocol::{ArgumentError, RunResult, SessionKey, excerpt};
use subagent_session::transcript;
use subagent_store::{RunQuery, RunRecord};

use crate::Host;
use crate::target::resolve;

const WINDOW_MS: i64 = 30 * 60 * 1000;

/// Whoever lists and controls children.
#[derive(Clone, Copy)]
pub(crate) enum Owner<'a> {
    Session(Children<'a>),
    Host(&'a Host),
}

impl<'a> Owner<'a> {
    pub(crate) fn runtime(self) -> &'a Runtime {
        match self {
            Self::Session(children) => children.runtime,
            Self::Host(host) => host.runtime(),
        }
    }

    pub(crate) async fn window(self) -> Result<Vec<RunRecord>, Error> {
        match self {
            Self::Session(children) => children.window().await,
            Self::Host(host) => host.runs().await,
        }
    }

    pub(crate) async fn readable(self, target: &str) -> Result<RunRecord, Error> {
        match self {
            Self::Session(children) => children.descendant(target).await,
            Self::Host(host) => host.find(target).await,
        }
    }

    pub(crate) async fn steerable(self, target: &str) -> Result<RunRecord, Error> {
        match self {
            Self::Session(children) => children.steerable(target).await,
            Self::Host(host) => host.find(target).await,
        }
    }

    async fn killable(self, target: &str) -> Result<RunRecord, Error> {
        match self {
            Self::Session(children) => children.own(target).await,
            Self::Host(host) => host.find(target).await,
        }
    }

    /// Kills one child or `all`, with everything below, and returns the outcomes of the runs that were live.
    pub(crate) async fn kill(self, target: &str, announce: bool) -> Result<Vec<RunResult>, Error> {
        let targets = if target.trim().eq_ignore_ascii_case("all") {
            self.window().await?
        } else {
            vec![self.killable(target).await?]
        };
        let runtime = self.runtime();
        let stops = targets.iter().map(|run| runtime.stop(&run.result.session_key, announce));
        Ok(try_join_all(stops).await?.concat())
    }
}

/// Of the runs that `query` selects, each session's latest, if it is live or ended in the last 30 minutes.
///
/// They come oldest first, so that an index stays put.
pub(crate) async fn recent_runs(
    runtime: &Runtime,
    mut query: RunQuery,
) -> Result<Vec<RunRecord>, Error> {
    query.recent_ms = Some(WINDOW_MS);
    let mut sessions = HashSet::new();
    let mut runs = Vec::new();
    for run in runtime.store().runs(query).await? {
        if !run.never_started() && sessions.insert(run.result.session_key.clone()) {
            runs.push(run);
        }
    }
    runs.reverse();
    Ok(runs)
}

/// The children of one session.
#[derive(Clone, Copy)]
pub(crate) struct Children<'a> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) of: Requester<'a>,
}

impl Children<'_> {
    /// The live children and those that ended in the last 30 minutes, oldest first, so that an index stays put.
    pub(crate) async fn window(self) -> Result<Vec<RunRecord>, Error> {
        let mut window = self.window_of(&self.of.record.key).await?;
        window.retain(|run| self.is_of_this_run(run));
        Ok(window)
    }

    /// The window, and the windows of everything in it, each with its depth below this session.
    pub(crate) async fn tree(self) -> Result<Vec<(usize, RunRecord)>, Error> {
        let mut unvisited: Vec<_> =
            self.window().await?.into_iter().rev().map(|run| (1, run)).collect();
        let mut tree = Vec::new();
        while let Some((depth, run)) = unvisited.pop() {
            let below = self.window_of(&run.result.session_key).await?;
            unvisited.extend(below.into_iter().rev().map(|run| (depth + 1, run)));
            tree.push((depth, run));
        }
        Ok(tree)
    }

    async fn window_of(self, requester: &SessionKey) -> Result<Vec<RunRecord>, Error> {
        let query = RunQuery::with(|query| query.requester = Some(requester.clone()));
        recent_runs(self.runtime, query).await
    }

    /// A child session that was sent a new task has nothing to do with the children of its last one.
    fn is_of_this_run(self, run: &RunRecord) -> bool {
        self.of.record.depth == 0
            || run.parent_run.as_ref() == self.of.session.header().map(|own| &own.run)
    }

    /// A direct child, which is all that a session may control.
    pub(crate) async fn own(self, target: &str) -> Result<RunRecord, Error> {
        let run = self.descendant(target).await?;
        let parent = self.runtime.session(&run.result.session_key).await?.lineage.pop();
        let is_own = parent.as_ref() == Some(&self.of.record.key) && self.is_of_this_run(&run);
        if is_own { Ok(run) } else { Err(not_found(target)) }
    }

    /// A direct child that may be steered.
    pub(crate) async fn steerable(self, target: &str) -> Result<RunRecord, Error> {
        let run = self.own(target).await?;
        let child = self.runtime.snapshot(&run.result.session_key).await?;
        self.runtime.planner().check_follow_up(self.of, &run, &child.frozen)?;
        Ok(run)
    }

    /// A run anywhere below this session. Outside the window only a whole run id or session key finds it.
    pub(crate) async fn descendant(self, target: &str) -> Result<RunRecord, Error> {
        if let Some(run) = resolve(&self.window().await?, target)? {
            return Ok(run.clone());
        }
        let run = match self.runtime.record(&target.trim().into()).await {
            Err(Error::UnknownRun(_)) => self.runtime.latest_run(&target.trim().into()).await?,
            run => Some(run?),
        };
        let run = run.ok_or_else(|| not_found(target))?;
        let lineage = self.runtime.session(&run.result.session_key).await?.lineage;
        if lineage.contains(&self.of.record.key) { Ok(run) } else { Err(not_found(target)) }
    }

    pub(crate) async fn history(
        self,
        session: &SessionKey,
        options: HistoryOptions,
    ) -> Result<History, Error> {
        if self.runtime.session(session).await?.archived {
            let problem = "that session is archived; `subagent runs log` still has its record";
            return Err(ArgumentError::new("target", problem).into());
        }
        let messages = transcript(self.runtime.journal(session).await?);
        Ok(history(&messages, options, self.runtime.secrets()))
    }
}

fn not_found(target: &str) -> Error {
    let problem = format!(
        "no subagent of this session matches {:?}; list them, and use an index or a run id",
        excerpt(target, 80)
    );
    ArgumentError::new("target", problem).into()
}
