//! Waiting out a provider's outage: parked on a timer, while one run at a time tries whether it is over.

use std::time::Duration;

use subagent_protocol::{ModelError, ModelErrorKind, RunId, milliseconds};
use subagent_session::Entry;

use crate::model_call::Request;
use crate::{Moment, Notice, State};

const FIRST_DELAY_MS: i64 = 2_000;
const LONGEST_DELAY_MS: i64 = 30_000;
/// The runs that wait for a probe wake within this time, and not all at once.
const SPREAD_MS: f64 = 1_000.0;
/// A model that has answered anyone this lately, while one run's request kept failing, is not down.
const LATELY_MS: i64 = 10_000;
/// How many pauses lie between a run's quick tries.
const QUICK_PAUSES: u32 = 4;

/// What one process has seen of one model. All its runs share this.
#[derive(Debug, Default)]
pub struct ModelHealth {
    answered_at: Option<i64>,
    down: Option<Down>,
}

#[derive(Debug)]
struct Down {
    /// The first run that gave up on the model.
    witness: RunId,
    /// Whether a second one has, so that others take their word for it.
    is_confirmed: bool,
    reason: String,
    failed_probes: u32,
    next_probe: i64,
    /// When the probe that is on its way began.
    probing_since: Option<i64>,
}

/// A time to try a model again.
#[derive(Debug)]
pub(crate) struct Wait {
    retry_at: i64,
    reason: String,
    /// Whether the provider named the time, so that an earlier try is useless.
    is_asked_for: bool,
}

impl ModelHealth {
    /// Notes that the model has answered at `now`, in Unix milliseconds.
    pub fn answered(&mut self, now: i64) {
        self.answered_at = Some(now);
        self.reached();
    }

    /// The server is there, whatever it said.
    pub(crate) fn reached(&mut self) {
        self.down = None;
    }

    /// Whether the model works for others. An answer from before a run's failures began says nothing about them.
    fn answers_others(&self, failing_since: i64, now: i64) -> bool {
        self.answered_at.is_some_and(|at| at >= failing_since && now - at < LATELY_MS)
    }

    fn failed(&mut self, run: &RunId, wait: &Wait, was_probe: bool, now: i64) {
        let down = self.down.get_or_insert_with(|| Down {
            witness: run.clone(),
            is_confirmed: false,
            reason: String::new(),
            failed_probes: 0,
            next_probe: now + FIRST_DELAY_MS,
            probing_since: None,
        });
        down.is_confirmed |= down.witness != *run;
        down.reason.clone_from(&wait.reason);
        if was_probe {
            down.failed_probes += 1;
            down.probing_since = None;
            down.next_probe = now + delay(down.failed_probes) - SPREAD_MS as i64;
        }
        if wait.is_asked_for {
            down.next_probe = down.next_probe.max(wait.retry_at);
        }
    }
}

/// The delay after this many waits.
fn delay(waits: u32) -> i64 {
    LONGEST_DELAY_MS.min(FIRST_DELAY_MS << waits.min(8))
}

impl State {
    /// Takes what this process knows of the next request's model. If that is down, only one run gets to try it.
    pub fn outage_checked(&mut self, health: &mut ModelHealth, moment: Moment) {
        self.request.attempt.outage_is_checked = true;
        let Some(down) = health.down.as_mut().filter(|down| down.is_confirmed) else { return };
        if self.patience().is_zero() {
            return;
        }
        if moment.now >= down.next_probe {
            self.request.attempt.is_probe = true;
            down.probing_since = Some(moment.now);
            // A probe that is killed never reports.
            down.next_probe = moment.now + LONGEST_DELAY_MS - SPREAD_MS as i64;
            return;
        }
        let news_at = match down.probing_since {
            // A reply takes longer than a refusal, so the outage may well be over.
            Some(since) => {
                down.next_probe.min(moment.now + FIRST_DELAY_MS + (moment.now - since) / 2)
            }
            None => down.next_probe,
        };
        let reason = down.reason.clone();
        self.note_wait(Wait {
            retry_at: news_at.saturating_add((moment.chance * SPREAD_MS) as i64),
            reason: reason.clone(),
            is_asked_for: news_at - moment.now > LONGEST_DELAY_MS,
        });
        self.try_next_model(&reason, moment);
    }

