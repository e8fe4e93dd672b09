#![doc = include_str!("../README.md")]

mod assignment;
mod code;
mod completion;
mod cut;
mod escape;
mod history;
mod markers;
mod ordinary;
mod place;
mod recipient;
mod reply;
mod secrets;
mod shapes;
mod stats;
mod strip;
mod tag;

pub use completion::{Completion, Requester, Source, result_text};
pub use cut::{RESULT_CHARS, cut_result, page_result};
pub use history::{History, HistoryCall, HistoryOptions, HistoryRow, Role, history};
pub use recipient::message_for;
pub use reply::{ANNOUNCE_SKIP, NO_REPLY, TURN_FAILED, failure_reply, is_silent, visible_reply};
pub use secrets::Secrets;
pub use stats::{format_duration, format_tokens, stats_line};
pub use subagent_protocol as protocol;

use strip::{Scope, strip};

/// A model's answer without the thoughts that it wrote between tags such as `<think>`. Nothing else is changed.
///
/// A tag is kept where it is part of the answer: in code, in JSON, in quotation marks, or as a word of a sentence.
pub fn without_thinking(text: &str) -> String {
    strip(text, Scope::Thinking)
}

/// Makes a model's text safe to show: strips its scaffolding, masks credentials and trims it.
///
/// Code, JSON and sentences that mention a tag keep it, but not their credentials.
/// The time is linear in the length of `text`.
pub fn sanitise(text: &str, secrets: &Secrets) -> String {
    // Stripping can split a held secret or join its halves, so they are masked on both sides of it.
    let stripped = strip(&secrets.mask(text), Scope::AllScaffolding);
    secrets.mask_all(stripped.trim()).into_owned()
}
