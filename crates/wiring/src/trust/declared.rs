//! Reading a workspace's `.claude/settings.json`, `.mcp.json` and agent files.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use subagent_hooks::{Hook, Scripts};
use subagent_profile::{Library, approving_entries, restricting_entries};
use subagent_workspace::Guard;

use super::{TrustItem, TrustKind};
use crate::document::{self, Node, file_error};
use crate::environment::Environment;
use crate::error::Result;
use crate::reader::{Entry, Reader};
use crate::sections::{hooks, mcp};

/// The later one wins where they cannot add up.
const SETTINGS_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const SERVERS_FILE: &str = ".mcp.json";
const SETTINGS_KEYS: &str = "$schema hooks permissions disableAllHooks disabledMcpjsonServers";
const NO_EFFECT: &str = "has no effect here";

/// All that a workspace's files set.
#[derive(Default)]
pub(super) struct Declared {
    pub(super) items: BTreeSet<TrustItem>,
    pub(super) hooks: Vec<Hook>,
    /// The name and the settings of each, with no variable replaced.
    pub(super) servers: Vec<(String, Node)>,
    pub(super) left_out: Vec<String>,
    hooks_are_off: bool,
    disabled_servers: Vec<String>,
    server_commands: Vec<String>,
}

impl Declared {
    pub(super) fn read(workspace: &Path, guard: &Guard) -> Result<Self> {
        let mut declared = Self::read_settings(workspace)?;
        if !declared.hooks_are_off {
            declared.read_agent_files(workspace, guard)?;
        }
        let commands = declared.hooks.iter().map(Hook::command).collect();
        if let Some(scripts) = declared.add_scripts(workspace, commands)? {
            let hooks = declared.hooks.into_iter();
            declared.hooks = hooks.map(|hook| hook.tied_to(scripts.clone())).collect();
        }
        let commands = std::mem::take(&mut declared.server_commands);
        declared.add_scripts(workspace, commands)?;
        Ok(declared)
    }

    /// Reads only the settings and the servers, which is quick however large the workspace is.
    pub(super) fn read_settings(workspace: &Path) -> Result<Self> {
        // Each variable stands for itself, so consent is for the text and shows no credential.
        let unexpanded = |name: &str| Some(format!("${{{name}}}"));
        let reader =
            Reader { environment: Environment::new(&unexpanded), notes: Default::default() };
        let mut declared = Self::default();
        let mut settings = Vec::new();
        for file in SETTINGS_FILES {
            settings.extend(load(workspace, file)?.map(|node| (file, node)));
        }
        for (_, node) in &settings {
            declared.read_switches(&reader.root(node))?;
        }
        for (file, node) in &settings {
            let root = reader.root(node);
            warn_of_other_keys(&root, SETTINGS_KEYS)?;
            declared.read_rules(file, &root.get("permissions"))?;
            if !declared.hooks_are_off {
                declared.add_hooks(file, hooks::list(&root.get("hooks"))?);
            }
        }
        if let Some(node) = load(workspace, SERVERS_FILE)? {
            declared.read_servers(&reader.root(&node))?;
        }
        let folder = workspace.join("").display().to_string();
        for warning in reader.notes.take().warnings {
            declared.left_out.push(warning.strip_prefix(&folder).unwrap_or(&warning).to_owned());
        }
        Ok(declared)
    }

    fn add(&mut self, kind: TrustKind, file: &str, text: impl ToString) {
        self.items.insert(TrustItem { kind, file: file.into(), text: text.to_string() });
    }

    fn add_hooks(&mut self, file: &str, hooks: impl IntoIterator<Item = Hook>) {
        for hook in hooks {
            self.add(TrustKind::Hook, file, &hook);
            self.hooks.push(hook);
        }
    }

