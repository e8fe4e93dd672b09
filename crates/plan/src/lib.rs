#![doc = include_str!("../README.md")]

mod agent;
mod bindings;
mod budgets;
mod child;
mod child_permissions;
mod conversation;
mod error;
mod follow_up;
mod grant;
mod harness;
mod host;
mod models;
mod permissions;
mod planner;
mod profiles;
mod prompt_files;
mod prompt_inputs;
mod records;
mod requester;
mod rules;
mod spawn;
mod time;

pub use agent::{Agent, Compaction, SandboxMode, Subagents};
pub use bindings::{Binding, Bindings};
pub use conversation::Conversation;
pub use error::PlanError;
pub use harness::{BRIDGE_SET, HarnessOptions, HarnessTarget, PROGRESS_TOOL};
pub use models::ModelSource;
pub use permissions::{Permissions, Permissions as Frozen};
pub use planner::Planner;
pub use profiles::Profiles;
pub use records::{run_header, run_header as opening};
pub use requester::Requester;
pub use spawn::{Spawn, derive_run_id};
