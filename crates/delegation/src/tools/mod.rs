//! The tools that a model sees. Descriptions are short, since every request of a parent pays for them.

pub(crate) mod profiles;
mod progress;
mod run;
mod sessions;
pub(crate) mod spawn;
pub(crate) mod subagents;
mod toolsets;

use std::sync::Arc;

pub use run::{for_requester, task_schema, tasks_from_arguments};
use serde_json::{Value, json};
pub use spawn::spawn_from_arguments;
use subagent_core::{Answer, Caller, Error, SessionTool};
use subagent_protocol::{ArgumentError, Arguments, BoxFuture, Effect, ToolSpec};

use crate::children::Children;

/// About what a page takes without its rows.
const PAGE_FRAME_BYTES: usize = 100;

/// The sets `subagent`, `sessions`, `toolset` and `messaging`, for [`RuntimeBuilder::session_tools`].
///
/// [`RuntimeBuilder::session_tools`]: subagent_core::RuntimeBuilder::session_tools
pub fn tools() -> Vec<Arc<dyn SessionTool>> {
    tools_beside(vec![spawn::tool(&[])])
}

/// Like [`tools`], with a `sessions_spawn` that tells the model of these harnesses, and with what `streamTo` needs.
pub fn tools_with_acp(harnesses: &[&str]) -> Vec<Arc<dyn SessionTool>> {
    tools_beside(vec![spawn::tool(harnesses), progress::tool()])
}

fn tools_beside(spawning: Vec<DelegationTool>) -> Vec<Arc<dyn SessionTool>> {
    let groups = [
        spawning,
        vec![run::tool(), subagents::tool()],
        profiles::tools(),
        sessions::tools(),
        toolsets::tools(),
    ];
    groups.into_iter().flatten().map(|tool| Arc::new(tool) as _).collect()
}

type Answered = Result<Answer, Error>;
type Handler = for<'a> fn(Caller<'a>, Arguments<'a>) -> BoxFuture<'a, Answered>;

struct DelegationTool {
    spec: ToolSpec,
    handler: Handler,
}

impl SessionTool for DelegationTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call<'a>(&'a self, caller: Caller<'a>, arguments: &'a Value) -> BoxFuture<'a, Answered> {
        Box::pin(async move { (self.handler)(caller, Arguments::new(arguments)?).await })
    }
}

/// Makes a [`Handler`] of an async function.
macro_rules! handler {
    ($function:path) => {
        |caller, arguments| Box::pin($function(caller, arguments))
    };
}
use handler;

fn spec(
    set: &str,
    name: &str,
    effect: Effect,
    description: &str,
    properties: Value,
    required: &[&str],
) -> ToolSpec {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec::new(name, description).set(set).effect(effect).parameters(schema)
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn choice(names: &[&str]) -> Value {
    json!({"type": "string", "enum": names})
}

fn names(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}

fn reply(value: Value) -> Answered {
    Ok(Answer::Text(value.to_string()))
}

fn offset(arguments: Arguments<'_>) -> Result<usize, ArgumentError> {
    Ok(arguments.number("offset")?.map_or(0, |offset| offset.try_into().unwrap_or(usize::MAX)))
}

/// The rows from `offset` on that fit in `limit` bytes, under `field`, with the offset of the rest if there is any.
fn page(field: &str, rows: impl IntoIterator<Item = Value>, offset: usize, limit: usize) -> Value {
    let mut shown = Vec::new();
    let mut bytes = PAGE_FRAME_BYTES;
    for row in rows.into_iter().skip(offset) {
        bytes += row.to_string().len() + 1;
        if bytes > limit && !shown.is_empty() {
            let more = format!("call again with offset {}", offset + shown.len());
            return json!({"more": more, field: shown});
        }
        shown.push(row);
    }
    json!({field: shown})
}

fn children(caller: Caller<'_>) -> Children<'_> {
    Children { runtime: caller.runtime, of: caller.requester }
}
