use serde_json::json;
use subagent_protocol::*;

use crate::*;

/// Plays the worker, and checks at every step that a replay of the journal would decide the same.
struct Play {
    session: Session,
    facts: Facts,
    journal: Vec<String>,
}

impl Play {
    fn new(role: Role, adjust: impl FnOnce(&mut Setup)) -> Self {
        let mut setup = Setup::new(role, "lab/big", "system");
        adjust(&mut setup);
        let mut play =
            Self { session: Session::default(), facts: Facts::default(), journal: Vec::new() };
        play.apply([
            Entry::Setup(setup),
            Entry::Open(RunHeader::new("run".into(), "t")),
            Entry::input(Source::Goal, "go"),
        ]);
        play
    }

    fn leaf() -> Self {
        Self::new(Role::Leaf, |_| {})
    }

    fn apply(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            self.journal.push(entry.encode());
            self.session.apply(entry);
        }
    }

    fn post(&mut self, message: InboxMessage) {
        let id = self.facts.inbox.last().map_or(1, |unread| unread.id + 1);
        self.facts.inbox.push(UnreadMessage { id, run: Some("run".into()), mail: message });
    }

    fn child_ends(&mut self, silent: bool, route: Option<Route>) {
        self.facts.live_children -= 1;
        self.post(InboxMessage::Completion(Box::new(Completion {
            silent,
            route,
            ..Completion::default()
        })));
    }

    /// Takes the steps that need no effect.
    fn next(&mut self) -> Next {
        loop {
            let next = self.session.next(&self.facts);
            let replayed: Session = Entry::decode_all(&self.journal).unwrap().into_iter().collect();
            assert_eq!(format!("{:?}", replayed.next(&self.facts)), format!("{next:?}"));
            assert_eq!(replayed.messages(), self.session.messages());
            match next {
                Next::Start => self.apply([Entry::Start { at: self.facts.now }]),
                Next::Record { entries, letter } => {
                    self.facts.inbox.retain(|received| Some(received.id) != letter);
                    self.apply(entries);
                }
                Next::Announce(ids) => {
                    self.facts.inbox.retain(|received| !ids.contains(&received.id));
                    self.apply(
                        ids.iter()
                            .map(|_| Entry::input(Source::Announce("child".into()), "announce")),
                    );
                }
                effect => return effect,
            }
        }
    }

    fn reply(&mut self, parts: Vec<Part>, stop: Stop) {
        assert!(matches!(self.next(), Next::CallModel));
        let mut reply = ModelReply::new(Assistant::new("lab/big", parts));
        reply.stop = stop;
        let blank = reply.message.text().trim().is_empty();
        self.apply([self.session.reply_entry(reply, None, 0, blank)]);
    }

    fn say(&mut self, text: &str, stop: Stop) {
        self.reply(vec![Part::Text(text.into())], stop);
    }

    fn call(&mut self, count: usize) {
        let call = Part::ToolCall(ToolCall::new("same", "read", r#"{"path":"a"}"#));
        let parts = [Part::ProviderBlock(json!("signed"))].into_iter().chain(vec![call; count]);
        self.reply(parts.collect(), Stop::Finished);
    }

    fn answer_calls(&mut self, content: &str) {
        assert!(matches!(self.next(), Next::RunTools));
        let results: Vec<_> =
            self.session.open_calls().map(|open| ToolResult::ok(&open.call.id, content)).collect();
        self.apply(results.into_iter().map(Entry::Result));
    }

    fn end(&mut self) -> RunResult {
        let Next::End(ending) = self.next() else { panic!("the run goes on: {:?}", self.next()) };
        let conclusion = self.session.conclude(ending, &self.facts);
        self.facts.inbox.retain(|unread| !conclusion.discarded.contains(&unread.id));
        self.apply(conclusion.entries);
        conclusion.result
    }

    fn results(&self) -> Vec<&ToolResult> {
        let messages = self.session.messages().iter();
        messages
            .filter_map(
                |message| if let Message::Tool(result) = message { Some(result) } else { None },
            )
            .collect()
    }
}

#[test]
fn a_childs_progress_enters_between_rounds_and_asks_for_no_reply() {
    let mut play = Play::leaf();
    play.call(1);
    play.post(InboxMessage::Progress("early".into()));
    play.answer_calls("text");
    play.say("one, ", Stop::OutputCap);
    play.post(InboxMessage::Progress("late".into()));
    play.say("two", Stop::Finished);
    assert_eq!(play.end().output, "one, two");
    let messages = play.session.messages();
    assert_eq!(messages[3], Message::User("early".into()));
    assert_eq!(messages.last(), Some(&Message::User("late".into())));
}

#[test]
fn a_cut_answer_is_continued_twice_and_joined() {
    let mut play = Play::leaf();
    play.say("one, ", Stop::OutputCap);
    play.say("two, ", Stop::OutputCap);
    let mut still_cut = Play {
        session: play.session.clone(),
        facts: Facts::default(),
        journal: play.journal.clone(),
    };
    play.say("three", Stop::Finished);
    assert_eq!(play.end().output, "one, two, three");

    still_cut.say("thr", Stop::OutputCap);
    let result = still_cut.end();
    assert_eq!((result.reason, result.output.as_str()), (Some(Reason::Truncated), ""));
    assert_eq!(result.partial.unwrap(), "one, two, thr");
}

#[test]
fn an_empty_answer_gets_one_nudge_and_never_replays_earlier_text() {
    let mut play = Play::leaf();
    play.reply(
        vec![Part::Text("Looking.".into()), Part::ToolCall(ToolCall::new("1", "read", "{}"))],
        Stop::Finished,
    );
    play.answer_calls("x");
    play.say("", Stop::Finished);
    play.say(" \n", Stop::Finished);
    let result = play.end();
    assert_eq!((result.reason, result.output.as_str()), (Some(Reason::EmptyOutput), ""));
}

#[test]
fn the_last_call_at_the_limit_has_no_tools_and_fills_partial() {
    let mut play = Play::new(Role::Leaf, |setup| setup.max_iterations = 1);
    play.call(1);
    play.answer_calls("x");
    play.say("I found half.", Stop::Finished);
    assert!(!play.session.may_call_tools());
    let result = play.end();
    assert_eq!(
        (result.reason, result.partial.unwrap()),
        (Some(Reason::MaxIterations), "I found half.".into())
    );
}

#[test]
fn a_kill_in_a_batch_answers_every_call_once_with_unique_ids() {
    let mut play = Play::leaf();
    play.call(3);
    play.post(InboxMessage::Steer("not yet".into()));
    assert!(matches!(play.next(), Next::RunTools));
    play.post(InboxMessage::Kill);
    assert_eq!(play.end().status, Status::Killed);
    let ids: Vec<_> = play.results().iter().map(|result| result.call_id.as_str()).collect();
    assert_eq!(ids, ["same", "call00002", "call00003"]);
    assert!(play.facts.inbox.is_empty());
}

#[test]
fn a_silent_kill_passes_no_unread_result_on() {
    for (order, silent) in [(InboxMessage::Kill, false), (InboxMessage::KillSilently, true)] {
        let mut play = Play::new(Role::Orchestrator, |_| {});
        play.facts.live_children = 1;
        play.child_ends(false, None);
        play.post(order);
        let Next::End(ending) = play.next() else { panic!("the run goes on") };
        let conclusion = play.session.conclude(ending, &play.facts);
        assert_eq!((conclusion.result.status, conclusion.silent), (Status::Killed, silent));
        assert_eq!(conclusion.forwarded.is_empty(), silent);
        assert_eq!(conclusion.forwarded.len() + conclusion.discarded.len(), 2);
    }
}

#[test]
fn a_started_side_effect_is_not_run_again() {
    let mut play = Play::leaf();
    play.call(1);
    play.apply([Entry::Intent]);
    assert!(matches!(play.next(), Next::CallModel));
    assert!(play.results()[0].content.contains("outcome is unknown"));
}

#[test]
fn the_timeout_runs_from_the_start_and_says_what_it_waited_for() {
    let mut play = Play::new(Role::Leaf, |setup| setup.timeout_ms = 1000);
    play.facts.now = 60_000;
    play.call(1);
    play.answer_calls("pears");
    play.call(1);
    play.facts.now = 61_000;
    let result = play.end();
    assert_eq!(result.error.unwrap(), "timed out after 1 s, while waiting for the tool `read`");
    assert_eq!(
        result.partial.unwrap(),
        "Last 2 of 2 steps: read a (done); read a (unfinished)\nLast tool result: pears"
    );
}

#[test]
fn a_steer_forces_one_more_call() {
    let mut play = Play::leaf();
    play.say("red", Stop::Finished);
    play.post(InboxMessage::Steer("make it blue".into()));
    play.say("blue", Stop::Finished);
    assert_eq!(play.end().output, "blue");
}

#[test]
fn an_orchestrator_answers_after_its_last_child_even_a_silent_one() {
    let mut play = Play::new(Role::Orchestrator, |_| {});
    play.facts.live_children = 3;
    play.say("waiting", Stop::Finished);
    play.child_ends(true, None);
    assert!(matches!(play.next(), Next::Park));
    play.child_ends(false, None);
    play.say("one more", Stop::Finished);
    play.child_ends(true, None);
    play.say("all done", Stop::Finished);
    assert_eq!(play.end().output, "all done");
}

#[test]
fn a_result_for_another_route_waits_for_a_turn_of_its_own() {
    let mut play = Play::new(Role::TopLevel, |_| {});
    play.facts.live_children = 1;
    play.child_ends(false, Some(Route::new("chat", "a")));
    play.say("hello b", Stop::Finished);
    assert_eq!(play.end().output, "hello b");
    assert!(matches!(play.next(), Next::OpenTurn(Some(route)) if route.to == "a"));
}

#[test]
fn only_the_answer_about_this_call_decides_it() {
    let mut play = Play::leaf();
    play.call(2);
    play.apply([Entry::Ask]);
    play.post(InboxMessage::Approval { position: 1, allowed: true });
    assert!(matches!(play.next(), Next::Park));
    play.post(InboxMessage::Approval { position: 0, allowed: false });
    assert!(matches!(play.next(), Next::RunTools));
    assert!(play.results()[0].is_error);
}

#[test]
fn an_answer_counts_even_if_a_crash_took_the_question_back() {
    let mut play = Play::leaf();
    play.call(1);
    play.post(InboxMessage::Approval { position: 0, allowed: false });
    assert!(matches!(play.next(), Next::CallModel));
    assert!(play.results()[0].content.contains("denied"));
}

#[test]
fn wedged_and_stale_runs_are_not_resumed() {
    let resumed = |crashes, silent_ms| {
        let mut play = Play::leaf();
        play.next();
        (play.facts.crashes, play.facts.silent_ms) = (crashes, silent_ms);
        play
    };
    assert!(matches!(resumed(2, 7_200_000).next(), Next::CallModel));
    assert_eq!(resumed(3, 0).end().reason, Some(Reason::Wedged));
    assert_eq!(resumed(1, 7_200_001).end().status, Status::Unknown);
}

#[test]
fn fitting_elides_the_oldest_results_and_the_blocks_after_them_but_not_in_the_journal() {
    let mut play = Play::leaf();
    for _ in 0..4 {
        assert!(play.session.fit(4200, None, 0).is_empty());
        play.call(1);
        play.answer_calls(&"x".repeat(4000));
    }
    play.apply(play.session.fit(4200, None, 0));
    let whole: Vec<_> = play.results().iter().map(|result| result.content.len() == 4000).collect();
    assert_eq!(whole, [false, false, true, true]);
    assert!(play.session.request_tokens(0) <= 3150);
    let signed = |messages: &[Message]| format!("{messages:?}").matches("signed").count();
    assert_eq!(signed(play.session.messages()), 1);
    assert_eq!(signed(&transcript(Entry::decode_all(&play.journal).unwrap())), 4);
}

#[test]
fn with_no_summary_a_long_conversation_says_that_its_oldest_turns_are_left_out() {
    let mut play = Play::new(Role::TopLevel, |_| {});
    for turn in 0..10 {
        play.say(&"x".repeat(2000), Stop::Finished);
        play.end();
        play.post(InboxMessage::Open {
            opening: RunHeader::new("run".into(), "t").into(),
            text: format!("turn {turn}"),
        });
        play.next();
        play.apply(play.session.fit(4000, None, 0));
        assert!(play.session.request_tokens(0) <= 3000);
    }
    assert!(
        matches!(play.session.messages().first(), Some(Message::User(text)) if text.contains("messages were left out"))
    );
    assert_eq!(play.session.messages().last(), Some(&Message::User("turn 9".into())));
}

#[test]
fn a_journal_from_a_newer_version_is_refused() {
    assert!(Entry::decode_all(&[r#"{"setup":{"format":2}}"#.into()]).is_err());
    assert!(Entry::decode_all(&[r#"{"teleport":{}}"#.into()]).is_err());
}

#[test]
fn the_entries_with_which_format_1_made_room_still_fold() {
    let mut play = Play::new(Role::TopLevel, |_| {});
    play.call(2);
    play.answer_calls(&"x".repeat(400));
    play.say("one", Stop::Finished);
    play.apply([Entry::Elide(1)]);
    let whole: Vec<_> = play.results().iter().map(|result| result.content.len() == 400).collect();
    assert_eq!(whole, [false, true]);
    play.end();
    let header = RunHeader::new("run".into(), "t");
    play.apply([Entry::Open(header), Entry::input(Source::Goal, "two"), Entry::Forget(1)]);
    assert_eq!(play.session.messages(), [Message::User("two".into())]);
}
