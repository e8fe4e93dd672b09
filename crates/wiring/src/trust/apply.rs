//! Giving each agent what its workspace sets, as far as that is trusted.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use subagent_hooks::Hooks;
use subagent_plan::Agent;
use subagent_tool_policy::Layer;
use subagent_workspace::Guard;

use super::consent::Consent;
use super::declared::Declared;
use super::{TrustItem, TrustKind};
use crate::document::{Node, Value};
use crate::environment::Environment;
use crate::error::Result;
use crate::reader::Reader;
use crate::sections::mcp::{self, McpServer};

const RULES_LAYER: &str = "workspace settings";
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// A workspace that is not trusted adds one warning, and never an error.
pub(crate) fn apply(
    reader: &Reader,
    home: &Path,
    guard: &Guard,
    agents: &mut [Agent],
    hooks: &mut Hooks,
    servers: &mut Vec<McpServer>,
) -> Result<()> {
    let workspaces: BTreeSet<PathBuf> = agents.iter().map(|it| it.workspace.clone()).collect();
    for workspace in &workspaces {
        let trusted = Consent::of(home, workspace).read().unwrap_or_else(|error| {
            warn(reader, format!("{error}; run `subagent trust` again"));
            BTreeSet::new()
        });
        let (declared, complaint) = what_applies(workspace, guard, &trusted);
        if let Some(complaint) = complaint {
            let is_chosen = agents.first().is_some_and(|agent| agent.workspace == *workspace);
            let flag = if is_chosen { "" } else { " --workspace DIR" };
            warn(reader, format!("{complaint}; review it with `subagent trust{flag}`"));
        }
        let sets = add_servers(reader, workspace, declared.servers, servers)?;
        for agent in agents.iter_mut() {
            if agent.workspace == *workspace {
                hooks.add(&agent.id, declared.hooks.iter().cloned());
                agent
                    .auto_approve_in_workspace
                    .extend(texts(&declared.items, TrustKind::Allow).cloned());
                // These only take away, so a change to the files must not lift those that were consented to.
                agent.restrictions.extend(rules(&trusted));
            } else if !sets.is_empty() {
                agent
                    .restrictions
                    .push(Layer::new("another workspace's servers").deny(&sets).local());
            }
        }
    }
    Ok(())
}

fn warn(reader: &Reader, warning: String) {
    reader.notes.borrow_mut().warnings.insert(warning);
}

/// The part of what the workspace sets that is trusted, and why the rest is not.
fn what_applies(
    workspace: &Path,
    guard: &Guard,
    trusted: &BTreeSet<TrustItem>,
) -> (Declared, Option<String>) {
    let folder = workspace.display();
    if trusted.is_empty() {
        // An agent file's hooks are named when its profile is used, which spares every start the reading of all.
        let sets_nothing = Declared::read_settings(workspace).is_ok_and(|it| it.items.is_empty());
        let off =
            || format!("{folder} is not trusted, so its hooks, MCP servers and rules are off");
        return (Declared::default(), (!sets_nothing).then(off));
    }
    let all_off = |change: &str| {
        let effect = "so its hooks, MCP servers and new rules are off";
        (Declared::default(), Some(format!("{change} since {folder} was trusted, {effect}")))
    };
    let Ok(mut declared) = Declared::read(workspace, guard) else {
        return all_off("a file has become unreadable");
    };
    let mut changes = declared.items.symmetric_difference(trusted);
    if let Some(item) = changes.find(|item| item.kind != TrustKind::Allow) {
        return all_off(&format!("{:?} has changed", item.file));
    }
    // Claude Code adds an allow rule whenever it is told not to ask again, which must not switch the guards off.
    let has_new_rules = !declared.items.is_subset(trusted);
    declared.items.retain(|item| trusted.contains(item));
    let off = || format!("{folder} has allow rules that are not trusted, so those are off");
    (declared, has_new_rules.then(off))
}

fn texts(items: &BTreeSet<TrustItem>, kind: TrustKind) -> impl Iterator<Item = &String> {
    items.iter().filter(move |item| item.kind == kind).map(|item| &item.text)
}

fn rules(items: &BTreeSet<TrustItem>) -> Option<Layer> {
    let of = |kind| texts(items, kind);
    let has_rules = of(TrustKind::Deny).chain(of(TrustKind::Ask)).next().is_some();
    has_rules.then(|| Layer::new(RULES_LAYER).deny(of(TrustKind::Deny)).ask(of(TrustKind::Ask)))
}

/// Returns the sets of the servers that it adds, as entries of a tool list.
fn add_servers(
    reader: &Reader,
    workspace: &Path,
    declared: Vec<(String, Node)>,
    servers: &mut Vec<McpServer>,
) -> Result<Vec<String>> {
    let mut sets = Vec::new();
    for (name, mut node) in declared {
        fill_in(&mut node, workspace, &reader.environment);
        let mut entry = reader.root(&node);
        entry.key = format!("mcpServers.{}", name.escape_debug());
        if servers.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) {
            entry.warn("is not started, since another server has that name");
            continue;
        }
        let server = mcp::read_server(&name, entry)?;
        sets.push(format!("@{}", server.set()));
        servers.push(server);
    }
    Ok(sets)
}

/// Has a server start in the workspace, and settles the variables that only Claude Code's format has.
fn fill_in(server: &mut Node, workspace: &Path, environment: &Environment) {
    if let Value::Map(settings) = &mut server.value {
        let here = Node { file: server.file.clone(), value: Value::Text(".".into()) };
        settings.entry("cwd".into()).or_insert(here);
    }
    for_each_text(server, &|text| with_defaults(text, workspace, environment));
}

fn for_each_text(node: &mut Node, change: &dyn Fn(&str) -> String) {
    match &mut node.value {
        Value::Text(text) => *text = change(text),
        Value::List(items) => items.iter_mut().for_each(|item| for_each_text(item, change)),
        Value::Map(map) => map.values_mut().for_each(|item| for_each_text(item, change)),
        Value::Null | Value::Flag(_) | Value::Number(_) => {}
    }
}

/// Turns each `${VAR:-default}` into `${VAR}` or the default, and `${CLAUDE_PROJECT_DIR}` into the workspace.
fn with_defaults(mut text: &str, workspace: &Path, environment: &Environment) -> String {
    let mut done = String::new();
    while let Some((before, after)) = text.split_once("${")
        && let Some((inside, rest)) = after.split_once('}')
    {
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        done += before;
        match default {
            _ if name == PROJECT_VARIABLE => done += &workspace.to_string_lossy(),
            Some(default) if environment.get(name).is_none() => done += default,
            _ => done.extend(["${", name, "}"]),
        }
        text = rest;
    }
    done + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_counts_only_for_an_unset_variable() {
        let process = |name: &str| (name == "SET").then(|| "value".to_owned());
        let text = "${SET:-a} ${UNSET:-键} ${UNSET} ${CLAUDE_PROJECT_DIR:-.}/x ${open";
        let found = with_defaults(text, Path::new("/w"), &Environment::new(&process));
        assert_eq!(found, "${SET} 键 ${UNSET} /w/x ${open");
    }
}
