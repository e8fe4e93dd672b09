#![doc = include_str!("../README.md")]

mod agent;
mod bindings;
mod brief;
mod child;
mod error;
mod follow_up;
mod grant;
mod harness;
mod models;
mod parent;
mod permissions;
mod planner;
mod profiles;
mod records;
mod safeguards;
mod spawn;

pub use agent::{Agent, SandboxMode, Subagents};
pub use bindings::{Binding, Bindings};
pub use error::PlanError;
pub use harness::{BRIDGE_SET, HarnessOptions, HarnessTarget, PROGRESS_TOOL};
pub use models::ModelSource;
pub use parent::Conversation;
pub use permissions::{Permissions, Permissions as Frozen, Requester};
pub use planner::Planner;
pub use profiles::Profiles;
pub use records::{run_header, run_header as opening};
pub use spawn::{Spawn, derive_run_id};
