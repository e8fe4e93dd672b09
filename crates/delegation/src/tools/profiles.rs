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
    let query = arguments.text("query")?.unwrap_or_default().to_lowercase();
    let (all, _) = profiles(caller)?.list().await?;
    let matching = all.into_iter().filter(|profile| {
        let text = format!("{} {} {}", profile.slug, profile.title, profile.summary).to_lowercase();
        query.split_whitespace().all(|word| text.contains(word))
    });
    let rows = matching.map(|p| json!({"id": p.id, "slug": p.slug, "title": p.title, "summary": excerpt(&p.summary, 400)}));
    page(caller, arguments, "profiles", rows)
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
