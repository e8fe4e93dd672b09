#![doc = include_str!("../README.md")]

mod clients;
mod declaration;
mod feed;
mod offer;
mod tool;

pub use clients::Clients;
pub use feed::{ClientCall, Feed, FeedEvent};
pub use offer::Outcome;
pub use tool::attach;

/// The time on this machine's clock, in Unix milliseconds.
fn now() -> i64 {
    subagent_protocol::milliseconds(std::time::UNIX_EPOCH.elapsed().unwrap_or_default())
}
