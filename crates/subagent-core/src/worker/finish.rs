//! Ending a run: its outcome, its requester's letter and a person's reply are one commit.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use serde_json::Value;
use subagent_announce::{is_silent, sanitise, visible_reply};
use subagent_plan::Bindings;
use subagent_prompt::neutralise;
use subagent_protocol::{Outgoing, Route, RunId, RunResult, Status, Tool};
use subagent_schema::Schema;
use subagent_session::{Completion, Ending, Entry, Mail, Opening};
use subagent_store::{Release, RunEnd, StoreError};

use super::driver::{Driver, Flow};
use crate::EventKind;
use crate::shared::AnyTool;

const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(15);

impl Driver {
    /// The answer as a value, if the session has a schema, or what is wrong with it.
    pub(super) fn check_answer(&self) -> Result<Option<Value>, String> {
        let Some(schema) = &self.lease.frozen.output_schema else { return Ok(None) };
        let (schema, answer) = (
            Schema::new(schema).map_err(|error| format!("the schema {error}"))?,
            self.lease.session.answer(),
        );
        // The sanitiser can change a value, so it is only for an answer that may have thinking before it.
        let checked = match answer.trim_start().starts_with(['{', '[', '"', '`']) {
            true => schema.check(answer),
            false => schema.check(&sanitise(answer, &self.lease.shared.settings.secrets)),
        };
        checked.map(Some).map_err(|problem| neutralise(&problem).into_owned())
    }

    pub(super) async fn finish(
        &mut self,
        ending: Ending,
        structured: Option<Value>,
    ) -> Result<Flow, StoreError> {
        let Some(opening) = self.lease.session.opening().cloned() else { return Ok(Flow::GoOn) };
        self.free_tools().await;
        let mut conclusion = self.lease.session.conclude(ending, &self.lease.facts);
        conclusion.result.session_key = self.lease.record.key.clone();
        conclusion.result.structured = structured;
        self.complete(&opening, &mut conclusion.result).await?;
        let mut end = RunEnd::default();
        end.entries = conclusion.entries.iter().map(Entry::encode).collect();
        let mut transcript = None;
        if opening.background {
            end.archive_after_ms = self.lease.frozen.archive_after_ms;
            transcript = self.write_transcript(&end.entries).await?;
        }
        end.report = if opening.background && !conclusion.silent {
            let hook = self.lease.shared.settings.reroute.as_ref();
            let rerouted =
                || hook.and_then(|hook| hook(&conclusion.result, opening.route.as_ref()));
            let route = self.bound_thread().await?.or_else(rerouted).or(opening.route.clone());
            self.completion(&conclusion.result, transcript, route).encode()
        } else {
            Mail::Wake.encode()
        };
        end.outgoing = self.reply(&opening, &conclusion.result);
        end.result = conclusion.result.clone();
        let gone = [conclusion.discarded.as_slice(), &conclusion.forwarded].concat();
        (end.discarded, end.forwarded) = (conclusion.discarded, conclusion.forwarded);

        let lease = &mut self.lease;
        let nothing_is_left = lease.facts.inbox.len() == gone.len();
        (lease.pending.end, lease.pending.release) =
            (Some(end), nothing_is_left.then_some(Release::Park(None)));
        if !lease.commit().await? {
            return Ok(Flow::GoOn);
        }
        lease.facts.inbox.retain(|letter| !gone.contains(&letter.id));
        lease.emit(|| EventKind::Ended(Box::new(conclusion.result.clone())));
        conclusion.entries.into_iter().for_each(|entry| lease.session.apply(entry));
        if let Some(waiter) = lease.shared.waiters.get(&opening.run) {
            waiter.send_replace(Some(conclusion.result));
        }
        Ok(Flow::released_if(nothing_is_left))
    }

