//! One module for each part of the config.

pub(crate) mod acp;
pub(crate) mod agents;
mod compaction;
pub(crate) mod discord;
pub(crate) mod gateway;
pub(crate) mod hooks;
pub(crate) mod mcp;
pub(crate) mod models;
pub(crate) mod plugins;
pub(crate) mod policy;
pub(crate) mod restrictions;
pub(crate) mod sandbox;
pub(crate) mod store;
pub(crate) mod subagents;
mod thread_bindings;
pub(crate) mod tools;
pub(crate) mod unenforced;
pub(crate) mod worktree;

use std::collections::HashMap;
use std::time::Duration;

use crate::document::Value;
use crate::error::{Result, defer};
use crate::reader::Entry;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MILLISECOND: Duration = Duration::from_millis(1);
const OURS: &[&str] = &[
    "acp",
    "agents",
    "auto_llm",
    "cron",
    "env",
    "gateway",
    "mcp",
    "mcpServers",
    "models",
    "store",
    "tools",
];
/// Sections of which only one member is ours.
const PARTLY_OURS: &[(&str, &str)] = &[("channels", "discord"), ("session", "threadBindings")];

/// Notes the top-level sections that are not ours, and warns about those that look like a slip for one that is.
pub(crate) fn skip_foreign(root: &Entry) -> Result<()> {
    for (name, section) in root.members()? {
        if OURS.contains(&name) || name == "$schema" {
            continue;
        }
        let partly =
            PARTLY_OURS.iter().find(|(of, ours)| *of == name && section.get(ours).is_set());
        if let Some((_, ours)) = partly {
            let others = section.members()?.into_iter().filter(|(member, _)| member != ours);
            others.for_each(|(_, member)| member.skip());
            continue;
        }
        section.skip();
        let slip =
            |ours: &&&str| name.len() < 16 && strsim::osa_distance(&name.to_lowercase(), ours) < 2;
        if let Some(ours) = OURS.iter().find(slip) {
            section.warn(format!("unknown section, which is skipped; the nearest key is {ours:?}"));
        }
    }
    Ok(())
}

/// The variables under `env` and `env.vars`.
pub(crate) fn inline_variables(root: &Entry) -> Result<HashMap<String, String>> {
    let section = root.get("env");
    let mut variables = HashMap::new();
    for (name, entry) in section.members()?.into_iter().chain(section.get("vars").members()?) {
        match entry.value {
            Value::Map(_) if name == "vars" => {}
            Value::Map(_) => entry.skip(),
            _ => variables.extend(defer(entry.scalar())?.ok().map(|value| (name.into(), value))),
        }
    }
    Ok(variables)
}
