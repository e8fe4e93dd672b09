#![doc = include_str!("../README.md")]

mod action;
mod answer;
mod commit;
mod ending;
mod model_call;
mod next;
mod secrets;
mod state;
#[cfg(test)]
mod tests;
mod tool_calls;
mod turns;
mod unreadable;
mod worker;

pub use action::{Action, Change, Clearance, Exit, Moment, Refusal};
pub use commit::Milestone;
pub use ending::Report;
pub use state::State;
pub use tool_calls::Call;
pub use turns::new_turn;
pub use unreadable::{Unreadable, check_journal};
pub use worker::{ToolKind, Worker};
