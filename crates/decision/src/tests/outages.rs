use std::time::Duration;

use subagent_plan::Agent;

use super::*;

fn play(adjust: impl FnOnce(&mut Agent), models: &[&str]) -> Play {
    let mut agent = Agent::new("", ".");
    adjust(&mut agent);
    let mut worker = worker();
    worker.agents.push(agent);
    let mut setup = setup(Role::Leaf, |_| {});
    setup.models = models.iter().map(|model| (*model).to_owned()).collect();
    Play::with(worker, setup)
}

impl Play {
    /// Fails each attempt until the claim ends, and returns the models that were tried.
    fn fail_with(&mut self, error: &ModelError) -> Vec<String> {
        let mut tried = Vec::new();
        loop {
            match self.next() {
                Action::CallModel => {
                    tried.push(self.state.model_name().to_owned());
                    self.state.model_failed(error, &mut self.health, self.moment);
                }
                Action::Sleep(pause) => {
                    self.moment.now += pause.as_millis() as i64;
                    self.state.slept();
                }
                Action::Leave(_) => return tried,
                other => panic!("unexpected {other:?}"),
            }
        }
    }

    /// Claims the session when its timer is due, and returns how long that took.
    fn wake(&mut self) -> i64 {
        let due = self.state.session().outage().unwrap().retry_at;
        let waited = due - self.moment.now;
        self.moment.now = due;
        self.claim_again();
        waited
    }
}

fn overloaded() -> ModelError {
    ModelError::new(ModelErrorKind::Transient, "503")
}

#[test]
fn a_model_that_never_answered_fails_after_the_quick_tries() {
    let mut play = play(|_| {}, &["lab/big"]);
    assert_eq!(play.fail_with(&overloaded()).len(), 5);
    assert_eq!(play.ended[0].reason, Some(Reason::Provider));
}

#[test]
fn a_run_waits_with_a_growing_delay_until_its_time_for_that_is_up() {
    let mut play = play(|agent| agent.outage = Duration::from_secs(120), &["lab/big"]);
    play.call(&["read"]);
    let batch = play.batch();
    play.answer(&batch[0]);
    assert_eq!(play.fail_with(&overloaded()).len(), 5);
    assert!(play.state.session().waiting_for().unwrap().contains("lab/big"));

    let mut delays = Vec::new();
    while play.ended.is_empty() {
        delays.push(play.wake() / 1000);
        assert_eq!(play.fail_with(&overloaded()).len(), 1);
    }
    assert_eq!(delays, [2, 4, 8, 16, 30, 30, 30]);
    let result = &play.ended[0];
    assert_eq!(
        result.error.as_deref(),
        Some("503 (waited 120 s for it; outageMinutes sets how long)")
    );
    assert!(result.partial.as_ref().unwrap().contains("read"));
}

#[test]
fn a_rate_limit_always_waits_and_for_as_long_as_it_says() {
    let limited = |seconds| {
        let mut error = ModelError::new(ModelErrorKind::RateLimited, "429");
        error.retry_after = Some(Duration::from_secs(seconds));
        let mut play = play(|_| {}, &["lab/big"]);
        play.fail_with(&error);
        play
    };
    let mut patient = limited(600);
    assert_eq!(patient.wake(), 600_000);
    patient.say("done");
    assert_eq!(patient.outcome().output, "done");
    // No try within the half hour could work.
    assert_eq!(limited(7200).ended.len(), 1);
}

#[test]
fn with_no_time_for_outages_nothing_waits() {
    let mut play = play(|agent| agent.outage = Duration::ZERO, &["lab/big"]);
    play.fail_with(&ModelError::new(ModelErrorKind::RateLimited, "429"));
    assert_eq!(play.ended.len(), 1);
}

#[test]
fn each_wake_tries_every_model_once_from_the_first() {
    let mut play = play(|_| {}, &["lab/big", "other/small"]);
    let limited = ModelError::new(ModelErrorKind::RateLimited, "429");
    let tried = play.fail_with(&limited);
    assert_eq!(tried[..10], [["lab/big"; 5], ["other/small"; 5]].concat());
    play.wake();
    assert_eq!(play.fail_with(&limited), ["lab/big", "other/small"]);
}

fn runs(count: usize) -> Vec<Play> {
    let run = |number| {
        let mut worker = worker();
        worker.agents.push(Agent::new("", "."));
        let header = RunHeader::new(format!("run {number}").into(), "t");
        Play::new(worker, setup(Role::Leaf, |_| {}), header)
    };
    (0..count).map(run).collect()
}

/// How many requests each of four runs sends, if their quick tries take from 1 s to 5 s.
fn requests_after_an_answer_at(answered_at: i64) -> Vec<usize> {
    let mut error = overloaded();
    error.retry_after = Some(Duration::from_secs(1));
    let mut health = ModelHealth::default();
    health.answered(answered_at);
    let mut requests = Vec::new();
    for mut run in runs(4) {
        run.moment.now = 1000;
        run.health = health;
        requests.push(run.fail_with(&error).len());
        health = run.health;
    }
    requests
}

#[test]
fn only_an_answer_since_the_failures_began_shows_that_the_model_is_up() {
    assert_eq!(requests_after_an_answer_at(900), [5, 5, 0, 0]);
    assert_eq!(requests_after_an_answer_at(3000), [5, 5, 5, 5]);
}

#[test]
fn runs_that_the_refusals_of_others_hold_back_park_too() {
    let mut runs = runs(3);
    for run in &mut runs {
        run.moment.provider_wait = Duration::from_secs(1);
        for _ in 0..5 {
            assert!(matches!(run.next(), Action::Sleep(_)));
            run.state.slept();
        }
        run.moment.provider_wait = Duration::ZERO;
    }
    let limited = ModelError::new(ModelErrorKind::RateLimited, "429");
    let mut health = ModelHealth::default();
    let mut requests = Vec::new();
    for mut run in runs {
        run.health = health;
        requests.push(run.fail_with(&limited).len());
        assert!(run.state.session().outage().is_some());
        health = run.health;
    }
    assert_eq!(requests, [1, 1, 0]);
}

#[test]
fn once_two_runs_have_given_up_only_one_at_a_time_tries() {
    let mut health = ModelHealth::default();
    health.answered(-60_000);
    let mut runs = runs(100);
    let mut requests = Vec::new();
    let mut now = 0;
    for round in 0..4 {
        let mut count = 0;
        for run in &mut runs {
            run.moment.now = now;
            run.claim_again();
            std::mem::swap(&mut run.health, &mut health);
            count += run.fail_with(&overloaded()).len();
            std::mem::swap(&mut run.health, &mut health);
        }
        requests.push(count);
        now = 60_000 * (round + 1);
    }
    assert_eq!(requests, [10, 1, 1, 1]);
    assert!(runs.iter().all(|run| run.ended.is_empty()));
}
