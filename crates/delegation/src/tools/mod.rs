//! The tools that a model sees. Descriptions are short, since every request of a parent pays for them.
//!
//! The doc comments on the fields of an argument type are sent to the model too.

mod ask_parent;
mod fields;
pub(crate) mod profiles;
mod progress;
mod result_pages;
mod results;
pub(crate) mod run;
mod run_questions;
mod sessions;
pub(crate) mod spawn;
pub(crate) mod subagents;
mod toolsets;

use std::sync::Arc;

pub use results::for_requester;
pub use run::{task_schema, tasks_from_arguments};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use spawn::spawn_from_arguments;
use subagent_core::{Answer, Caller, Error, SessionTool};
use subagent_protocol::{ArgumentError, Arguments, BoxFuture, Effect, ToolSpec};
use subagent_typed_tool::{parameters, read_arguments};

use crate::children::Children;

/// About what a page takes without its rows.
const PAGE_FRAME_BYTES: usize = 100;

/// The sets `subagent`, `sessions`, `toolset` and `messaging`, for [`RuntimeBuilder::session_tools`].
///
/// [`RuntimeBuilder::session_tools`]: subagent_core::RuntimeBuilder::session_tools
pub fn tools() -> Vec<Arc<dyn SessionTool>> {
    tools_after(vec![spawn::tool(&[])])
}

/// Like [`tools`], with a `sessions_spawn` that tells the model of these harnesses, and with what `streamTo` needs.
pub fn tools_with_acp(harnesses: &[&str]) -> Vec<Arc<dyn SessionTool>> {
    tools_after(vec![spawn::tool(harnesses), progress::tool()])
}

fn tools_after(mut tools: Vec<DelegationTool>) -> Vec<Arc<dyn SessionTool>> {
    tools.push(run::tool());
    tools.push(subagents::tool());
    tools.push(ask_parent::tool());
    tools.extend(profiles::tools());
    tools.extend(sessions::tools());
    tools.extend(toolsets::tools());
    tools.into_iter().map(|tool| Arc::new(tool) as _).collect()
}

type Answered = Result<Answer, Error>;
type Call = dyn for<'a> Fn(Caller<'a>, &'a Value) -> BoxFuture<'a, Answered> + Send + Sync;

struct DelegationTool {
    spec: ToolSpec,
    call: Box<Call>,
}

impl DelegationTool {
    /// A tool whose schema is that of its handler's argument type.
    fn typed<A: DeserializeOwned + JsonSchema + Send + 'static>(
        spec: ToolSpec,
        handler: for<'a> fn(Caller<'a>, A) -> BoxFuture<'a, Answered>,
    ) -> Self {
        Self {
            spec: spec.parameters(parameters::<A>()),
            call: Box::new(move |caller, arguments| {
                Box::pin(async move {
                    let arguments = read_arguments(arguments)?;
                    handler(caller, arguments).await
                })
            }),
        }
    }

    /// A tool whose handler does the reading, since other front ends share it or it has rules that no type can state.
    fn with_schema(
        spec: ToolSpec,
        schema: Value,
        handler: for<'a> fn(Caller<'a>, Arguments<'a>) -> BoxFuture<'a, Answered>,
    ) -> Self {
        Self {
            spec: spec.parameters(schema),
            call: Box::new(move |caller, arguments| {
                Box::pin(async move { handler(caller, Arguments::new(arguments)?).await })
            }),
        }
    }
}

impl SessionTool for DelegationTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn gives_way(&self) -> bool {
        self.spec.name == ask_parent::NAME
    }

    fn call<'a>(&'a self, caller: Caller<'a>, arguments: &'a Value) -> BoxFuture<'a, Answered> {
        (self.call)(caller, arguments)
    }
}

/// Boxes the future of an async function, for a [`DelegationTool`].
macro_rules! handler {
    ($function:path) => {
        |caller, arguments| Box::pin($function(caller, arguments))
    };
}
use handler;

fn spec(set: &str, name: &str, effect: Effect, description: &str) -> ToolSpec {
    ToolSpec::new(name, description).set(set).effect(effect)
}

/// The fields of a call that hold more than a placeholder, as an object.
fn given(arguments: Arguments<'_>) -> Value {
    arguments.present().filter_map(|name| Some((name, arguments.get(name)?.clone()))).collect()
}

pub(crate) fn read<A: DeserializeOwned + JsonSchema + 'static>(
    arguments: Arguments<'_>,
) -> Result<A, ArgumentError> {
    read_arguments(&given(arguments))
}

/// Takes one keyword or property out of a schema, and keeps the order of the rest.
fn remove(schema: &mut Value, name: &str) {
    if let Value::Object(entries) = schema {
        entries.retain(|key, _| key != name);
    }
}

fn reply(value: Value) -> Answered {
    Ok(Answer::Text(value.to_string()))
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

/// How many of the last `items` fit in `limit` bytes.
fn last_that_fit<T>(items: &[T], limit: usize, size: impl Fn(&T) -> usize) -> usize {
    let mut bytes = 0;
    for (count, item) in items.iter().rev().enumerate() {
        bytes += size(item);
        if bytes > limit {
            return count;
        }
    }
    items.len()
}

fn children(caller: Caller<'_>) -> Children<'_> {
    Children { runtime: caller.runtime, of: caller.requester }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A doc comment on an argument type would grow every request of a parent, unseen.
    #[test]
    fn the_schemas_stay_short() {
        let bytes: usize =
            tools().iter().map(|tool| tool.spec().parameters.to_string().len()).sum();
        assert!(bytes <= 8240, "{bytes}");
    }
}
