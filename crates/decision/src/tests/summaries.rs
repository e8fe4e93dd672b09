use super::*;

/// A child whose next request is one for a summary, on a model whose replies have at most 200 tokens.
fn with_a_full_window() -> Play {
    let mut play = Play::child(|_| {});
    let mut info = ModelInfo::new("lab/big");
    info.context_window = Some(8000);
    info.max_output_tokens = Some(200);
    play.state.model_loaded("lab/big".into(), info);
    for _ in 0..2 {
        let mut parts = calls_of(&["read"]);
        parts.insert(0, Part::Text("word ".repeat(4000)));
        play.reply(parts);
        let batch = play.batch();
        play.answer(&batch[0]);
    }
    assert!(matches!(play.next(), Action::CallModel));
    play
}

#[test]
fn no_longer_summary_is_asked_for_than_the_model_may_write() {
    let request = with_a_full_window().state.summary_request().unwrap();
    assert!(matches!(request.message, Message::User(text) if text.contains("at most 100 words")));
}

#[test]
fn a_summary_that_the_output_cap_cut_off_says_so() {
    for (stop, says_so) in [(Stop::Finished, false), (Stop::OutputCap, true)] {
        let mut play = with_a_full_window();
        let parts = vec![Part::Text("It read a file, and".into())];
        let mut reply = ModelReply::new(Assistant::new("lab/big", parts));
        reply.stop = stop;
        play.state.model_replied(reply);
        let Message::User(summary) = &play.state.session().messages()[1] else { panic!() };
        assert!(summary.contains("It read a file, and"));
        assert_eq!(summary.contains("cut off"), says_so);
    }
}
