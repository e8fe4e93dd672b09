//! Other products' ways to limit tools, as one allow list and one deny list. A doubt resolves to fewer tools.

use std::collections::HashSet;

use serde_json::Value;

use crate::diagnostic::quoted;
use crate::fields::{Field, Fields, Key, is_comma, is_comma_or_space, scalar, squash};
use crate::tool_names;

const READ_ONLY: &[&str] = &["read", "glob", "grep"];
const CHANGING: &[&str] = &["write", "edit", "exec"];

/// The allow list and the deny list of an agent file.
pub(crate) fn read(
    fields: &Fields,
    is_copilot: bool,
    warnings: &mut Vec<String>,
) -> Result<(Vec<String>, Vec<String>), String> {
    let mut denied = deny_list(fields, warnings)?;
    let mut rules = Vec::new();
    let mut listed = None;
    match fields.get(Key::Allow) {
        Some(field) if field.value.is_object() => map_rules(field, &mut rules)?,
        Some(field) => listed = Some(allow_list(field, is_copilot, warnings)?),
        None => {}
    }
    let mut limits: Vec<Vec<String>> = listed.into_iter().collect();
    limits.extend(apply(&rules, false, &mut denied, warnings));
    for field in fields.all(Key::Permission) {
        rules.clear();
        map_rules(field, &mut rules)?;
        limits.extend(apply(&rules, true, &mut denied, warnings));
    }

    let read_only = [("readonly", true), ("workspacewrite", false), ("dangerfullaccess", false)];
    if switch(fields, Key::Sandbox, &read_only)? {
        limits.push(owned(READ_ONLY));
    }
    let modes = ["default", "manual", "acceptedits", "auto", "dontask", "bypasspermissions"];
    let modes: Vec<_> =
        modes.map(|mode| (mode, false)).into_iter().chain([("plan", true)]).collect();
    let plans = switch(fields, Key::PermissionMode, &modes)?;
    if !plans && fields.get(Key::PermissionMode).is_some() {
        warnings.push(
            "`permissionMode` is not enforced; `tools.ask` in the config sets approvals".into(),
        );
    }
    if plans | switch(fields, Key::ReadOnly, &[("true", true), ("false", false)])? {
        denied.extend(owned(CHANGING));
    }
    if fields
        .text(Key::WebSearch)
        .is_some_and(|mode| matches!(&*squash(&mode), "disabled" | "false"))
    {
        denied.push("web_search".into());
    }
    if let Some(field) = fields.get(Key::Subagents)
        && !field.names(is_comma)?.contains(&"*".to_owned())
    {
        warnings
            .push("`agents` cannot limit delegation to some agents, so all of it is denied".into());
        denied.extend(owned(tool_names::DELEGATION));
    }
    let allowed = limits.into_iter().reduce(intersect).unwrap_or_else(|| owned(&["*"]));
    Ok((distinct(allowed), distinct(denied)))
}

