#![doc = include_str!("../README.md")]

mod conclusion;
mod context;
mod entry;
mod facts;
mod inbox;
mod next;
#[cfg(test)]
mod properties;
mod retry;
mod run;
mod session;
mod step_title;
#[cfg(test)]
mod tests;

pub use conclusion::{Conclusion, Ending};
pub use context::{estimate_tokens, output_limit};
pub use entry::{Entry, JournalError, Role, RunHeader, Setup, Source, transcript};
pub use facts::Facts;
pub use inbox::{Completion, InboxMessage, UnreadMessage};
pub use next::Next;
pub use retry::{Attempts, Recovery, spread};
pub use run::{Approval, OpenCall};
pub use session::Session;
// The names that these had in the first release.
pub use {InboxMessage as Mail, RunHeader as Opening, UnreadMessage as Received};
