//! Sets of tools that stay out of a parent's context until it wants them. Loading never adds to the grant.

use serde_json::json;
use subagent_core::{Answer, Caller};
use subagent_protocol::{ArgumentError, Arguments, Effect, excerpt};

use super::{Answered, DelegationTool, handler, offset, page, reply, spec};

pub(super) fn tools() -> Vec<DelegationTool> {
    let tool =
        |name, effect, description, field: &str, required: &[&str], handler| DelegationTool {
            spec: spec(
                "toolset",
                name,
                effect,
                description,
                json!({field: {"type": "string"}}),
                required,
            ),
            handler,
        };
    vec![
        tool(
            "toolset_search",
            Effect::Read,
            "Find tools in the toolsets.",
            "query",
            &[],
            handler!(search),
        ),
        tool(
            "toolset_load",
            Effect::Idempotent,
            "Add a toolset's tools to yours.",
            "name",
            &["name"],
            handler!(load),
        ),
        tool(
            "toolset_unload",
            Effect::Idempotent,
            "Put a toolset away.",
            "name",
            &["name"],
            handler!(unload),
        ),
    ]
}

/// Each set with a granted tool, and those tools.
fn granted(caller: Caller<'_>) -> impl Iterator<Item = (&str, &str, Vec<&String>)> {
    let grant = &caller.requester.frozen.grant;
    let sets = caller.runtime.planner().toolsets();
    let sets = sets.map(|(set, summary, tools)| {
        (set, summary, tools.iter().filter(|tool| grant.allows(tool)).collect::<Vec<_>>())
    });
    sets.filter(|(.., tools)| !tools.is_empty())
}

async fn search(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    let query = arguments.text("query")?.unwrap_or_default().to_lowercase();
    let mut found = Vec::new();
    for (set, summary, tools) in granted(caller) {
        let loaded = !caller.requester.frozen.unloaded.iter().any(|unloaded| unloaded == set);
        for spec in tools.into_iter().filter_map(|tool| caller.runtime.tool(tool)) {
            let (own, around) = (
                format!("{} {}", spec.name, spec.description).to_lowercase(),
                summary.to_lowercase(),
            );
            let score =
                |word| 2 * usize::from(own.contains(word)) + usize::from(around.contains(word));
            let score: usize = query.split_whitespace().map(score).sum();
            if score > 0 || query.trim().is_empty() {
                let description = excerpt(&spec.description, 160);
                found.push((score, json!({"toolset": set, "loaded": loaded, "tool": spec.name, "description": description})));
            }
        }
    }
    found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let rows = found.into_iter().map(|(_, row)| row);
    reply(page("tools", rows, offset(arguments)?, caller.output_limit))
}

async fn load(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    switch(caller, arguments, true)
}

async fn unload(caller: Caller<'_>, arguments: Arguments<'_>) -> Answered {
    switch(caller, arguments, false)
}

fn switch(caller: Caller<'_>, arguments: Arguments<'_>, loaded: bool) -> Answered {
    let name = arguments.required_text("name")?.trim().trim_start_matches('@');
    let is_named =
        |set: &str| set.eq_ignore_ascii_case(name) || set.strip_prefix("mcp_") == Some(name);
    let Some((set, _, tools)) = granted(caller).find(|(set, ..)| is_named(set)) else {
        let known: Vec<_> = granted(caller).map(|(set, ..)| set).collect();
        return Err(ArgumentError::new(
            "name",
            format_args!("must be one of: {}", known.join(", ")),
        )
        .into());
    };
    let mut sets = caller.requester.frozen.unloaded.clone();
    sets.retain(|other| other != set);
    sets.extend((!loaded).then(|| set.to_owned()));
    Ok(Answer::Unload {
        sets,
        text: json!({"toolset": set, "loaded": loaded, "tools": tools}).to_string(),
    })
}
