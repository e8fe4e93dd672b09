//! `subagents`: list, steer and kill one's own children, and page through their results.

use serde_json::{Value, json};
use subagent_announce::{page_result, result_text, sanitise};
use subagent_core::{Caller, Error};
use subagent_protocol::{ArgumentError, Arguments, Effect, Status};
use subagent_store::RunRecord;

use super::{Answered, DelegationTool, children, choice, handler, offset, page, reply, spec, text};
use crate::children::Owner;

const ACTIONS: &[&str] = &["list", "steer", "kill", "result"];
/// About what the answer of `result` takes without its text.
const RESULT_FRAME_BYTES: usize = 400;

pub(super) fn tool() -> DelegationTool {
    let properties = json!({
        "action": choice(ACTIONS),
        "target": text("A run id, taskName, label, list index or \"last\". To kill, also \"all\"."),
        "message": text("For steer."),
        "offset": {"type": "integer"},
    });
    let description = "List, steer or kill your subagents, or read the rest of a long result. Never use it to poll.";
    DelegationTool {
        spec: spec("sessions", "subagents", Effect::Once, description, properties, &[]),
        handler: handler!(subagents),
    }
}

pub(super) fn row(run: &RunRecord) -> Value {
    let result = &run.result;
    json!({
        "runId": result.run_id,
        "sessionKey": result.session_key,
        "status": result.status,
        "taskName": run.task_name,
        "label": result.title,
        "task": run.task,
        "model": result.model,
    })
}

async fn subagents(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    reply(answer(Owner::Session(children(caller)), arguments, caller.output_limit).await?)
}

/// The answer of `subagents`, in about `limit` bytes.
pub(crate) async fn answer(
    owner: Owner<'_>,
    arguments: Arguments<'_>,
    limit: usize,
) -> Result<Value, Error> {
    match arguments.text("action")?.unwrap_or("list").trim().to_ascii_lowercase().as_str() {
        "list" => list(owner, offset(arguments)?, limit).await,
        "steer" => steer(owner, &target(arguments)?, arguments.required_text("message")?).await,
        "kill" => kill(owner, &target(arguments)?).await,
        "result" => result(owner, &target(arguments)?, offset(arguments)?, limit).await,
        _ => {
            let problem = format!("must be one of: {}", ACTIONS.join(", "));
            Err(ArgumentError::new("action", problem).into())
        }
    }
}

async fn list(owner: Owner<'_>, offset: usize, limit: usize) -> Result<Value, Error> {
    let mut rows = Vec::new();
    for run in owner.window().await? {
        let mut row = row(&run);
        row["index"] = json!(rows.len() + 1);
        rows.push(row);
    }
    Ok(page("subagents", rows, offset, limit))
}

async fn steer(owner: Owner<'_>, target: &str, message: &str) -> Result<Value, Error> {
    let run = owner.steerable(target).await?;
    owner.runtime().steer(run.id(), message).await?;
    Ok(json!({"status": "accepted", "runId": run.id()}))
}

async fn kill(owner: Owner<'_>, target: &str) -> Result<Value, Error> {
    let mut outcomes = owner.kill(target, false).await?;
    // A run may have ended by itself meanwhile.
    outcomes.retain(|result| result.status == Status::Killed);
    let killed: Vec<_> = outcomes.iter().map(|result| &result.run_id).collect();
    let status = if killed.is_empty() { "already over" } else { "killed" };
    Ok(json!({"status": status, "killed": killed}))
}

async fn result(
    owner: Owner<'_>,
    target: &str,
    offset: usize,
    limit: usize,
) -> Result<Value, Error> {
    let result = owner.readable(target).await?.result;
    let secrets = owner.runtime().secrets();
    let text = result_text(&result, secrets);
    let mut shown = page_result(&text, &result.run_id, offset).into_owned();
    if shown.len() > limit {
        shown.truncate(shown.floor_char_boundary(limit.saturating_sub(RESULT_FRAME_BYTES)));
        let next = offset + shown.chars().count();
        shown = format!("{shown}\n[cut; go on with offset {next}]");
    }
    let error = result.error.map(|error| sanitise(&error, secrets));
    Ok(json!({"runId": result.run_id, "status": result.status, "error": error, "text": shown}))
}

/// Models send an index as a number.
fn target(arguments: Arguments<'_>) -> Result<String, ArgumentError> {
    match arguments.get("target") {
        Some(Value::Number(index)) => Ok(index.to_string()),
        _ => arguments.required_text("target").map(str::to_owned),
    }
}
