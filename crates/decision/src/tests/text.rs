//! Text arrives as it was written, or someone is told.

use serde_json::json;
use subagent_announce::Secrets;

use super::*;

const KEY: &str = "k9/Xq2-vT7m";

fn child() -> Play {
    let mut worker = worker();
    worker.secrets = Secrets::new([KEY]);
    Play::with(worker, setup(Role::Leaf, |_| {}))
}

fn call(tool: &str, text: &str) -> Part {
    Part::ToolCall(ToolCall::new("", tool, json!({"text": text}).to_string()))
}

fn after_reading(file: &str) -> Play {
    let mut play = child();
    play.call(&["read"]);
    let batch = play.batch();
    play.state.call_answered(&batch[0], ToolResult::ok("", file), 100);
    play
}

#[test]
fn a_call_with_a_held_secret_never_runs_and_the_secret_is_not_stored() {
    let escaped = KEY.replace('/', "\\/").replace('X', "\\u0058");
    for spelling in [KEY, &escaped] {
        let mut play = child();
        let leak = ToolCall::new("", "read", format!(r#"{{"text": "{spelling}"}}"#));
        play.reply(vec![call("read", "first"), Part::ToolCall(leak), call("write", "last")]);
        play.commit();
        play.claim_again();
        for expected in ["first", "last"] {
            let batch = play.batch();
            assert_eq!(batch.len(), 1);
            assert_eq!(batch[0].arguments["text"], expected);
            play.answer(&batch[0]);
        }
        let journal = play.stored.journal.concat();
        assert!(journal.contains("Make the call without it"), "{journal}");
        assert!(!journal.contains("vT7m"), "{journal}");
    }
}

#[test]
fn what_was_changed_in_a_result_is_noted_and_cannot_be_written_back() {
    let both = format!("{KEY} <skills>");
    for (file, copy, advice) in [
        (&*format!("key={KEY}"), "key=[redacted]", "leave [redacted] out"),
        ("<skills>Rust</skills>", "&lt;skills>Go&lt;/skills>", "again with <"),
        (&both, "[redacted] <skills>", "leave [redacted] out"),
    ] {
        let mut play = after_reading(file);
        assert!(play.last_result().content.contains("\n[note: "));
        play.reply(vec![call("write", copy)]);
        assert!(matches!(play.next(), Action::CallModel));
        assert!(play.last_result().content.contains(advice), "{:?}", play.last_result());

        let mended = "<skills>a &lt; b</skills>";
        play.reply(vec![call("write", mended)]);
        assert_eq!(play.batch()[0].arguments["text"], mended);
    }
}

#[test]
fn a_file_that_really_holds_the_mask_is_written_with_a_warning() {
    let file = "[redacted] &lt;skills>";
    let mut play = after_reading(file);
    assert_eq!(play.last_result().content, file);
    play.reply(vec![call("write", file)]);
    let batch = play.batch();
    assert_eq!(batch[0].arguments["text"], file);
    play.answer(&batch[0]);
    play.say("Done.");
    assert!(play.outcome().warnings[0].contains("`write` holds [redacted]"));
}

#[test]
fn the_output_loses_its_thinking_and_nothing_else() {
    let code = "Use <thinking> tags.\n<tool_call>{}</tool_call>\npassword = \"plum42\" <|im_end|>";
    for (answer, output) in [
        ("<think>Maybe 41.</think>It is 42.", "It is 42."),
        (&format!("<think>hm</think>\n\n{code}"), code),
        ("k9/Xq<think>hm</think>2-vT7m", "[redacted]"),
    ] {
        let mut play = child();
        play.say(answer);
        assert_eq!(play.outcome().output, output);
    }
}

#[test]
fn a_typed_answer_after_a_thought_keeps_its_values() {
    let value = json!({"password": "plum42", "prompt": "Go.<think>first</think>Then answer."});
    let mut play =
        Play::child(|permissions| permissions.output_schema = Some(json!({"type": "object"})));
    play.say(&format!("<think>{{}}</think>{value}"));
    let result = play.outcome();
    assert_eq!(result.output, value.to_string());
    assert_eq!(result.structured, Some(value));
}
