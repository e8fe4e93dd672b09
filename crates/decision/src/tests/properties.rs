//! The invariants of the architecture, under any mix of replies, messages and crashes.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

/// What happens before an action. The reply is used if that action calls the model.
#[derive(Clone, Debug)]
struct Beat {
    event: Event,
    calls: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Nothing,
    Crash,
    Wake,
    Steer,
    Kill,
}

fn beats() -> impl Strategy<Value = Vec<Beat>> {
    let event = prop_oneof![
        60 => Just(Event::Nothing),
        10 => Just(Event::Crash),
        6 => Just(Event::Wake),
        4 => Just(Event::Steer),
        1 => Just(Event::Kill),
    ];
    let calls = prop::collection::vec(select(&["read", "write", "delegate", "secret"][..]), 0..4);
    prop::collection::vec((event, calls).prop_map(|(event, calls)| Beat { event, calls }), 0..80)
}

proptest! {
    #![proptest_config(subagent_testkit::proptest_config(300))]

    #[test]
    fn effects_follow_commits_and_a_run_ends_once(beats in beats(), has_reviewers: bool) {
        let mut worker = worker();
        worker.has_reviewers = has_reviewers;
        let mut play = Play::with(worker, setup(Role::Leaf, |_| {}));
        let mut written = HashSet::new();
        let mut steers = 0;
        let calm = std::iter::repeat_n(Beat { event: Event::Nothing, calls: Vec::new() }, 300);

        for beat in beats.into_iter().chain(calm) {
            if !play.ended.is_empty() {
                break;
            }
            match beat.event {
                Event::Nothing => {}
                Event::Crash => play.claim_again(),
                Event::Wake => play.post(InboxMessage::Wake),
                Event::Kill => play.post(InboxMessage::Kill),
                Event::Steer => {
                    steers += 1;
                    play.post(InboxMessage::Steer("steer".into()));
                }
            }
            let action = play.state.next(play.moment);
            prop_assert_eq!(action.name(), play.state.next(play.moment).name());
            let Some(effect) = play.routine(action) else { continue };
            prop_assert_eq!(play.stored.journal.len(), play.state.session().journal_length());
            match effect {
                Action::CallModel => {
                    let mut parts = calls_of(&beat.calls);
                    parts.push(Part::Text("text".into()));
                    play.state.model_replied(ModelReply::new(Assistant::new("lab/big", parts)));
                }
                Action::CallTools(calls) => {
                    play.state.calls_started();
                    for call in &calls {
                        prop_assert_ne!(&call.tool, "secret");
                        prop_assert!(call.tool != "write" || written.insert(call.position));
                        if play.state.is_due(call) {
                            play.answer(call);
                        }
                    }
                }
                Action::ReviewAnswer => play.state.answer_reviewed(Ok(())),
                other => prop_assert!(false, "unexpected {other:?}"),
            }
        }

        prop_assert_eq!(play.ended.len(), 1);
        let messages = transcript(Entry::decode_all(&play.stored.journal).unwrap());
        let mut asked = Vec::new();
        let mut answered = Vec::new();
        for message in &messages {
            match message {
                Message::Assistant(reply) => asked.extend(reply.tool_calls().map(|call| &call.id)),
                Message::Tool(result) => answered.push(&result.call_id),
                _ => {}
            }
        }
        prop_assert_eq!(asked, answered);
        if play.ended[0].status == Status::Success {
            let read = messages.iter().filter(|message| **message == Message::User("steer".into()));
            prop_assert_eq!(read.count(), steers);
        }
    }
}
