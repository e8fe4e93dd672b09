//! `sessions_spawn`: a child that works in the background.

use serde_json::{Value, json};
use subagent_core::{Answer, Caller, Error, PlanError, Spawn};
use subagent_plan::HarnessOptions;
use subagent_protocol::{ArgumentError, Arguments, Budget, Effect, RunResult, Task, Thinking};

use super::{Answered, DelegationTool, choice, handler, names, reply, spec, text};
use crate::threads::spawn_in_thread;

const FIELDS: &[&str] = &[
    "task",
    "taskName",
    "label",
    "agentId",
    "profile",
    "allowed_tools",
    "denied_tools",
    "model",
    "thinking",
    "runTimeoutSeconds",
    "context",
    "thread",
    "mode",
    "cleanup",
    "sandbox",
    "runtime",
    "resumeSessionId",
    "streamTo",
    "budget",
    "output_schema",
    "isolation",
];
const DELIVERY_FIELDS: &[&str] = &["target", "channel", "to", "threadId", "replyTo", "transport"];

pub(super) fn tool(harnesses: &[&str]) -> DelegationTool {
    let mut properties = json!({
        "task": text("What the subagent should do, with all that it needs to know."),
        "taskName": text("A handle for it, such as scan_docs."),
        "label": {"type": "string"},
        "agentId": {"type": "string"},
        "profile": text("The slug of a profile to use."),
        "allowed_tools": names("Leave it out unless you want fewer tools. [] means none."),
        "denied_tools": {"type": "array", "items": {"type": "string"}},
        "model": {"type": "string"},
        "thinking": choice(Thinking::NAMES),
        "runTimeoutSeconds": {"type": "integer"},
        "context": choice(&["isolated", "fork"]),
        "cleanup": choice(&["keep", "delete"]),
        "sandbox": choice(&["inherit", "require"]),
        "thread": {"type": "boolean", "description": "Give it a chat thread, where people go on talking to it."},
        "budget": Budget::schema(),
        "output_schema": {"type": "object"},
        "isolation": choice(&["worktree"]),
    });
    if !harnesses.is_empty() {
        let runtime = format!(
            "\"acp\" runs another coding agent, named by agentId: {}.",
            harnesses.join(", ")
        );
        properties["runtime"] = choice(&["subagent", "acp"]);
        properties["runtime"]["description"] = json!(runtime);
        properties["resumeSessionId"] =
            text("For acp: that agent's own id of a session to go on with.");
        properties["streamTo"] = choice(&["parent"]);
    }
    let description = "Start a subagent in the background. Its result comes later, as a message.";
    let spec =
        spec("sessions", "sessions_spawn", Effect::Idempotent, description, properties, &["task"]);
    DelegationTool { spec, handler: handler!(spawn) }
}

/// Whether `field` has the second of its two values.
fn chooses(
    arguments: Arguments<'_>,
    field: &str,
    [first, second]: [&str; 2],
) -> Result<Option<bool>, ArgumentError> {
    let choose = |text: &str| match text.trim() {
        text if text.eq_ignore_ascii_case(first) => Ok(false),
        text if text.eq_ignore_ascii_case(second) => Ok(true),
        _ => Err(ArgumentError::new(field, format_args!("must be \"{first}\" or \"{second}\""))),
    };
    arguments.text(field)?.map(choose).transpose()
}

/// Reads the arguments of `sessions_spawn` for an outside caller, which has no channel to make a thread in.
pub fn spawn_from_arguments(arguments: Arguments<'_>) -> Result<Spawn, ArgumentError> {
    match arguments.flag("thread")? {
        Some(true) => {
            Err(ArgumentError::new("thread", "this channel has no threads; leave it out"))
        }
        _ => read_spawn(arguments),
    }
}

fn read_spawn(arguments: Arguments<'_>) -> Result<Spawn, ArgumentError> {
    if let Some(field) = arguments.present().find(|field| DELIVERY_FIELDS.contains(field)) {
        return Err(ArgumentError::new(
            field,
            "a spawn takes no delivery parameters; use the `message` tool to deliver",
        ));
    }
    arguments.only(FIELDS)?;
    let thread = arguments.flag("thread")?.unwrap_or(false);
    let stays = chooses(arguments, "mode", ["run", "session"])?.unwrap_or(thread);
    if stays && !thread {
        return Err(ArgumentError::new("mode", "\"session\" needs `thread: true`; use \"run\""));
    }
    let owned = |field| {
        Ok::<_, ArgumentError>(
            arguments
                .text(field)?
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .map(str::to_owned),
        )
    };
    let mut task = Task::new(arguments.required_text("task")?).with_safeguards(arguments)?;
    (task.title, task.profile, task.model) = (owned("label")?, owned("profile")?, owned("model")?);
    task.allowed_tools = arguments.list("allowed_tools")?;
    task.denied_tools = arguments.list("denied_tools")?.unwrap_or_default();
    (task.thinking, task.timeout) =
        (arguments.parsed("thinking")?, arguments.seconds("runTimeoutSeconds")?);
    let mut spawn = Spawn::background(task);
    (spawn.agent, spawn.task_name) = (owned("agentId")?, owned("taskName")?);
    spawn.fork = chooses(arguments, "context", ["isolated", "fork"])?.unwrap_or(thread);
    if chooses(arguments, "runtime", ["subagent", "acp"])? == Some(true) {
        let mut options = HarnessOptions::default();
        options.resume = owned("resumeSessionId")?;
        options.stream = chooses(arguments, "streamTo", ["none", "parent"])?.unwrap_or(false);
        spawn.harness = Some(options);
    }
    spawn.stays = stays;
    spawn.archive_at_once = chooses(arguments, "cleanup", ["keep", "delete"])?.unwrap_or(false);
    spawn.require_sandbox = chooses(arguments, "sandbox", ["inherit", "require"])?.unwrap_or(false);
    Ok(spawn)
}

async fn spawn(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    match accept(caller, arguments).await {
        Err(Error::Invalid(error)) => Ok(Answer::Error(refusal(&error).to_string())),
        answer => answer,
    }
}

async fn accept(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let mut spawn = read_spawn(arguments)?;
    // A thread forks by default, but only where a fork can be had.
    let own_agent = spawn
        .agent
        .as_ref()
        .is_none_or(|id| id.eq_ignore_ascii_case(&caller.requester.record.agent));
    spawn.fork &= (own_agent && spawn.harness.is_none()) || arguments.get("context").is_some();
    spawn.idempotency_key = Some(caller.idempotency_key.to_owned());
    let run = match arguments.flag("thread")? {
        Some(true) => spawn_in_thread(caller.runtime, caller.requester, &spawn).await?,
        _ => caller.runtime.spawn_for(Some(caller.requester), &spawn).await?,
    };
    // A transcript that is too long is not copied.
    spawn.fork &= caller.requester.fits_a_fork();
    reply(acceptance(&run, &spawn))
}

pub(crate) fn acceptance(run: &RunResult, spawn: &Spawn) -> Value {
    let mut answer = json!({
        "status": "accepted",
        "runId": run.run_id,
        "childSessionKey": run.session_key,
        "mode": if spawn.stays { "session" } else { "run" },
        "model": run.model,
        "context": if spawn.fork { "fork" } else { "isolated" },
    });
    if !run.warnings.is_empty() {
        answer["warnings"] = json!(run.warnings);
    }
    answer
}

pub(crate) fn refusal(error: &PlanError) -> Value {
    let status = match error {
        PlanError::Forbidden(_) | PlanError::OverBudget(_) => "forbidden",
        _ => "error",
    };
    json!({"status": status, "error": error.to_string()})
}