/// The entries of every deny list in the file.
pub(crate) fn deny_list(
    fields: &Fields,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>, String> {
    let mut denied = Vec::new();
    for field in fields.all(Key::Deny) {
        for entry in field.names(is_comma_or_space)? {
            let (name, is_scoped) = unscoped(&entry);
            // Only our own key can mean a plain word as the name of a tool that the host has added.
            let is_own_key = squash(&field.name) == "deniedtools";
            let is_unknown = !tool_names::is_known(name) && !tool_names::may_be_ours(name);
            let has_tail = entry.contains('(') && !entry.ends_with(')');
            if has_tail || tool_names::is_garbled(name) || (is_unknown && !is_own_key) {
                return Err(not_understood(&entry, field));
            }
            if is_unknown {
                let entry = quoted(&entry);
                warnings.push(format!(
                    "{entry} is no built-in tool, so it denies only a tool of that very name"
                ));
            }
            let mut names = tool_names::denied(name);
            if is_scoped {
                widen(&mut names);
                let (entry, names) = (quoted(&entry), names.join(", "));
                warnings
                    .push(format!("{entry} cannot be denied in part, so all of {names} is denied"));
            }
            denied.extend(names);
        }
    }
    Ok(distinct(denied))
}

fn not_understood(entry: &str, field: &Field) -> String {
    format!(
        "{} in `{}` is not a tool name, so what it restricts would be allowed; write plain names, as in [Write, Bash]",
        quoted(entry),
        field.name
    )
}

fn allow_list(
    field: &Field,
    is_copilot: bool,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>, String> {
    if field.value.is_null() {
        warnings
            .push(format!("`{}` is blank, so there are no tools; write \"*\" for all", field.name));
    }
    let mut allowed = Vec::new();
    for entry in field.names(is_comma_or_space)? {
        let (name, is_scoped) = unscoped(&entry);
        // Copilot's `edit` is a set, which also creates files.
        let is_edit_set = is_copilot && name.eq_ignore_ascii_case("edit");
        let names = tool_names::allowed(if is_edit_set { "edit/*" } else { name });
        if is_scoped {
            warnings
                .push(format!("{} is dropped: a tool cannot be allowed in part", quoted(&entry)));
        } else if names.is_empty() {
            warnings.push(format!("{} is dropped: there is no such tool here", quoted(&entry)));
        } else {
            allowed.extend(names);
        }
    }
    Ok(allowed)
}

/// The tool of `Bash(git:*)`, and whether the entry covers only some of its uses.
fn unscoped(entry: &str) -> (&str, bool) {
    entry.split_once('(').map_or((entry, false), |(name, scope)| (name, scope != "*)"))
}

/// Adds the tools that reach the same files another way.
fn widen(names: &mut Vec<String>) {
    for (tool, other) in [("read", "grep"), ("edit", "write")] {
        if names.iter().any(|name| name == tool) {
            names.push(other.into());
        }
    }
}

/// One of opencode's rules.
struct Rule {
    tool: String,
    is_scoped: bool,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Allow,
    Ask,
    Deny,
}

/// Reads `effect`, `{tool: effect}`, `{tool: {resource: effect}}` or `[{action, resource, effect}]`.
fn map_rules(field: &Field, rules: &mut Vec<Rule>) -> Result<(), String> {
    let mut push = |tool: &str, resource: &str, effect: &Value| {
        let effect = match scalar(effect).unwrap_or_default().to_lowercase().as_str() {
            "allow" | "true" | "yes" | "on" => Effect::Allow,
            "ask" => Effect::Ask,
            "deny" | "false" | "no" | "off" => Effect::Deny,
            _ => {
                let (name, tool) = (&field.name, quoted(tool));
                return Err(format!("`{name}`: {tool} must be true, false, allow, ask or deny"));
            }
        };
        if effect != Effect::Allow && tool_names::is_garbled(tool.trim()) {
            return Err(not_understood(tool, field));
        }
        rules.push(Rule { tool: tool.trim().to_owned(), is_scoped: resource != "*", effect });
        Ok(())
    };
    match &field.value {
        Value::Object(map) => {
            // A map has no order, so its default comes first.
            let (default, named): (Vec<_>, Vec<_>) = map.iter().partition(|(tool, _)| *tool == "*");
            default.into_iter().chain(named).try_for_each(|(tool, value)| match value.as_object() {
                Some(scopes) => {
                    scopes.iter().try_for_each(|(scope, effect)| push(tool, scope, effect))
                }
                None => push(tool, "*", value),
            })
        }
        Value::Array(list) => list.iter().try_for_each(|rule| {
            let tool = rule["action"].as_str();
            let tool =
                tool.ok_or_else(|| format!("each rule of `{}` needs an `action`", field.name))?;
            push(tool, rule["resource"].as_str().unwrap_or_default(), &rule["effect"])
        }),
        effect => push("*", "*", effect),
    }
}

/// Adds the rules' denies. If they close everything by default, returns what they open again.
fn apply(
    rules: &[Rule],
    edit_covers_write: bool,
    denied: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Option<Vec<String>> {
    let mut opened: Option<Vec<String>> = None;
    for rule in rules {
        let with_write = edit_covers_write && rule.tool.eq_ignore_ascii_case("edit");
        let write = with_write.then(|| "write".to_owned());
        if rule.effect == Effect::Allow {
            if let Some(opened) = opened.as_mut().filter(|_| !rule.is_scoped) {
                opened.extend(tool_names::allowed(&rule.tool).into_iter().chain(write));
            }
            continue;
        }
        let mut names = tool_names::denied_in_map(&rule.tool);
        if !names.is_empty() && (rule.is_scoped || rule.effect == Effect::Ask) {
            let tool = quoted(&rule.tool);
            warnings.push(format!(
                "{tool} is denied: a profile cannot ask for a tool or limit it in part"
            ));
        }
        if rule.is_scoped {
            widen(&mut names);
        }
        if rule.tool == "*" {
            opened = Some(Vec::new());
        } else {
            denied.extend(names.into_iter().chain(write));
        }
    }
    opened
}

/// Whether a setting with a closed set of values restricts. An unknown value might, so it is an error.
fn switch(fields: &Fields, key: Key, choices: &[(&str, bool)]) -> Result<bool, String> {
    let Some(field) = fields.get(key) else { return Ok(false) };
    let given = scalar(&field.value).unwrap_or_default();
    let choice = choices.iter().find(|(name, _)| *name == squash(&given));
    choice.map(|(_, restricts)| *restricts).ok_or_else(|| {
        format!(
            "`{}` has the unknown value {}, which may be a restriction",
            field.name,
            quoted(&given)
        )
    })
}

fn intersect(mut left: Vec<String>, right: Vec<String>) -> Vec<String> {
    if left.iter().any(|name| name == "*") {
        return right;
    }
    let right: HashSet<_> = right.iter().map(String::as_str).collect();
    left.retain(|name| right.contains("*") || right.contains(name.as_str()));
    left
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// Keeps the first of each.
pub(crate) fn distinct(mut names: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}
