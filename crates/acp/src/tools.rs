//! The bridge's tools: all that acts on a harness goes through them, and so through the journal.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use subagent_plan::BRIDGE_SET;
use subagent_protocol::{BoxFuture, Effect, RunId, Tool, ToolContext, ToolError, ToolSpec};
use subagent_typed_tool::{NonBlank, parameters, read_arguments};

use crate::Harnesses;
use crate::activity::Verdict;
use crate::link::Link;
use crate::standing::{NOT_SENT, PERMIT, PROMPT, START, STEP, Started};

const GONE: &str = "The harness is not running here any more.";

/// The harnesses that this process runs.
#[derive(Default)]
pub(crate) struct Links(Mutex<HashMap<RunId, Arc<Link>>>);

impl Links {
    pub(crate) fn get(&self, run: &RunId) -> Option<Arc<Link>> {
        self.0.lock().get(run).cloned()
    }

    async fn close(&self, run: &RunId) {
        if let Some(link) = self.get(run) {
            link.close().await;
            self.0.lock().retain(|_, other| !Arc::ptr_eq(other, &link));
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct StartArguments {
    /// The harness's id.
    harness: NonBlank,
    /// The harness's own id of a session to go on with.
    resume: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct PromptArguments {
    text: NonBlank,
}

pub(crate) fn all(harnesses: &Harnesses) -> Vec<Arc<dyn Tool>> {
    let tools = [
        (
            START,
            "Start the harness, and open its session.",
            Effect::Idempotent,
            parameters::<StartArguments>(),
        ),
        (PROMPT, "Give the harness a message.", Effect::Once, parameters::<PromptArguments>()),
        // The arguments of these two are for people to read, in the journal and in an approval.
        (STEP, "Record a tool call of the harness's own.", Effect::Idempotent, parameters::<()>()),
        (PERMIT, "Let the harness make a tool call.", Effect::Idempotent, parameters::<()>()),
    ];
    let tool = |(name, description, effect, schema)| {
        // Each wait has the harness's own limit, with a message that names it.
        let spec = ToolSpec::new(name, description).timeout(Duration::MAX);
        let spec = spec.set(BRIDGE_SET).effect(effect).parameters(schema);
        Arc::new(BridgeTool { spec, harnesses: harnesses.clone() }) as Arc<dyn Tool>
    };
    tools.map(tool).into()
}

struct BridgeTool {
    spec: ToolSpec,
    harnesses: Harnesses,
}

impl BridgeTool {
    async fn run(&self, context: &ToolContext, arguments: &Value) -> Result<String, ToolError> {
        let outcome = match (self.spec.name.as_str(), self.harnesses.links.get(&context.run_id)) {
            (START, _) => {
                let StartArguments { harness, resume } = read_arguments(arguments)?;
                self.start(context, &harness, resume.as_deref()).await
            }
            (PROMPT, None) => Err(NOT_SENT.into()),
            (_, None) => Err(GONE.into()),
            (PROMPT, Some(link)) => {
                let PromptArguments { text } = read_arguments(arguments)?;
                match link.prompt(&text).await {
                    Ok(said) if said.trim().is_empty() => Ok("Sent.".into()),
                    Ok(said) => Ok(format!("Sent. Before that, it had said: {said}")),
                    Err(fault) => Err(link.explain(fault).await),
                }
            }
            (PERMIT, Some(link)) if link.decide(Verdict::Allow) => Ok("Allowed.".into()),
            (PERMIT, _) => Err("The harness has no way to be allowed this one call alone.".into()),
            (_, Some(link)) => link.outcome().await,
        };
        outcome.map_err(ToolError::new)
    }

    async fn start(
        &self,
        context: &ToolContext,
        id: &str,
        resume: Option<&str>,
    ) -> Result<String, String> {
        let (links, run) = (&self.harnesses.links, &context.run_id);
        let harness =
            self.harnesses.harness(id).ok_or_else(|| format!("there is no harness {id}"))?;
        links.close(run).await;
        let (link, connection) =
            Link::spawn(harness, &context.workspace).map_err(|fault| fault.of(id))?;
        let link = Arc::new(link);
        // From here on the end of the run ends the process, also if this call is dropped.
        links.0.lock().insert(run.clone(), link.clone());
        match link.open(connection, &context.workspace, resume).await {
            Ok(session_id) => serde_json::to_string(&Started { session_id, run_id: run.clone() })
                .map_err(|error| error.to_string()),
            Err(fault) => Err(link.explain(fault).await),
        }
    }
}

impl Tool for BridgeTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>> {
        Box::pin(async move { self.run(&context, &arguments).await })
    }

    fn needs_approval(&self, context: &ToolContext, _: &Value) -> bool {
        // No one is asked on behalf of a harness that is gone.
        self.spec.name == PERMIT && self.harnesses.links.get(&context.run_id).is_some()
    }

    fn holds(&self, run: &RunId) -> bool {
        self.spec.name == START && self.harnesses.links.get(run).is_some()
    }

    fn end_run<'a>(&'a self, run: &'a RunId) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if self.holds(run) {
                self.harnesses.links.close(run).await;
            }
        })
    }
}
