//! Other agents' harnesses, as children.

use indexmap::IndexMap;
use subagent_acp::Harness;
pub(crate) use subagent_acp::Harnesses;
use subagent_plan::{Agent, HarnessTarget};

use crate::error::{Result, defer};
use crate::reader::Entry;
use crate::sections::{SECOND, agents};
use crate::{Check, Verdict};

/// The harnesses that may be started.
#[derive(Clone, Default)]
pub(crate) struct Acp {
    harnesses: Vec<Harness>,
    /// The ids of those that the config names, as opposed to built-in ones that it merely allows.
    named: Vec<String>,
}

impl Acp {
    /// `section` is `acp`, which is enabled, and `entries` are the agents that are harnesses.
    pub(crate) fn read(
        section: &Entry,
        entries: &IndexMap<String, Entry>,
        agents: &mut [Agent],
    ) -> Result<Self> {
        let (mut harnesses, mut named) = (harnesses(section)?, Vec::new());
        named.extend(section.get("agents").members()?.iter().map(|(id, _)| id.to_lowercase()));
        if let Some(allowed) = section.get("allowedAgents").names()? {
            harnesses
                .retain(|id, _| allowed.iter().any(|it| it == "*" || it.eq_ignore_ascii_case(id)));
        }
        let default =
            section.get("defaultAgent").optional(Entry::name)?.map(|id| id.to_lowercase());
        let mut targets = Vec::new();
        for (id, entry) in entries {
            if let Some((target, harness)) =
                agent_target(id, entry, &harnesses, default.as_deref())?
            {
                targets.push(target);
                named.push(harness);
            }
        }
        // An agent's rules must not be got round by naming the harness that has its id.
        let bare = harnesses.values().filter(|harness| !entries.contains_key(&harness.id));
        targets.extend(bare.map(|harness| HarnessTarget::new(&harness.id, harness.model())));
        if default.as_ref().is_some_and(|id| targets.iter().all(|target| target.id != *id)) {
            section.get("defaultAgent").warn("is not among the harnesses that may be started");
        }
        named.extend(default.clone());
        for agent in agents {
            agent.subagents.harnesses.clone_from(&targets);
            agent.subagents.default_harness.clone_from(&default);
        }
        Ok(Self { harnesses: harnesses.into_values().collect(), named })
    }

    pub(crate) fn harnesses(&self) -> Harnesses {
        Harnesses::new(self.harnesses.clone())
    }

    pub(crate) fn wanted_models(&self) -> Vec<String> {
        self.wanted().map(Harness::model).collect()
    }

    pub(crate) fn checks(&self) -> Vec<Check> {
        self.wanted().map(check).collect()
    }

    /// Those that the config names, and the built-in ones that are installed.
    fn wanted(&self) -> impl Iterator<Item = &Harness> {
        self.harnesses.iter().filter(|it| self.named.contains(&it.id) || it.is_installed())
    }
}

fn check(harness: &Harness) -> Check {
    let (name, program) = (format!("acp {}", harness.id), harness.program.display());
    match harness.is_installed() {
        true => Check::pass(name, format!("{program} is installed")),
        false => Check::pass(name, format!("there is no program {program}"))
            .advise(Verdict::Fail, "install it, or set its command under acp.agents"),
    }
}

fn harnesses(section: &Entry) -> Result<IndexMap<String, Harness>> {
    let mut all: IndexMap<_, _> = Harness::built_in().map(|it| (it.id.clone(), it)).collect();
    for (id, entry) in section.get("agents").members()? {
        let entry =
            entry.section("command args env startTimeoutSeconds stallTimeoutSeconds", "")?;
        let id = agents::checked_id(id, &entry)?;
        match defer(harness(&id, all.shift_remove(&id), &entry))? {
            Ok(harness) => all.extend([(id, harness)]),
            Err(error) => entry.warn(format!("the harness {id} is left out: {error}")),
        }
    }
    Ok(all)
}

/// A `command` replaces the built-in one together with its arguments.
fn harness(id: &str, built_in: Option<Harness>, entry: &Entry) -> Result<Harness> {
    let command = entry.get("command");
    let mut harness = match (command.optional(Entry::name)?, built_in) {
        (Some(program), _) if program.contains('/') => Harness::new(id, command.path()?),
        (Some(program), _) => Harness::new(id, program),
        (None, Some(built_in)) => built_in,
        (None, None) => return Err(entry.error("needs a command")),
    };
    if entry.get("args").is_set() {
        harness.args =
            entry.get("args").items()?.iter().map(Entry::scalar).collect::<Result<_>>()?;
        harness.args.iter().for_each(|arg| entry.reader.hold_url_secrets(&entry.key, arg));
    }
    harness.env = entry.get("env").pairs()?;
    let seconds = |key| entry.get(key).duration(SECOND, 1);
    harness.start_timeout = seconds("startTimeoutSeconds")?.unwrap_or(harness.start_timeout);
    harness.stall_timeout = seconds("stallTimeoutSeconds")?.unwrap_or(harness.stall_timeout);
    Ok(harness)
}

/// The agent, with its harness's id. One that cannot run as it is described is left out, with a warning.
fn agent_target(
    id: &str,
    entry: &Entry,
    harnesses: &IndexMap<String, Harness>,
    default: Option<&str>,
) -> Result<Option<(HarnessTarget, String)>> {
    let runtime = entry.get("runtime").section("type acp", "")?;
    let acp = runtime.get("acp").section("agent cwd", "backend mode")?;
    let own = harnesses.contains_key(id).then_some(id);
    let name = acp.get("agent").optional(Entry::name)?.map(|name| name.to_lowercase());
    let name = name.as_deref().or(own).or(default).unwrap_or(id);
    let is_sandboxed = entry
        .get("sandbox")
        .get("mode")
        .text()?
        .is_some_and(|mode| !mode.trim().eq_ignore_ascii_case("off"));
    let problem = match harnesses.get(name) {
        _ if is_sandboxed || entry.get("tools").is_set() => {
            "its `tools` and `sandbox` cannot bind a harness".to_owned()
        }
        None => format!("acp.agents and acp.allowedAgents open no harness {name:?}"),
        Some(harness) => {
            let mut target = HarnessTarget::new(id, harness.model());
            target.workspace = acp.get("cwd").or(entry.get("workspace")).optional(Entry::path)?;
            target.is_agent = true;
            return Ok(Some((target, harness.id.clone())));
        }
    };
    entry.warn(format!("the agent {id} is left out, since {problem}"));
    Ok(None)
}
