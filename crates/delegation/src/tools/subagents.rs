//! `subagents`: list, steer and kill one's own children, and page through their results.

use serde_json::{Value, json};
use subagent_announce::{page_result, result_text, sanitise};
use subagent_core::Caller;
use subagent_protocol::{ArgumentError, Arguments, Effect};
use subagent_store::RunRecord;

use super::{Answered, DelegationTool, children, choice, handler, offset, page, reply, spec, text};

const ACTIONS: &[&str] = &["list", "steer", "kill", "result"];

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
    let (children, runtime) = (children(caller), caller.runtime);
    match arguments.text("action")?.unwrap_or("list").trim().to_ascii_lowercase().as_str() {
        "list" => {
            let numbered = |(index, run): (usize, RunRecord)| {
                let mut row = row(&run);
                row["index"] = json!(index);
                row
            };
            page(caller, arguments, "subagents", (1..).zip(children.window().await?).map(numbered))
        }
        "steer" => {
            let run = children.steerable(&target(arguments)?).await?;
            runtime.steer(run.id(), arguments.required_text("message")?).await?;
            reply(json!({"status": "accepted", "runId": run.id()}))
        }
        "kill" => {
            let outcomes = children.kill(&target(arguments)?, false).await?;
            let killed: Vec<_> = outcomes.iter().map(|result| &result.run_id).collect();
            reply(
                json!({"status": if killed.is_empty() { "already over" } else { "killed" }, "killed": killed}),
            )
        }
        "result" => {
            let result = children.descendant(&target(arguments)?).await?.result;
            let offset = offset(arguments)?;
            let text = result_text(&result, runtime.secrets());
            let mut shown = page_result(&text, &result.run_id, offset).into_owned();
            if shown.len() > caller.output_limit {
                shown.truncate(shown.floor_char_boundary(caller.output_limit.saturating_sub(400)));
                shown =
                    format!("{shown}\n[cut; go on with offset {}]", offset + shown.chars().count());
            }
            let error = result.error.map(|error| sanitise(&error, runtime.secrets()));
            reply(
                json!({"runId": result.run_id, "status": result.status, "error": error, "text": shown}),
            )
        }
        _ => Err(ArgumentError::new(
            "action",
            format_args!("must be one of: {}", ACTIONS.join(", ")),
        )
        .into()),
    }
}

/// Models send an index as a number.
fn target(arguments: Arguments<'_>) -> Result<String, ArgumentError> {
    match arguments.get("target") {
        Some(Value::Number(index)) => Ok(index.to_string()),
        _ => arguments.required_text("target").map(str::to_owned),
    }
}
