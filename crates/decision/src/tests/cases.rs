use std::time::Duration;

use serde_json::json;
use subagent_store::{RunRecord, SessionRecord};

use super::*;

fn reviewed() -> Worker {
    let mut worker = worker();
    worker.has_reviewers = true;
    worker
}

#[test]
fn a_tool_outside_the_grant_is_refused_with_the_list_of_tools() {
    let mut play = Play::child(|_| {});
    play.call(&["secret"]);
    assert!(matches!(play.next(), Action::CallModel));
    let advice = "The tool \"secret\" is not available; your tools are: delegate, read, write.";
    assert_eq!(play.last_result().content, advice);
}

#[test]
fn reads_run_together_up_to_the_first_write() {
    let mut play = Play::child(|_| {});
    play.call(&["read", "read", "write", "read"]);
    for expected in [&["read", "read"][..], &["write"], &["read"]] {
        let batch = play.batch();
        assert_eq!(names(&batch), expected);
        for call in &batch {
            play.answer(call);
        }
    }
}

#[test]
fn a_read_after_a_call_that_parks_is_made_once_when_that_is_over() {
    let mut play = Play::child(|_| {});
    play.call(&["delegate", "read", "delegate"]);
    for _ in 0..3 {
        assert_eq!(names(&play.batch()), ["delegate", "delegate"]);
        play.state.call_waits();
        assert!(matches!(play.next(), Action::Leave(Exit::Done)));
        play.post(InboxMessage::Wake);
        play.claim_again();
    }
    let batch = play.batch();
    play.answer(&batch[0]);
    assert!(!play.state.is_due(&batch[1]));
    assert_eq!(names(&play.batch()), ["read", "delegate"]);
}

#[test]
fn a_wake_that_comes_before_the_park_repeats_the_call() {
    let mut play = Play::child(|_| {});
    play.call(&["delegate"]);
    play.batch();
    play.state.call_waits();
    play.post(InboxMessage::Wake);
    assert_eq!(names(&play.batch()), ["delegate"]);
}

#[test]
fn a_call_that_parks_is_reviewed_only_once() {
    let mut play = Play::with(reviewed(), setup(Role::Leaf, |_| {}));
    play.call(&["delegate"]);
    assert!(!play.batch()[0].is_cleared);
    play.state.call_waits();
    play.next();
    play.claim_again();
    assert!(play.batch()[0].is_cleared);
}

#[test]
fn a_gated_call_asks_a_person_or_is_refused_if_there_is_none() {
    let gated = |attended| {
        let mut play = Play::child(|permissions| {
            permissions.grant = grant(&["write"], &["write"]);
            permissions.attended = attended;
        });
        play.call(&["write"]);
        play
    };
    let mut alone = gated(false);
    assert!(matches!(alone.next(), Action::CallModel));
    assert!(alone.last_result().content.contains("no one is here"));

    let mut play = gated(true);
    assert!(matches!(play.next(), Action::RequestApproval(_)));
    play.state.approval_requested();
    assert!(matches!(play.next(), Action::Leave(Exit::Done)));
    play.post(InboxMessage::Approval { position: 0, allowed: true });
    play.claim_again();
    assert_eq!(names(&play.batch()), ["write"]);
}

#[test]
fn a_shutdown_lets_a_call_go_ahead_once_its_intent_is_recorded() {
    let mut play = Play::child(|_| {});
    play.call(&["write"]);
    while !play.state.facts().intent_is_fresh {
        let action = play.state.next(play.moment);
        play.routine(action);
    }
    play.moment.shutting_down = true;
    let batch = play.batch();
    play.answer(&batch[0]);
    assert!(matches!(play.next(), Action::Leave(Exit::Done)));
    assert_eq!(play.last_result().content, "done");
}

#[test]
fn a_spent_budget_ends_the_run_before_the_next_request() {
    let mut budget = Budget::default();
    budget.max_tokens = Some(100);
    let mut header = RunHeader::new("run".into(), "t");
    header.accounts =
        vec![Account::new("free".into(), Budget::default()), Account::new("run".into(), budget)];
    let mut play = Play::new(worker(), setup(Role::Leaf, |_| {}), header);
    assert!(matches!(play.next(), Action::ReadSpending(accounts) if accounts == ["run".into()]));
    play.state.spending_read(&[Spent::new(Usage::new(60, 40), 1)]);
    assert_eq!(play.outcome().reason, Some(Reason::Budget));
}

#[test]
fn a_failed_request_waits_and_a_steer_gets_into_the_next_attempt() {
    let mut play = Play::child(|_| {});
    play.next();
    let overloaded = ModelError::new(ModelErrorKind::Transient, "503");
    play.moment.chance = 0.5;
    assert_eq!(
        play.state.model_failed(&overloaded, &mut play.health, play.moment),
        Some(Duration::ZERO)
    );
    assert!(matches!(play.next(), Action::Sleep(pause) if pause == Duration::from_secs(1)));
    play.post(InboxMessage::Steer("in French".into()));
    play.state.slept();
    assert!(matches!(play.next(), Action::CallModel));
    assert_eq!(play.state.session().messages().last(), Some(&Message::User("in French".into())));
}

