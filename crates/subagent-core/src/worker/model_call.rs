//! One request to a model, with its retries and repairs.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use subagent_announce::sanitise;
use subagent_prompt::{ActiveChild, active_subagents};
use subagent_protocol::{
    Budget, Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, Part, Reason, Status,
};
use subagent_session::{Attempts, Ending, Entry, Next, Recovery, Source, spread};
use subagent_store::{RunKind, RunQuery, StoreError};
use tokio::time::Instant;

use super::driver::{Driver, Flow};
use crate::EventKind;

impl Driver {
    pub(super) async fn call_model(&mut self) -> Result<Flow, StoreError> {
        self.lease.set_status(Status::Running);
        self.list_active_children().await?;
        let shared = self.lease.shared.clone();
        let model = match shared.planner.model(&self.lease.record.agent, self.lease.session.model())
        {
            Ok(model) => model,
            Err(error) => return self.fail(&error.to_string()).await,
        };
        let tool_tokens = self.offered().map(|(_, tokens)| tokens).sum();
        let window = match self.guarded(Duration::ZERO, model.context_window()).await {
            Ok(window) => window,
            Err(interruption) => return self.interrupted(interruption).await,
        };
        let (mut attempts, mut wait) = (Attempts::default(), Duration::ZERO);
        loop {
            if let Some(window) = window {
                self.lease.record_all(self.lease.session.fit(
                    window,
                    model.info().max_output_tokens,
                    tool_tokens,
                ))?;
            }
            let mut waited = false;
            while let Some(pause) = self.pause(&*model, std::mem::take(&mut wait)) {
                self.lease.flush().await?;
                if let Err(interruption) =
                    self.guarded(Duration::ZERO, tokio::time::sleep(pause)).await
                {
                    return self.interrupted(interruption).await;
                }
                waited = true;
            }
            // After a wait, look in the inbox even with nothing to commit: a steer belongs in the very next request.
            if waited || self.lease.pending.status.is_some() {
                self.lease.commit().await?;
            } else {
                self.lease.flush().await?;
            }
            if !matches!(self.lease.session.next(&self.lease.facts), Next::CallModel) {
                return Ok(Flow::GoOn);
            }
            let limited: Vec<_> = self
                .lease
                .accounts()
                .iter()
                .filter(|account| account.budget.limits_usage())
                .collect();
            if let Some(why) = self.runtime.overspent(limited, Budget::refuses_call).await? {
                return self.finish(Ending::error(Reason::Budget, why), None).await;
            }
            let error = match self.guarded(Duration::ZERO, self.request(&*model)).await {
                Ok(Ok(reply)) => {
                    return self.accept(reply, &*model, tool_tokens).map(|()| Flow::GoOn);
                }
                Ok(Err(error)) => error,
                Err(interruption) => return self.interrupted(interruption).await,
            };
            self.lease.emit(|| {
                EventKind::Answered(Err(shared.settings.secrets.mask(&error.message).into_owned()))
            });
            match attempts.after(&error, fastrand::f64()) {
                Recovery::Retry { wait: own, hold } => {
                    let until = Instant::now() + hold;
                    let held = shared.holds.entry(model.info().provider().to_owned());
                    held.and_modify(|held| *held = until.max(*held)).or_insert(until);
                    self.lease.emit(|| {
                        EventKind::Retrying(
                            shared.settings.secrets.mask(&error.message).into_owned(),
                        )
                    });
                    wait = own;
                }
                Recovery::Shrink => match self.lease.session.shrink() {
                    entries if entries.is_empty() => return self.fail(&error.message).await,
                    entries => self.lease.record_all(entries)?,
                },
                Recovery::DropBlocks => self.lease.record(Entry::DropBlocks)?,
                Recovery::FallBack(why) => {
                    let Some(next) = self.lease.session.fallback() else {
                        return self.fail(&why).await;
                    };
                    let warning =
                        format!("went on with {next}: {}", shared.settings.secrets.mask(&why));
                    return self
                        .lease
                        .record_all([Entry::Warn(warning), Entry::FallBack])
                        .map(|()| Flow::GoOn);
                }
                _ => return self.fail(&error.message).await,
            }
        }
    }

