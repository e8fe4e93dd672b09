#![doc = include_str!("../README.md")]

mod app;
mod ask;
mod batches;
mod builder;
mod chat;
pub mod doctor;
#[cfg(feature = "gateway")]
mod endpoint;
mod error;
mod lookup;
mod maintenance;
mod model;
mod model_test;
pub mod prelude;
mod profiles;
mod retry;
mod run;
#[cfg(feature = "schedule")]
mod schedules;
mod serve;
#[cfg(feature = "workflow")]
mod workflows;
mod worktrees;

pub use app::Subagent;
pub use ask::Ask;
pub use builder::Builder;
pub use chat::{Chat, ChatBuilder, StoppedRun};
#[cfg(feature = "gateway")]
pub use endpoint::{Endpoint, Listen};
pub use error::{Error, Result};
pub use lookup::LookupError;
pub use maintenance::Pruning;
pub use model::{AsyncModel, reply};
pub use model_test::ModelTest;
pub use profiles::{ImportOutcome, ImportedFile, export_profiles};
pub use run::Run;
pub use subagent_core::{ApprovalAnswer, Changes, Fork};
pub use subagent_core::{Event, EventKind, Extension, Question, Service, Work};
pub use subagent_protocol::{AttachedFile, Merged, RunId, RunResult, Status, Task};
pub use subagent_typed_tool::{CallError, tool, tool_with_context};

#[cfg(feature = "discord")]
pub use subagent_discord_bot as discord;
#[cfg(feature = "gateway")]
pub use subagent_gateway as gateway;
pub use subagent_hooks as hooks;
#[cfg(feature = "mcp-server")]
pub use subagent_mcp_server as mcp_server;
#[cfg(feature = "media")]
pub use subagent_media as media;
#[cfg(feature = "schedule")]
pub use subagent_schedule as schedule;
#[cfg(feature = "workflow")]
pub use subagent_workflow as workflow;
pub use {
    schemars, serde_json, subagent_batch as batch, subagent_core as runtime,
    subagent_delegation as delegation, subagent_plan as plan, subagent_profile as profile,
    subagent_protocol as protocol, subagent_providers as providers, subagent_store as store,
    subagent_tool_policy as policy, subagent_typed_tool as typed_tool, subagent_wiring as config,
    tokio,
};

/// Runs the guide's examples as tests.
#[cfg(all(doctest, feature = "gateway"))]
#[doc = include_str!("../../../docs/library.md")]
struct Guide;
