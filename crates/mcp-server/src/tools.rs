//! The tools as a host sees them.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use subagent_core::{Error, Runtime};
use subagent_delegation::task_schema;
use subagent_protocol::excerpt;

pub(crate) const ACTIONS: [&str; 5] = ["list", "wait", "result", "steer", "kill"];
/// The host's transcript is not here to be forked, and it has no threads.
const SESSION_ONLY_FIELDS: [&str; 3] = ["context", "thread", "mode"];
/// Hosts cut long descriptions.
const CATALOGUE_BYTES: usize = 1500;

pub(crate) async fn all(runtime: &Runtime) -> Result<Vec<Tool>, Error> {
    Ok(vec![subagent_run(runtime).await?, subagent_list(), sessions_spawn(runtime), subagents()])
}

async fn subagent_run(runtime: &Runtime) -> Result<Tool, Error> {
    let mut fields = task_schema();
    fields["tasks"] = json!({
        "type": "array",
        "description": "Several tasks to run at once, in place of goal.",
        "items": {"type": "object", "properties": task_schema(), "required": ["goal"]},
    });
    fields["wait_seconds"] = wait_seconds();
    let about = format!(
        "Hand a goal to a subagent with a fresh context, and wait for its result. If it comes back \
         as `running`, call subagents with action `wait`. Profiles, for `slug`:{}",
        catalogue(runtime).await?
    );
    Ok(tool("subagent_run", about, fields, &[]))
}

fn subagent_list() -> Tool {
    let fields = json!({"query": {"type": "string", "description": "Words that must all occur."}});
    tool("subagent_list", "Find subagent profiles.", fields, &[])
        .annotate(ToolAnnotations::new().read_only(true))
}

fn sessions_spawn(runtime: &Runtime) -> Tool {
    let spec = runtime.tool("sessions_spawn");
    let fields = spec.and_then(|spec| spec.parameters["properties"].as_object());
    let mut fields = fields.cloned().unwrap_or_default();
    fields.retain(|name, _| !SESSION_ONLY_FIELDS.contains(&name.as_str()));
    let about = "Start a subagent in the background, and return its runId at once. \
                 Get its result from subagents with action `wait`.";
    tool("sessions_spawn", about, fields.into(), &["task"])
}

fn subagents() -> Tool {
    let fields = json!({
        "action": {"type": "string", "enum": ACTIONS},
        "target": {
            "type": "string",
            "description": "A run id, taskName, label, list index or \"last\". To wait or kill, also \"all\".",
        },
        "message": {"type": "string", "description": "For steer."},
        "offset": {"type": "integer", "description": "For result: the character to go on from."},
        "wait_seconds": wait_seconds(),
    });
    let about = "List, wait for, steer or kill your subagents, or read the rest of a long result.";
    tool("subagents", about, fields, &[])
}

fn wait_seconds() -> Value {
    json!({
        "type": "number",
        "minimum": 0,
        "description": "How long to wait before answering `running`; the run goes on. 50 by default.",
    })
}

fn tool(name: &'static str, about: impl Into<String>, fields: Value, required: &[&str]) -> Tool {
    let mut schema = JsonObject::new();
    schema.insert("type".to_owned(), json!("object"));
    schema.insert("properties".to_owned(), fields);
    schema.insert("required".to_owned(), json!(required));
    Tool::new(name, about.into(), schema)
}

async fn catalogue(runtime: &Runtime) -> Result<String, Error> {
    let (profiles, _) = runtime.planner().profiles(None)?.list().await?;
    let summary_chars = (CATALOGUE_BYTES / profiles.len().max(1)).clamp(40, 200);
    let mut text = String::new();
    for (shown, profile) in profiles.iter().enumerate() {
        if text.len() > CATALOGUE_BYTES {
            text += &format!("\n{} more; subagent_list finds them.", profiles.len() - shown);
            break;
        }
        text += &format!("\n- {}: {}", profile.slug, excerpt(&profile.summary, summary_chars));
    }
    Ok(text)
}
