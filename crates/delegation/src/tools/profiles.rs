//! The tools that manage an agent's profiles.

use serde_json::{Value, json};
use subagent_core::{Caller, Error};
use subagent_plan::Profiles;
use subagent_profile::ProfilePatch;
use subagent_protocol::{ArgumentError, Arguments, Effect, excerpt};

use super::{Answered, DelegationTool, handler, offset, page, reply, spec, text};

pub(super) fn tools() -> Vec<DelegationTool> {
    use Effect::{Once, Read};
    let slug = || json!({"slug": {"type": "string"}});
    let fields = || ProfilePatch::schema()["properties"].take();
    let mut update_fields = fields();
    update_fields["id"] = text("Only to rename: the profile's id, with the new slug in `slug`.");
    let tool = |name, effect, description, properties, required: &[&str], handler| DelegationTool {
        spec: spec("subagent", name, effect, description, properties, required),
        handler,
    };
    vec![
        tool(
            "subagent_list",
            Read,
            "Find subagent profiles.",
            json!({"query": {"type": "string"}}),
            &[],
            handler!(list),
        ),
        tool("subagent_get", Read, "Show a subagent profile.", slug(), &["slug"], handler!(get)),
        tool(
            "subagent_create",
            Once,
            "Save a new profile. It runs nothing.",
            fields(),
            &["slug", "content"],
            handler!(create),
        ),
        tool(
            "subagent_update",
            Once,
            "Change the given fields of a profile.",
            update_fields,
            &["slug"],
            handler!(update),
        ),
        tool("subagent_delete", Once, "Delete a profile.", slug(), &["slug"], handler!(delete)),
    ]
}

fn profiles(caller: Caller<'_>) -> Result<Profiles, Error> {
    Ok(caller.runtime.planner().profiles(Some(&caller.requester.record.agent))?)
}

fn id(arguments: Arguments<'_>) -> Option<&str> {
    arguments.get("id").and_then(Value::as_str).filter(|id| *id != "0")
}

fn name(arguments: Arguments<'_>) -> Result<&str, ArgumentError> {
    id(arguments).map_or_else(|| arguments.required_text("slug"), Ok)
}

async fn list(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    reply(search(&profiles(caller)?, arguments, caller.output_limit).await?)
}

/// The answer of `subagent_list`, in about `limit` bytes.
pub(crate) async fn search(
    profiles: &Profiles,
    arguments: Arguments<'_>,
    limit: usize,
) -> Result<Value, Error> {
    let query = arguments.text("query")?.unwrap_or_default().to_lowercase();
    let (all, _) = profiles.list().await?;
    let mut rows = Vec::new();
    for profile in all {
        let text = format!("{} {} {}", profile.slug, profile.title, profile.summary).to_lowercase();
        if query.split_whitespace().all(|word| text.contains(word)) {
            rows.push(json!({
                "id": profile.id,
                "slug": profile.slug,
                "title": profile.title,
                "summary": excerpt(&profile.summary, 400),
            }));
        }
    }
    Ok(page("profiles", rows, offset(arguments)?, limit))
}

async fn get(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let (mut profile, _) = profiles(caller)?.find(name(arguments)?).await?;
    let content = std::mem::take(&mut profile.content);
    let start = content.floor_char_boundary(offset(arguments)?);
    let end = content.floor_char_boundary(start.saturating_add(caller.output_limit * 3 / 4));
    profile.content = content.get(start..end).unwrap_or_default().to_owned();
    let mut shown = json!(profile);
    if end < content.len() {
        shown["more"] = json!(format!("`content` is cut; call again with offset {end}"));
    }
    reply(shown)
}

async fn create(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let profile =
        profiles(caller)?.create(ProfilePatch::from_arguments(arguments)?.create()?).await?;
    reply(
        json!({"status": "created", "id": profile.id, "slug": profile.slug, "allowed_tools": profile.allowed_tools}),
    )
}

async fn update(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let profile = profiles(caller)?
        .update(name(arguments)?, ProfilePatch::from_arguments(arguments)?)
        .await?;
    reply(
        json!({"status": "updated", "id": profile.id, "slug": profile.slug, "allowed_tools": profile.allowed_tools}),
    )
}

async fn delete(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    reply(
        json!({"status": "deleted", "slug": profiles(caller)?.delete(name(arguments)?).await?.slug}),
    )
}
