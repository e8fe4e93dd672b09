//! One request to a model: what must hold before it is sent, and what comes of a failure.

use std::time::Duration;

use subagent_announce::sanitise;
use subagent_prompt::{ActiveChild, active_subagents};
use subagent_protocol::{Account, ModelError, ModelInfo, ModelReply, Reason, Spent, Status, Usage};
use subagent_session::{Attempts, Ending, Entry, Recovery, Source, spread};
use subagent_store::{RunKind, RunRecord};

use crate::{Action, Moment, Refusal, State};

/// How far the next request has come. None of this is stored: after a crash the request starts afresh.
#[derive(Debug, Default)]
pub(crate) struct Request {
    children_are_listed: bool,
    model: Option<ModelInfo>,
    /// How long this run waits before its next attempt.
    wait: Duration,
    budget_is_checked: bool,
    is_reviewed: bool,
    attempts: Attempts,
    /// How the run ends, unless new input comes first.
    failure: Option<Ending>,
}

impl Request {
    /// What the request holds has changed, so it is a new one. A provider's wish for a pause still stands.
    pub(crate) fn restart(&mut self) {
        *self = Self { wait: self.wait, ..Self::default() };
    }
}

impl State {
    pub(crate) fn next_for_request(&self, moment: Moment) -> Action {
        let request = &self.request;
        if let Some(failure) = &request.failure {
            return self.end_with(failure.clone());
        }
        let has_children = self.facts.live_children > 0;
        if has_children && self.session.starts_turn() && !request.children_are_listed {
            return Action::ListChildren;
        }
        if request.model.is_none() {
            return Action::LoadModel;
        }
        let pause = pause(request.wait, moment);
        if !pause.is_zero() {
            return self.after_commit(Action::Sleep(pause));
        }
        if self.status != Some(Status::Running) {
            return Action::Commit;
        }
        let limited: Vec<_> = self.limited_accounts().map(|account| account.run.clone()).collect();
        if !limited.is_empty() && !request.budget_is_checked {
            return self.after_commit(Action::ReadSpending(limited));
        }
        if self.worker.has_reviewers && !request.is_reviewed {
            return self.after_commit(Action::ReviewRequest);
        }
        self.after_commit(Action::CallModel)
    }

    /// Takes the session's live children, newest first. The model is reminded of them if the list has changed.
    pub fn children_listed(&mut self, children: &[RunRecord]) {
        self.request.children_are_listed = true;
        let background = children.iter().rev().filter(|run| run.kind == RunKind::Background);
        let block = active_subagents(background.map(|run| {
            ActiveChild::new(&run.result.session_key, run.id(), run.result.status, &run.task)
                .task_name(run.task_name.as_deref())
                .label(run.result.title.as_str())
        }));
        if let Some(block) = block
            && block != self.session.active_children()
        {
            self.append(Entry::input(Source::ActiveChildren, block));
        }
    }

    /// Takes what is known of the run's model, or why it cannot be used, and makes the request fit its window.
    pub fn model_loaded(&mut self, model: Result<ModelInfo, ModelError>) {
        match model {
            Ok(model) => {
                self.request.model = Some(model);
                self.fit_window();
            }
            Err(error) => self.fail_request(Reason::Provider, &error.message),
        }
    }

    /// The model that the next request goes to, once it is loaded.
    pub fn model(&self) -> Option<&ModelInfo> {
        self.request.model.as_ref()
    }

    /// Says that a pause is over.
    pub fn slept(&mut self) {
        self.request.wait = Duration::ZERO;
        // A steer that came meanwhile belongs in the very next request.
        self.must_commit = true;
    }

    /// Takes what has been charged to the accounts of [`Action::ReadSpending`], in their order.
    pub fn spending_read(&mut self, spending: &[Spent]) {
        self.request.budget_is_checked = true;
        let refusal = self
            .limited_accounts()
            .zip(spending)
            .find_map(|(account, spent)| account.budget.refuses_call(spent));
        if let Some(reason) = refusal {
            self.fail_request(Reason::Budget, &reason);
        }
    }

    /// Takes the extensions' verdict on the next request. A refusal ends the run.
    pub fn request_reviewed(&mut self, verdict: Result<(), Refusal>) {
        self.request.is_reviewed = true;
        if let Err(refusal) = verdict {
            self.fail_request(Reason::Refused, &format!("the model call was refused: {refusal}"));
        }
    }

    /// Records the model's reply, and returns what it cost.
    pub fn model_replied(&mut self, mut reply: ModelReply) -> Usage {
        for warning in std::mem::take(&mut reply.warnings) {
            self.append_all(self.session.warning(warning));
        }
        let masked_calls = self.mask_reply(&mut reply.message);
        let is_blank = sanitise(&reply.message.text(), &self.worker.secrets).is_empty();
        let prices = self.model().and_then(|model| model.prices);
        let entry = self.session.reply_entry(reply, prices, self.tool_tokens(), is_blank);
        let usage = match &entry {
            Entry::Reply { usage, .. } => *usage,
            _ => Usage::default(),
        };
        self.append(entry);
        self.mark_masked_calls(&masked_calls);
        usage
    }

    /// Takes a failed attempt. If the same request is to be sent again after a pause, returns how long all other runs
    /// should keep away from the provider. `chance` is a random number from 0 to 1.
    pub fn model_failed(&mut self, error: &ModelError, chance: f64) -> Option<Duration> {
        // Other runs go on spending while this one tries again.
        self.request.budget_is_checked = false;
        match self.request.attempts.after(error, chance) {
            Recovery::Retry { wait, hold } => {
                self.request.wait = wait;
                return Some(hold);
            }
            Recovery::Shrink => self.shrink(error),
            Recovery::DropBlocks => self.append(Entry::DropBlocks),
            Recovery::FallBack(reason) => self.fall_back(&reason),
            _ => self.fail_request(Reason::Provider, &error.message),
        }
        None
    }

    fn shrink(&mut self, error: &ModelError) {
        let entries = self.session.shrink();
        if entries.is_empty() {
            self.fail_request(Reason::Provider, &error.message);
        }
        self.append_all(entries);
    }

    fn fall_back(&mut self, reason: &str) {
        let Some(model) = self.session.fallback() else {
            return self.fail_request(Reason::Provider, reason);
        };
        let warning = format!("went on with {model}: {}", self.worker.secrets.mask(reason));
        self.append_all([Entry::Warn(warning), Entry::FallBack]);
        self.request = Request::default();
    }

    fn fail_request(&mut self, reason: Reason, message: &str) {
        self.request.failure = Some(Ending::error(reason, self.worker.secrets.mask(message)));
    }

    fn fit_window(&mut self) {
        if let Some(model) = self.model()
            && let Some(window) = model.context_window
        {
            self.append_all(self.session.fit(window, model.max_output_tokens, self.tool_tokens()));
        }
    }

    fn tool_tokens(&self) -> u64 {
        self.offered().map(|tool| tool.tokens).sum()
    }

    fn limited_accounts(&self) -> impl Iterator<Item = &Account> {
        self.accounts().iter().filter(|account| account.budget.limits_usage())
    }
}

/// How long to keep away from the provider: this run's own wait, or what the provider asked of any run.
fn pause(own: Duration, moment: Moment) -> Duration {
    if own >= moment.provider_wait { own } else { spread(moment.provider_wait, moment.chance) }
}
