//! What comes of a failed attempt: another try, a smaller request, the next model, a wait, or the end of the run.

use std::time::Duration;

use subagent_protocol::{ModelError, ModelErrorKind, Reason};
use subagent_session::{Ending, Entry, Recovery};

use crate::model_call::{Attempt, Request};
use crate::{ModelHealth, Moment, State};

/// Why a request got no reply.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// What it holds was refused.
    Content,
    /// No request would get one: the key, the quota or the model's name is wrong.
    Account,
    /// No model can be reached.
    Outage,
}

impl State {
    /// Takes a failed attempt, and notes it in the `health` of its model.
    ///
    /// If the same request is to be sent again after a pause, returns how long all other runs should keep away from the
    /// provider.
    pub fn model_failed(
        &mut self,
        error: &ModelError,
        health: &mut ModelHealth,
        moment: Moment,
    ) -> Option<Duration> {
        let attempt = std::mem::take(&mut self.request.attempt);
        let reason = self.masked(error);
        let may_pass =
            matches!(error.kind, ModelErrorKind::RateLimited | ModelErrorKind::Transient);
        if !may_pass {
            health.reached();
        }
        if error.kind == ModelErrorKind::ContextOverflow || error.maybe_overflow {
            if !self.make_smaller(error) {
                self.give_up(&reason, Cause::Content, moment);
            }
            return None;
        }
        self.request.failing_since.get_or_insert(moment.now);
        // Whoever has waited already gets one try, and no quick ones.
        let has_waited = self.session.outage().is_some() || self.was_held_back(error, health);
        if may_pass && (attempt.is_probe || has_waited) {
            self.model_is_down(error, &reason, attempt.is_probe, health, moment);
            return None;
        }
        match self.request.attempts.after(error, moment.chance) {
            Recovery::Retry { wait, hold } => {
                self.request.pause = wait;
                return Some(hold);
            }
            Recovery::DropBlocks => self.append(Entry::DropBlocks),
            Recovery::FallBack(reason) => {
                let reason = self.worker.secrets.mask(&reason).into_owned();
                self.model_is_down(error, &reason, false, health, moment);
            }
            _ if error.about_account => self.give_up(&reason, Cause::Account, moment),
            _ => self.give_up(&reason, Cause::Content, moment),
        }
        None
    }

    /// Goes on with the next model, if there is one.
    pub(crate) fn try_next_model(&mut self, reason: &str, moment: Moment) {
        if self.model_name() != self.session.model() {
            return self.replace_summariser(reason);
        }
        let Some(model) = self.session.fallback() else {
            return self.give_up(reason, Cause::Outage, moment);
        };
        // In an outage the models are tried in turn again and again, and the first round has said so.
        if self.session.outage().is_none() {
            self.append_all(self.session.warning(format!("went on with {model}: {reason}")));
        }
        self.append(Entry::FallBack);
        self.request = Request { wait: self.request.wait.take(), ..Request::default() };
    }

    /// No further attempt at this request is made now.
    fn give_up(&mut self, reason: &str, cause: Cause, moment: Moment) {
        self.request.attempt = Attempt::default();
        if self.model_name() != self.session.model() {
            return self.replace_summariser(reason);
        }
        if self.begin_wait(moment) {
            return;
        }
        // History is not given up for a summary that a later try may still get.
        let has_no_later_try = cause == Cause::Outage && self.patience().is_zero();
        if self.is_summarising() && (cause == Cause::Content || has_no_later_try) {
            return self.go_without_summary(reason);
        }
        let ending = match (cause, self.session.outage()) {
            (Cause::Content, _) => Ending::refused(Reason::Provider, reason),
            (Cause::Outage, Some(outage)) => {
                let seconds = moment.now.saturating_sub(outage.since) / 1000;
                let message =
                    format!("{reason} (waited {seconds} s for it; outageMinutes sets how long)");
                Ending::error(Reason::Provider, message)
            }
            _ => Ending::error(Reason::Provider, reason),
        };
        self.request.failure = Some(ending);
    }
}