    fn read_switches(&mut self, root: &Entry) -> Result<()> {
        let switch = root.get("disableAllHooks");
        self.hooks_are_off = switch.flag()?.unwrap_or(self.hooks_are_off);
        if switch.is_set() && self.hooks_are_off {
            switch.warn("turns the workspace's hooks off, and not those of the config");
        }
        self.disabled_servers
            .extend(root.get("disabledMcpjsonServers").names()?.unwrap_or_default());
        Ok(())
    }

    fn read_rules(&mut self, file: &str, permissions: &Entry) -> Result<()> {
        warn_of_other_keys(permissions, "allow deny ask")?;
        for rule in permissions.get("allow").items()? {
            let text = rule.text()?.unwrap_or_default();
            let entries = approving_entries(&text);
            if entries.is_empty() {
                rule.warn(format!("{text:?} approves nothing here"));
            }
            for entry in entries {
                self.add(TrustKind::Allow, file, entry);
            }
        }
        for (kind, list) in [(TrustKind::Deny, "deny"), (TrustKind::Ask, "ask")] {
            for rule in permissions.get(list).items()? {
                let text = rule.text()?.unwrap_or_default();
                let entries = restricting_entries(&text).map_err(|error| rule.error(error))?;
                if entries.is_empty() {
                    rule.warn(format!("{text:?} is about no tool that exists here"));
                }
                for entry in entries {
                    self.add(kind, file, entry);
                }
            }
        }
        Ok(())
    }

    fn read_servers(&mut self, root: &Entry) -> Result<()> {
        warn_of_other_keys(root, "$schema mcpServers")?;
        for (name, entry) in root.get("mcpServers").members()? {
            if self.disabled_servers.iter().any(|disabled| disabled == name) {
                entry.warn("is not started, since disabledMcpjsonServers names it");
                continue;
            }
            mcp::read_server(name, entry.clone())?;
            self.add(TrustKind::Server, SERVERS_FILE, format!("{name}: {}", entry.value.to_json()));
            let mut words = vec![entry.get("cwd"), entry.get("command")];
            words.extend(entry.get("args").items()?);
            for word in words.iter().filter(|word| word.is_set()) {
                self.server_commands.push(format!("\"{}\"", word.scalar()?));
            }
            self.servers.push((name.into(), entry.to_node()));
        }
        Ok(())
    }

    fn read_agent_files(&mut self, workspace: &Path, guard: &Guard) -> Result<()> {
        for found in Library::new(workspace, guard.clone()).hooks() {
            let file = found.path.strip_prefix(workspace).unwrap_or(&found.path).to_string_lossy();
            let settings = subagent_hooks::read(&found.hooks);
            let settings = settings.map_err(|problem| file_error(&found.path, problem))?;
            self.left_out.extend(settings.warnings.iter().map(|it| format!("{file}: {it}")));
            self.add_hooks(&file, settings.hooks.into_iter().map(|it| it.for_profile(&found.slug)));
        }
        Ok(())
    }

    /// Adds the scripts that `commands` would run, if there are any commands.
    fn add_scripts(
        &mut self,
        workspace: &Path,
        commands: Vec<String>,
    ) -> Result<Option<Arc<Scripts>>> {
        if commands.is_empty() {
            return Ok(None);
        }
        let scripts = Scripts::find(workspace, commands);
        let scripts = scripts.map_err(|error| file_error(workspace, error))?;
        for (file, digest) in scripts.digests() {
            self.add(TrustKind::Script, file, digest);
        }
        Ok(Some(Arc::new(scripts)))
    }
}

/// Only a regular file counts: a pipe would never end, and the sandbox puts a folder in place of a missing file.
fn load(workspace: &Path, file: &str) -> Result<Option<Node>> {
    let path = workspace.join(file);
    path.is_file().then(|| document::load_alone(&path)).transpose()
}

fn warn_of_other_keys(section: &Entry, known: &str) -> Result<()> {
    for (name, member) in section.members()? {
        if !known.split(' ').any(|key| key == name) {
            member.warn(NO_EFFECT);
        }
    }
    Ok(())
}
