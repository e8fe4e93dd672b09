#![doc = include_str!("../README.md")]

mod code;
mod completion;
mod cut;
mod escape;
mod history;
mod markers;
mod reply;
mod secrets;
mod shapes;
mod stats;
mod strip;
mod tag;

pub use completion::{Completion, Requester, Source, result_text};
pub use cut::{RESULT_CHARS, cut_result, page_result};
pub use history::{History, HistoryCall, HistoryOptions, HistoryRow, Role, history};
pub use reply::{ANNOUNCE_SKIP, NO_REPLY, is_silent, visible_reply};
pub use secrets::Secrets;
pub use stats::{format_duration, format_tokens, stats_line};
pub use subagent_protocol as protocol;

/// Makes a model's text safe to show: strips its scaffolding, masks credentials and trims it.
///
/// Code fences and inline code keep their scaffolding, but not their credentials.
/// The time is linear in the length of `text`.
pub fn sanitise(text: &str, secrets: &Secrets) -> String {
    // Stripping can split a held secret or join its halves, so they are masked on both sides of it.
    let stripped = strip::strip(&secrets.mask(text));
    secrets.mask_all(stripped.trim()).into_owned()
}
