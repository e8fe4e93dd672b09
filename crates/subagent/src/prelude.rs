//! What most programs need, for `use subagent::prelude::*`.
//!
//! It holds the crates `schemars` and `tokio` too, so `#[derive(JsonSchema)]` and `#[tokio::main]` work without them
//! in your manifest. The derives of `serde` insist on finding their own crate there.

pub use schemars::{self, JsonSchema};
pub use serde::{Deserialize, Serialize};
pub use serde_json::json;
pub use subagent_protocol::{
    Effect, Message, ModelError, ModelErrorKind, ModelInfo, ModelReply, ModelRequest, ToolContext,
};
pub use tokio;

pub use crate::{
    AsyncModel, CallError, Event, EventKind, RunResult, Status, Subagent, Task, reply, tool,
    tool_with_context,
};
