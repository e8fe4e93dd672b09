//! The tool with which a parent starts a workflow. Every request of a parent pays for its description.

use std::sync::Arc;

use serde_json::{Value, json};
use subagent_core::{Answer, Caller, Error, SessionTool};
use subagent_protocol::{Arguments, Audience, BoxFuture, Effect, ToolSpec};

use crate::{Launch, Library, NAME};

const DESCRIPTION: &str =
    "Start a script that directs many subagents, for a large job. Its result comes as a message.";
const SCRIPT: &str = "JavaScript with top-level await and return, and no imports, clock or random numbers. \
    await agent(prompt, {label, schema, agentType: profile slug}) gives text, an object that fits the JSON Schema, or null. \
    Also parallel([() => agent(..), ..]), pipeline(items, ...stages), phase(title), log(text), args.";
const SAVED: &str = "A saved workflow, in place of script. Built in: review {files, focus}, research {question}, \
    change {task, files, check}.";

struct WorkflowTool(ToolSpec);

pub(crate) fn tool() -> Arc<dyn SessionTool> {
    let parameters = json!({"type": "object", "properties": {
        "name": {"type": "string", "description": SAVED},
        "script": {"type": "string", "description": SCRIPT},
        "args": {"type": "object"},
    }});
    let spec = ToolSpec::new(NAME, DESCRIPTION)
        .parameters(parameters)
        .set("sessions")
        .effect(Effect::Idempotent)
        .audience(Audience::Conversations)
        .covered_by("sessions_spawn");
    Arc::new(WorkflowTool(spec))
}

impl SessionTool for WorkflowTool {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn gives_way(&self) -> bool {
        true
    }

    fn call<'a>(
        &'a self,
        caller: Caller<'a>,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Answer, Error>> {
        Box::pin(async move {
            let Caller { runtime, requester, .. } = caller;
            let library = Library::for_session(runtime, requester);
            let mut launch = Launch::from_call(&library, Arguments::new(arguments)?).await?;
            launch.agent = Some(requester.record.agent.clone());
            let mut spawn = launch.into_spawn(runtime).await?;
            spawn.agent = None;
            spawn.background = true;
            spawn.idempotency_key = Some(caller.idempotency_key.to_owned());
            let run = runtime.spawn_for(Some(requester), &spawn).await?;
            let mut answer =
                json!({"status": "accepted", "runId": run.run_id, "workflow": run.title});
            if !run.warnings.is_empty() {
                answer["warnings"] = json!(run.warnings);
            }
            Ok(Answer::Text(answer.to_string()))
        })
    }
}