#[test]
fn an_answer_is_corrected_until_it_fits_the_schema() {
    let mut play = Play::child(|permissions| {
        permissions.output_schema = Some(json!({"type": "object", "required": ["count"]}));
    });
    play.say("{}");
    play.say(r#"{"count": 7}"#);
    assert_eq!(play.outcome().structured, Some(json!({"count": 7})));
}

#[test]
fn an_answer_that_is_refused_four_times_ends_the_run() {
    let mut play = Play::with(reviewed(), setup(Role::Leaf, |_| {}));
    for _ in 0..4 {
        play.say("done");
        assert!(matches!(play.next(), Action::ReviewAnswer));
        play.state.answer_reviewed(Err(Refusal::new("the tests fail")));
    }
    let result = play.outcome();
    assert_eq!((result.reason, result.partial.as_deref()), (Some(Reason::Refused), Some("done")));
}

#[test]
fn a_turn_loses_rights_at_once_and_gains_them_only_when_it_is_over() {
    let terms = |tools| setup(Role::TopLevel, |permissions| permissions.grant = grant(tools, &[]));
    let mut play = Play::with(worker(), terms(&["delegate", "read"]));
    play.call(&["read"]);
    let queued = RunHeader::new("queued".into(), "t");
    play.post_text(
        "queued",
        &InboxMessage::Open { opening: queued.into(), text: "two".into() }.encode(),
    );
    play.post(InboxMessage::Setup(terms(&["read", "write"])));
    let batch = play.batch();
    assert_eq!(play.offered(), ["read"]);
    play.answer(&batch[0]);
    play.say("one");

    play.say("two");
    assert_eq!(play.offered(), ["read"]);
    play.outcome();
    assert_eq!(play.offered(), ["read", "write"]);
}

#[test]
fn a_turn_keeps_to_the_terms_that_it_was_accepted_under() {
    let terms = |tools| setup(Role::TopLevel, |permissions| permissions.grant = grant(tools, &[]));
    let mut play = Play::with(worker(), terms(&["read"]));
    play.say("one");
    play.outcome();
    play.post(InboxMessage::Setup(terms(&["read", "write"])));
    let mut header = RunHeader::new("next".into(), "t");
    header.setup = Some(terms(&["read"]).into());
    play.post_text(
        "next",
        &InboxMessage::Open { opening: header.into(), text: "two".into() }.encode(),
    );
    play.claim_again();
    assert!(matches!(play.next(), Action::CallModel));
    assert_eq!(play.offered(), ["read"]);
}

#[test]
fn a_worker_that_lacks_something_leaves_the_run_unless_it_works_alone() {
    let lacking = |works_alone| {
        let mut worker = worker();
        worker.works_alone = works_alone;
        let mut play = Play::with(worker, setup(Role::Leaf, |_| {}));
        play.state.worker_checked(Some("the tool exec".into()));
        play
    };
    assert!(matches!(lacking(false).next(), Action::Leave(Exit::Lacks(_))));
    assert_eq!(
        lacking(true).outcome().error.unwrap(),
        "the run cannot go on without the tool exec"
    );
}

#[test]
fn whatever_cannot_be_read_makes_the_run_wait_until_it_is_killed() {
    let damages: [fn(&mut Play); 4] = [
        |play| play.stored.journal.push(r#"{"teleport": {}}"#.into()),
        |play| play.stored.journal[0] = play.stored.journal[0].replace("\"tools\"", "\"unless\""),
        |play| play.stored.journal[1] = "{".into(),
        |play| play.post_text("run", r#"{"teleport": {}}"#),
    ];
    for damage in damages {
        let mut play = Play::child(|_| {});
        damage(&mut play);
        let before = play.stored.journal.clone();
        play.claim_again();
        assert!(matches!(play.next(), Action::Leave(Exit::Unreadable(_))));
        assert_eq!(play.stored.journal, before);

        play.post(InboxMessage::Kill);
        play.claim_again();
        if let Action::LoadRun(run) = play.next() {
            play.state.run_loaded(&RunRecord::new(run, &SessionRecord::default()));
        }
        let result = play.outcome();
        assert_eq!((result.run_id.as_str(), result.status), ("run", Status::Killed));
        assert_eq!(play.stored.state.letters, []);
    }
}

#[test]
fn results_that_no_turn_can_retell_open_no_endless_turns_and_stay_unread() {
    let mut play = Play::with(worker(), setup(Role::TopLevel, |_| {}));
    play.window = Some(8000);
    play.say("started");
    play.outcome();
    for _ in 0..10 {
        let mut completion = Completion::default();
        completion.result.status = Status::Success;
        completion.result.output = "text ".repeat(1000);
        play.post(InboxMessage::Completion(completion.into()));
    }
    play.claim_again();
    let mut wrong_key = ModelError::new(ModelErrorKind::Permanent, "401");
    wrong_key.about_account = true;
    let mut requests = 0;
    while matches!(play.next(), Action::CallModel) {
        play.state.model_failed(&wrong_key, &mut play.health, play.moment);
        requests += 1;
        assert!(requests < 10);
    }
    let kept = format!("{:?}", play.state.session().messages());
    assert_eq!((play.ended.len(), kept.matches("<subagent_completion ").count()), (2, 10));
}

#[test]
fn no_history_is_given_up_when_every_request_is_refused_for_no_known_cause() {
    let mut play = Play::child(|_| {});
    for _ in 0..8 {
        play.call(&["read"]);
        let call = play.batch().remove(0);
        play.state.call_answered(&call, ToolResult::ok("", "text ".repeat(1000)), 10_000);
    }
    let history = play.state.session().messages().to_vec();
    let mut unexplained = ModelError::new(ModelErrorKind::Permanent, "400");
    unexplained.maybe_overflow = true;
    while matches!(play.next(), Action::CallModel) {
        play.state.model_failed(&unexplained, &mut play.health, play.moment);
    }
    assert_eq!(play.ended[0].reason, Some(Reason::Provider));
    assert_eq!(play.state.session().messages(), history);
}
