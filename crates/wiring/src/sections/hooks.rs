//! `agents.defaults.hooks`, and an agent's `hooks`.

use indexmap::IndexMap;
use subagent_hooks::{Hook, Hooks, Problem};

use crate::document::Value;
use crate::error::Result;
use crate::reader::Entry;

/// An agent's own hooks add to those of the defaults, so that no agent drops a guard.
pub(crate) fn read(root: &Entry, agents: &IndexMap<String, Entry>) -> Result<Hooks> {
    // At the top level the key is OpenClaw's, for its webhooks, and is skipped.
    let top = root.get("hooks");
    if let Value::Map(members) = top.value
        && members.keys().any(|name| subagent_hooks::is_event(name))
    {
        top.warn("these hooks never run; move them to agents.defaults.hooks");
    }
    let shared = list(&root.get("agents").get("defaults").get("hooks"))?;
    let mut hooks = Hooks::default();
    for (id, agent) in agents {
        hooks.add(id, shared.iter().cloned().chain(list(&agent.get("hooks"))?));
    }
    Ok(hooks)
}

/// A `${VAR}` in a command is left to the hook's shell.
pub(crate) fn list(entry: &Entry) -> Result<Vec<Hook>> {
    let place = |problem: &Problem| {
        let mut place = entry.clone();
        place.key += &problem.key;
        place
    };
    let settings = subagent_hooks::read(&entry.value.to_json());
    let settings = settings.map_err(|error| place(&error).error(&error.problem))?;
    for warning in &settings.warnings {
        place(warning).warn(&warning.problem);
    }
    Ok(settings.hooks)
}
