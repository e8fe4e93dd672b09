//! The input is a model's text. The sanitiser does not claim to be idempotent: what it removes can join two halves of a tag.

#![no_main]

use std::sync::LazyLock;

use subagent_announce::protocol::{RunResult, Status};
use subagent_announce::{Completion, Secrets, sanitise, visible_reply, without_thinking};
use subagent_fuzz::{position, stretched};

const HELD: &str = "plum42-held";
/// The part after `ghp_` of a key that only its shape gives away.
const SHAPED: &str = "4f9c2b7e1d8a6350c4e2";

static SECRETS: LazyLock<Secrets> = LazyLock::new(|| Secrets::new([HELD]));

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(long) = stretched(text) {
        visible_reply(&long, &SECRETS);
    }
    only_thoughts_are_taken_out(text);
    no_credential_is_shown(text);
    a_result_cannot_leave_its_block(text);
});

fn only_thoughts_are_taken_out(text: &str) {
    let answer = without_thinking(text);
    let mut written = text.chars();
    assert!(answer.chars().all(|kept| written.any(|c| c == kept)), "{answer:?}");
    if !text.to_ascii_lowercase().contains("th") {
        assert_eq!(answer, text);
    }
    if !text.contains("pondering") {
        let shown = sanitise(&format!("<think>pondering</think>{text}"), &SECRETS);
        assert!(!shown.contains("pondering"), "{shown:?}");
    }
}

fn no_credential_is_shown(text: &str) {
    let (before, after) = text.split_at(position(text, 1));
    let leaky = format!("{before}{HELD} ghp_{SHAPED} {after}");
    let reply = visible_reply(&leaky, &SECRETS).unwrap_or_default();
    assert!(!reply.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{reply:?}");
    for shown in [reply, sanitise(&leaky, &SECRETS)] {
        assert!(!shown.contains(HELD), "{shown:?}");
        assert!(!shown.contains(SHAPED) || text.contains(SHAPED), "{shown:?}");
    }
}

fn a_result_cannot_leave_its_block(text: &str) {
    let mut result = RunResult::default();
    result.status = Status::Success;
    result.output = text.into();
    let block = Completion::new(&result).label(text).render(&SECRETS);
    assert_eq!(block.matches("</subagent_completion>").count(), 1, "{block:?}");
    assert_eq!(visible_reply(&block, &SECRETS), None, "{block:?}");
}
