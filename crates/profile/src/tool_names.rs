//! Other products' tool names, in ours.

use crate::fields::squash;

/// Our tools, and the names that mean them, as [`squash`] leaves those.
const NAMES: &[(&[&str], &[&str])] = &[
    (&["read"], &["read", "readfile", "readmanyfiles", "notebookread", "read/readfile", "read/*"]),
    (&["glob"], &["glob", "ls", "list", "listdirectory", "filesearch"]),
    (&["glob"], &["search/filesearch", "search/listdirectory"]),
    (&["grep"], &["grep", "grepsearch", "searchfilecontent", "textsearch", "search/textsearch"]),
    // Copilot's searches return the text of files, and most of its agents have no other way to read.
    (&["read", "glob", "grep"], &["search", "search/*", "codebase", "search/codebase"]),
    (&["write"], &["write", "writefile", "createfile", "edit/createfile"]),
    (&["edit"], &["edit", "multiedit", "replace", "patch", "applypatch"]),
    (&["edit"], &["editfiles", "edit/editfiles"]),
    (&["write", "edit"], &["edit/*"]),
    (&["exec"], &["exec", "bash", "shell", "powershell", "runshellcommand", "runcommands"]),
    (&["exec"], &["runinterminal", "execute/runinterminal", "runcommands/runinterminal"]),
    (&["exec"], &["execute/createandruntask"]),
    (&["exec", "process"], &["execute", "execute/*", "runcommands/*"]),
    (&["process"], &["process", "bashoutput", "killbash", "killshell", "getterminaloutput"]),
    (&["process"], &["execute/getterminaloutput", "execute/awaitterminal", "execute/killterminal"]),
    (&["web_fetch"], &["webfetch", "fetch", "web/fetch"]),
    (&["web_search"], &["websearch", "googlewebsearch"]),
    (&["web_fetch", "web_search"], &["web", "web/*"]),
    (DELEGATION, &["agent", "task", "subagent", "customagent"]),
    (DELEGATION, &["runsubagent", "agent/runsubagent", "agent/*"]),
    (&["subagents"], &["subagents"]),
    (&["browser"], &["browser", "browser/*"]),
    (&["message"], &["message"]),
];

pub(crate) const DELEGATION: &[&str] = &["sessions_spawn", "sessions_yield", "subagents"];

/// Tools and permissions of other products that nothing here stands for.
const FOREIGN: &str = "activateskill askuser askuserquestion croncreate crondelete cronlist doomloop enterplanmode \
    enterworktree exitplanmode exitworktree externaldirectory listmcpresourcestool lsp monitor notebookedit question \
    readmcpresourcetool savememory sendmessage skill slashcommand taskcreate taskget tasklist taskoutput taskstop \
    taskupdate teamcreate teamdelete todo todoread todos todowrite toolsearch viewimage vscode writetodos";

/// What an entry of an allow list grants. Empty if we have nothing like it.
pub(crate) fn allowed(name: &str) -> Vec<String> {
    known(name).unwrap_or_else(|| {
        let name = name.to_lowercase();
        if let Some((server, tool)) = gemini_mcp(&name).and_then(|rest| rest.split_once('_')) {
            return vec![format!("mcp__{server}__{tool}")];
        }
        let is_kept = may_be_ours(&name) && !name.contains('/');
        if is_kept { vec![name] } else { Vec::new() }
    })
}

/// Sets, patterns and snake-case names may be the host's own.
pub(crate) fn may_be_ours(name: &str) -> bool {
    name.to_lowercase().starts_with("group:") || name.contains(['@', '*', '_'])
}

pub(crate) fn is_known(name: &str) -> bool {
    known(name).is_some()
}

/// Whether `name` is no tool's name as it stands: it has stray characters, or is a slip away from a name that we know.
pub(crate) fn is_garbled(name: &str) -> bool {
    let squashed = squash(name);
    if all_names().any(|(_, known)| known == squashed) {
        return false;
    }
    let bare = squashed.strip_prefix("group:").or(squashed.strip_prefix('@')).unwrap_or(&squashed);
    let is_name = bare.chars().all(|c| c.is_ascii_alphanumeric() || "*./".contains(c))
        && bare.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '*')
        && !name.starts_with(['-', '.', '/']);
    if !is_name {
        return true;
    }
    if is_known(name) || bare != squashed {
        return false;
    }
    if bare.contains(['.', '/']) {
        return !name.to_lowercase().starts_with("mcp_");
    }
    let slips = if bare.len() > 8 { 2 } else { 1 };
    let is_near = |known: &str| {
        known.len().abs_diff(bare.len()) <= slips && strsim::osa_distance(known, bare) <= slips
    };
    bare.len() > 2 && !bare.contains('*') && all_names().any(|(_, known)| is_near(known))
}

/// What an entry of a deny list removes. A name that we do not know is kept, since the host may know it.
pub(crate) fn denied(name: &str) -> Vec<String> {
    if let Some(names) = known(name) {
        return names;
    }
    let name = name.to_lowercase();
    let mut names = vec![gemini_mcp(&name).map_or_else(|| name.clone(), any_mcp_split)];
    // A pattern such as `Bash*` was written for the other product's names.
    if let Some(start) = name.strip_suffix('*').map(squash).filter(|start| !start.is_empty()) {
        for (ours, _) in
            all_names().filter(|(_, known)| known.starts_with(&start) && !known.contains('/'))
        {
            let missed = ours.iter().filter(|tool| !squash(tool).starts_with(&start));
            names.extend(missed.map(|&tool| tool.to_owned()));
        }
    }
    names
}

/// Each name that we know, with the tools that it means.
fn all_names() -> impl Iterator<Item = (&'static [&'static str], &'static str)> {
    NAMES.iter().flat_map(|(ours, names)| names.iter().map(|name| (*ours, *name)))
}

/// As [`denied`], for opencode, which calls a server's tools `server_tool`.
pub(crate) fn denied_in_map(name: &str) -> Vec<String> {
    let mut names = denied(name);
    if known(name).is_none() && name.contains(['_', '*']) {
        names.push(any_mcp_split(&name.to_lowercase()));
    }
    names
}

fn known(name: &str) -> Option<Vec<String>> {
    let squashed = squash(name);
    if let Some((ours, _)) = all_names().find(|(_, known)| *known == squashed) {
        return Some(ours.iter().map(|&tool| tool.to_owned()).collect());
    }
    if FOREIGN.split(' ').any(|foreign| foreign == squashed) {
        return Some(Vec::new());
    }
    let name = name.to_lowercase();
    // Copilot writes `server/tool`, and in the same way the tools of its own sets.
    if let Some((server, tool)) = name.split_once('/') {
        if server.is_empty() || tool.is_empty() || tool.contains('/') || is_known(server) {
            return None;
        }
        return Some(vec![format!("mcp__{server}__{tool}")]);
    }
    match name.strip_prefix("mcp__") {
        Some(rest) if rest.contains("__") || rest.ends_with('*') => Some(vec![name]),
        Some(server) => Some(vec![format!("mcp__{server}__*")]),
        None if name.contains("__") => Some(vec![format!("mcp__{name}")]),
        None => None,
    }
}

/// Gemini CLI writes `mcp_server_tool`.
fn gemini_mcp(name: &str) -> Option<&str> {
    name.strip_prefix("mcp_")
}

/// A pattern for `server_tool`, whichever underscore ends the server's name.
fn any_mcp_split(name: &str) -> String {
    format!("mcp__{}", name.replace('_', "*").replace("**", "*"))
}
