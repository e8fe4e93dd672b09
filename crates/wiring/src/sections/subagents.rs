//! `agents.defaults.subagents`, an agent's own `subagents`, and `auto_llm.subagent`.

use std::time::Duration;

use subagent_plan::Subagents;
use subagent_prompt::DelegationMode;
use subagent_protocol::{Budget, Thinking, Tier};

use super::{MILLISECOND, SECOND, models};
use crate::error::Result;
use crate::reader::Entry;

const PER_AGENT: &str = "model thinking temperatureTier maxLoopIterations runTimeoutSeconds maxParallel \
    maxSpawnDepth maxChildrenPerAgent archiveAfterMinutes allowAgents requireAgentId delegationMode budget";
const PER_PROCESS: &str = "maxConcurrent announceTimeoutMs";

pub(crate) struct ProcessLimits {
    pub(crate) max_concurrent: Option<usize>,
    pub(crate) delivery_timeout: Option<Duration>,
}

pub(crate) fn process_limits(root: &Entry) -> Result<ProcessLimits> {
    let section = root.get("agents").get("defaults").get("subagents");
    Ok(ProcessLimits {
        max_concurrent: section.get("maxConcurrent").integer(1..=u32::MAX)?,
        delivery_timeout: section.get("announceTimeoutMs").duration(MILLISECOND, 1)?,
    })
}

pub(super) fn defaults(root: &Entry) -> Result<Subagents> {
    let names = ["max_parallel", "max_loop_iterations", "temperature_tier"];
    let auto_llm = root.get("auto_llm").section("subagent", "")?;
    let snake_case = auto_llm.get("subagent").section(&names.join(" "), "")?;
    let mut limits = Subagents::default();
    apply_shared(&mut limits, names.map(|name| snake_case.get(name)))?;
    let section = root.get("agents").get("defaults").get("subagents");
    apply(limits, &section.section(&format!("{PER_AGENT} {PER_PROCESS}"), "")?)
}

pub(super) fn of_agent(agent: &Entry, defaults: &Subagents) -> Result<Subagents> {
    let section = agent.get("subagents").section(&format!("{PER_AGENT} {PER_PROCESS}"), "")?;
    for entry in PER_PROCESS.split(' ').map(|name| section.get(name)).filter(Entry::is_set) {
        entry.warn("is ignored here, since it is per process; set it under agents.defaults");
    }
    apply(defaults.clone(), &section)
}

pub(super) fn thinking(entry: &Entry) -> Result<Option<Thinking>> {
    // OpenClaw's `ultra` is its most reasoning, with a prompt that urges delegation.
    entry.choice(Thinking::NAMES, |name| match name {
        "ultra" => Some(Thinking::Max),
        _ => name.parse().ok(),
    })
}

fn set<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}

/// The keys that have two spellings.
fn apply_shared(limits: &mut Subagents, [parallel, iterations, tier]: [Entry; 3]) -> Result<()> {
    set(&mut limits.max_parallel, parallel.integer(1..=u32::MAX)?);
    set(&mut limits.max_loop_iterations, iterations.integer(1..=u32::MAX)?);
    set(&mut limits.temperature_tier, tier.choice(Tier::NAMES, |name| name.parse().ok())?);
    Ok(())
}

fn budget(section: &Entry) -> Result<Budget> {
    const KEYS: [&str; 3] = ["maxTokens", "maxCostUsd", "maxRuns"];
    // A misspelt limit would be no limit, so it is not left at a warning.
    if let Some((_, unknown)) = section.members()?.iter().find(|(name, _)| !KEYS.contains(name)) {
        return Err(unknown.error(format!("unknown key; a budget has {}", KEYS.join(", "))));
    }
    let [tokens, dollars, runs] = KEYS.map(|name| section.get(name));
    let mut budget = Budget::default();
    budget.max_tokens = tokens.integer(1..=u32::MAX)?;
    budget.max_runs = runs.integer(1..=u32::MAX)?;
    budget.max_cost_usd = dollars.amount()?;
    if budget.max_cost_usd == Some(0.0) {
        return Err(dollars.error("must be above 0; leave it out for no limit"));
    }
    Ok(budget)
}

fn apply(mut limits: Subagents, section: &Entry) -> Result<Subagents> {
    let key = |name| section.get(name);
    limits.budget = budget(&key("budget"))?.or(limits.budget);
    apply_shared(&mut limits, ["maxParallel", "maxLoopIterations", "temperatureTier"].map(key))?;
    limits.models = models::chain(&key("model"), &limits.models)?;
    set(&mut limits.thinking, thinking(&key("thinking"))?.map(Some));
    set(&mut limits.run_timeout, key("runTimeoutSeconds").duration(SECOND, 0)?);
    set(&mut limits.max_spawn_depth, key("maxSpawnDepth").integer(1..=5)?);
    set(&mut limits.max_children, key("maxChildrenPerAgent").integer(1..=20)?);
    set(&mut limits.archive_after, key("archiveAfterMinutes").duration(60 * SECOND, 0)?);
    set(&mut limits.allow_agents, key("allowAgents").names()?.map(Some));
    set(&mut limits.require_agent_id, key("requireAgentId").flag()?);
    let modes = [("suggest", DelegationMode::Suggest), ("prefer", DelegationMode::Prefer)];
    set(&mut limits.delegation_mode, key("delegationMode").among(&modes)?);
    Ok(limits)
}