    /// How long to keep away from the provider: this run's own wait, or what the provider asked of any run.
    fn pause(&self, model: &dyn Model, own: Duration) -> Option<Duration> {
        let hold = self.lease.shared.holds.get(model.info().provider()).map(|until| *until);
        let held =
            hold.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()));
        Some(if own >= held { own } else { spread(held, fastrand::f64()) })
            .filter(|pause| !pause.is_zero())
    }

    async fn request(&self, model: &dyn Model) -> Result<ModelReply, ModelError> {
        let (lease, session) = (&self.lease, &self.lease.session);
        let messages: Vec<_> = session.messages().iter().map(Cow::Borrowed).collect();
        let tools: Vec<_> = self.offered().map(|(tool, _)| tool.spec()).collect();
        let on_text = |text: &str| lease.emit(|| EventKind::Text(text.to_owned()));
        let mut request = ModelRequest::new(&session.setup().system, &messages);
        (request.tools, request.may_call_tools) = (&tools, session.may_call_tools());
        (request.tier, request.thinking, request.on_text) =
            (session.setup().tier, session.setup().thinking, &on_text);
        lease.emit(|| EventKind::Thinking(session.model().to_owned()));
        let reply = AssertUnwindSafe(async { model.complete(request).await }).catch_unwind().await;
        reply.unwrap_or_else(|_| {
            Err(ModelError::new(ModelErrorKind::Permanent, format!("{} panicked", session.model())))
        })
    }

    fn accept(
        &mut self,
        mut reply: ModelReply,
        model: &dyn Model,
        tool_tokens: u64,
    ) -> Result<(), StoreError> {
        for warning in std::mem::take(&mut reply.warnings) {
            self.lease.record_all(self.lease.session.warning(warning))?;
        }
        let secrets = &self.lease.shared.settings.secrets;
        for part in &mut reply.message.parts {
            let text = match part {
                Part::Text(text) => text,
                Part::ToolCall(call) => &mut call.arguments,
                _ => continue,
            };
            if let Cow::Owned(masked) = secrets.mask(text) {
                *text = masked;
            }
        }
        let blank = sanitise(&reply.message.text(), secrets).is_empty();
        self.lease.record(self.lease.session.reply_entry(
            reply,
            model.info().prices,
            tool_tokens,
            blank,
        ))
    }

    /// Ends the run, unless mail has come meanwhile; then the model is tried afresh.
    async fn fail(&mut self, why: &str) -> Result<Flow, StoreError> {
        let why = self.lease.shared.settings.secrets.mask(why).into_owned();
        self.finish(Ending::error(Reason::Provider, why), None).await
    }

    /// Reminds the model of its live children when a turn starts, if the list has changed.
    async fn list_active_children(&mut self) -> Result<(), StoreError> {
        let lease = &mut self.lease;
        if lease.facts.live_children == 0 || !lease.session.starts_turn() {
            return Ok(());
        }
        let query = RunQuery::with(|query| {
            (query.requester, query.recent_ms) = (Some(lease.record.key.clone()), Some(0))
        });
        let live = lease.shared.persist(|| lease.shared.store.runs(query.clone())).await?;
        let children = live.iter().rev().filter(|run| run.kind == RunKind::Background).map(|run| {
            ActiveChild::new(&run.result.session_key, run.id(), run.result.status, &run.task)
                .task_name(run.task_name.as_deref())
                .label(run.result.title.as_str())
        });
        let block =
            active_subagents(children).filter(|block| block != lease.session.active_children());
        lease.record_all(block.map(|block| Entry::input(Source::ActiveChildren, block)))
    }
}