    /// Adds what the session does not know: its tree's usage, and its worktree.
    async fn complete(&self, opening: &Opening, result: &mut RunResult) -> Result<(), StoreError> {
        let lease = &self.lease;
        if opening.accounts.last().is_some_and(|own| own.run == opening.run) {
            result.tree_usage = self.runtime.tree_usage(result, lease.record.depth == 0).await?;
            for (_, usage) in
                lease.pending.charges.iter().filter(|(account, _)| *account == opening.run)
            {
                *result.tree_usage.get_or_insert_default() += *usage;
            }
        }
        if let (Some(checkout), Some(worktrees)) =
            (&lease.frozen.checkout, &lease.shared.planner.worktrees)
        {
            match worktrees.settle(checkout, lease.facts.live_children > 0).await {
                Ok(worktree) => result.worktree = Some(worktree),
                Err(problem) => result
                    .warnings
                    .push(format!("{} is left as it is: {problem}", checkout.path.display())),
            }
        }
        Ok(())
    }

    /// The thread that the session is bound to.
    pub(super) async fn bound_thread(&self) -> Result<Option<Route>, StoreError> {
        let (shared, key) = (&self.lease.shared, &self.lease.record.key);
        if self.lease.session.opening().is_none_or(|run| run.route.is_none()) {
            return Ok(None);
        }
        let binding = shared.persist(|| Box::pin(Bindings(&*shared.store).of_session(key))).await?;
        Ok(binding.map(|binding| binding.route))
    }

    fn completion(
        &self,
        result: &RunResult,
        transcript: Option<String>,
        route: Option<Route>,
    ) -> Mail {
        let mut completion = Completion::default();
        completion.silent = result.status == Status::Success && is_silent(&result.output);
        completion.result = result.clone();
        completion.result.steps.clear();
        if result.output.is_empty() {
            completion.last_tool_result = self.lease.session.last_tool_result().map(str::to_owned);
        }
        completion.session_id.clone_from(&self.lease.record.id);
        (completion.transcript, completion.route) = (transcript, route);
        completion.account = self.lease.accounts().first().cloned();
        Mail::Completion(Box::new(completion))
    }

    /// What a person is told when a turn ends.
    fn reply(&self, opening: &Opening, result: &RunResult) -> Option<Outgoing> {
        let route =
            opening.route.clone().filter(|_| self.lease.record.depth == 0 || opening.replies)?;
        let secrets = &self.lease.shared.settings.secrets;
        let text = match (result.status, &result.error) {
            (Status::Killed, _) => None,
            (_, Some(error)) => {
                visible_reply(&format!("The turn failed: {}", sanitise(error, secrets)), secrets)
            }
            (_, None) => visible_reply(&result.output, secrets),
        };
        Some(Outgoing::new(opening.run.as_str(), route, text?))
    }

    /// The plain tools that the open run has called.
    fn called_tools(&self) -> Option<(RunId, Vec<Arc<dyn Tool>>)> {
        let session = &self.lease.session;
        let called = self.offered().filter_map(|(tool, _)| match tool {
            AnyTool::Plain(tool)
                if session.steps().iter().any(|step| step.name == tool.spec().name) =>
            {
                Some(tool.clone())
            }
            _ => None,
        });
        Some((session.opening()?.run.clone(), called.collect()))
    }

    /// Ends the run's processes and browser pages.
    pub(super) async fn free_tools(&mut self) {
        self.used_tools = false;
        if let Some((run, tools)) = self.called_tools() {
            end_run(&run, &tools).await;
        }
    }

    /// The called tools, if one of them holds something for the run.
    pub(super) fn holding_tools(&self) -> Option<(RunId, Vec<Arc<dyn Tool>>)> {
        self.called_tools().filter(|(run, tools)| tools.iter().any(|tool| tool.holds(run)))
    }

    /// If this worker is taken for dead, another ends the run, and only this one can free what its tools hold.
    pub(super) fn free_tools_later(&mut self) {
        if let Some((run, tools)) = self.holding_tools().filter(|_| self.used_tools) {
            let runtime = self.runtime.clone();
            tokio::spawn(async move {
                let _ = runtime.wait(&run).await;
                end_run(&run, &tools).await;
            });
        }
    }
}

async fn end_run(run: &RunId, tools: &[Arc<dyn Tool>]) {
    let ends =
        tools.iter().map(|tool| AssertUnwindSafe(async { tool.end_run(run).await }).catch_unwind());
    if tokio::time::timeout(CLEAN_UP_TIMEOUT, join_all(ends)).await.is_err() {
        tracing::warn!("a tool did not finish cleaning up after run {run}");
    }
}