    /// The tries of this model are used up. It is worth waiting for if it is only busy, or has answered before.
    pub(crate) fn model_is_down(
        &mut self,
        error: &ModelError,
        reason: &str,
        was_probe: bool,
        health: &mut ModelHealth,
        moment: Moment,
    ) {
        let is_worth_it = was_probe || self.is_worth_waiting(error, health);
        let waits = self.session.outage().map_or(0, |outage| outage.waits);
        // A run that waited before a restart goes on waiting, though the new process has seen no answer.
        if (is_worth_it || waits > 0)
            && let Some(run) = self.session.header()
        {
            let own = (delay(waits) as f64 * (1.0 - moment.chance / 4.0)) as i64;
            let asked = error.retry_after.map_or(0, milliseconds);
            let wait = Wait {
                retry_at: moment.now.saturating_add(own.max(asked)),
                reason: self.masked(error),
                is_asked_for: asked > own,
            };
            if was_probe || !health.answers_others(self.failing_since(moment), moment.now) {
                health.failed(&run.run, &wait, was_probe, moment.now);
            }
            self.note_wait(wait);
        }
        self.try_next_model(reason, moment);
    }

    fn is_worth_waiting(&self, error: &ModelError, health: &ModelHealth) -> bool {
        let is_own = self.model_name() == self.session.model();
        error.kind == ModelErrorKind::RateLimited
            || health.answered_at.is_some()
            || (is_own && self.session.model_has_answered())
    }

    /// Whether the run has paused for longer than its quick tries take, and can park in place of them.
    ///
    /// Each `Retry-After` holds back every run, so among many a run would keep its slot for hours before its fifth try.
    pub(crate) fn was_held_back(&self, error: &ModelError, health: &ModelHealth) -> bool {
        self.request.pauses > QUICK_PAUSES
            && !self.patience().is_zero()
            && self.is_worth_waiting(error, health)
    }

    fn failing_since(&self, moment: Moment) -> i64 {
        match self.session.outage() {
            Some(outage) => outage.since,
            None => self.request.failing_since.unwrap_or(moment.now),
        }
    }

    fn note_wait(&mut self, wait: Wait) {
        // The run's own model writes a summary in place of one that is down.
        let is_own = self.model_name() == self.session.model();
        if is_own && self.request.wait.as_ref().is_none_or(|known| wait.retry_at < known.retry_at) {
            self.request.wait = Some(wait);
        }
    }

    /// Records that the run waits for its models, unless none is worth it or its time for that is up. Returns whether it does.
    pub(crate) fn begin_wait(&mut self, moment: Moment) -> bool {
        let Some(wait) = self.request.wait.take() else { return false };
        let since = self.session.outage().map_or(moment.now, |outage| outage.since);
        let end = since.saturating_add(milliseconds(self.patience()));
        // The last call of a run that is out of iterations only fills `partial`.
        if moment.now >= end
            || (wait.is_asked_for && wait.retry_at > end)
            || !self.session.may_call_tools()
        {
            return false;
        }
        let is_first = self.session.outage().is_none();
        let retry_at = wait.retry_at.min(end);
        self.append(Entry::Outage { at: moment.now, retry_at, reason: wait.reason });
        self.request = Request::default();
        if is_first && let Some(awaited) = self.session.waiting_for() {
            self.notify(Notice::Waiting(format!("Waiting for {awaited}.")));
        }
        true
    }

    /// How long the run waits for an outage to end.
    pub(crate) fn patience(&self) -> Duration {
        self.agent().map_or(Duration::ZERO, |agent| agent.outage)
    }
}
