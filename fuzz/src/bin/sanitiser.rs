//! The input is a model's text. The sanitiser does not claim to be idempotent: what it removes can join two halves of a tag.

#![no_main]

use std::sync::LazyLock;

use subagent_announce::protocol::{RunResult, Status};
use subagent_announce::{Completion, Secrets, sanitise, visible_reply, without_thinking};
use subagent_fuzz::{pick, position, stretched};

const HELD: &str = "plum42-held";

static SECRETS: LazyLock<Secrets> = LazyLock::new(|| Secrets::new([HELD]));

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(long) = stretched(text) {
        visible_reply(&long, &SECRETS);
    }
    only_thoughts_are_taken_out(text);
    no_credential_is_shown(text);
    a_result_cannot_leave_its_block(text);
});

/// Digits that differ for each text. libFuzzer would learn a constant, and write it into the text itself.
fn canary(text: &str) -> String {
    format!("{:020}", pick(text, usize::MAX))
}

fn only_thoughts_are_taken_out(text: &str) {
    let answer = without_thinking(text);
    let mut written = text.chars();
    assert!(answer.chars().all(|kept| written.any(|c| c == kept)), "{answer:?}");
    if !text.to_ascii_lowercase().contains("th") {
        assert_eq!(answer, text);
    }
    let thought = canary(text);
    let shown = sanitise(&format!("<think>{thought}</think>{text}"), &SECRETS);
    assert!(!shown.contains(&thought), "{shown:?}");
}

fn no_credential_is_shown(text: &str) {
    let (before, after) = text.split_at(position(text, 1));
    let key = canary(text);
    let leaky = format!("{before}{HELD} ghp_{key} {after}");
    let reply = visible_reply(&leaky, &SECRETS).unwrap_or_default();
    assert!(!reply.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{reply:?}");
    for shown in [reply, sanitise(&leaky, &SECRETS)] {
        assert!(!shown.contains(HELD) && !shown.contains(&key), "{shown:?}");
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
