//! `agents`, in both its forms.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use subagent_plan::Agent;
use subagent_protocol::excerpt;

use super::policy::PolicyReader;
use super::{acp, compaction, models, restrictions, sandbox, subagents};
use crate::Sources;
use crate::error::{ConfigError, Result};
use crate::reader::Entry;

const SHARED: &str = "workspace model thinkingDefault maxTurnIterations outageMinutes compaction sandbox \
    subagents modelPolicy hooks";
const SKIPPED: &str = "name description identity groupChat heartbeat humanDelay memorySearch skills \
    params contextPruning contextTokens contextLimits contextInjection imageModel \
    imageGenerationModel videoGenerationModel musicGenerationModel pdfModel utilityModel repoRoot \
    skipBootstrap bootstrapMaxChars bootstrapTotalMaxChars userTimezone timeFormat envelopeTimezone \
    envelopeTimestamp envelopeElapsed cliBackends verboseDefault elevatedDefault reasoningDefault \
    fastModeDefault blockStreamingDefault blockStreamingBreak blockStreamingChunk \
    blockStreamingCoalesce timeoutSeconds mediaMaxMb imageMaxDimensionPx typingMode \
    typingIntervalSeconds maxConcurrent embeddedPi agentRuntime llm tts cwd decisionModel \
    modelSelectionScope mediaModels voiceModel pdfMaxMb pdfMaxPages silentReply experimental \
    skipOptionalBootstrapFiles startupContext embeddedAgent toolProgressDetail imageQuality \
    systemAgent authInheritance sessionStore skillsLimits memory";

/// Every agent's section by its id, harnesses too.
pub(super) fn entries<'a>(root: &Entry<'a>) -> Result<IndexMap<String, Entry<'a>>> {
    let agents = root.get("agents");
    let listed = agents.get("list").items()?.into_iter().map(|entry| (None, entry));
    let keyed = agents.get("entries").members()?.into_iter().map(|(id, entry)| (Some(id), entry));
    let mut found = IndexMap::new();
    for (id, entry) in listed.chain(keyed) {
        let id = id.map_or_else(|| entry.get("id").name(), |id| Ok(id.into()))?;
        let id = checked_id(&id, &entry)?;
        if let Some(earlier) = found.insert(id.clone(), entry.clone()) {
            return Err(entry.error(format!("{} has the id {id:?} too; rename one", earlier.key)));
        }
    }
    Ok(found)
}

pub(crate) fn checked_id(id: &str, entry: &Entry) -> Result<String> {
    let fits = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    if id.is_empty() || id.chars().count() > 64 || !id.chars().all(fits) {
        return Err(entry.error("an agent's id must be 1 to 64 letters, digits, - or _"));
    }
    Ok(id.to_lowercase())
}

/// Each native agent's section by its id, the config's default first.
pub(crate) fn sections<'a>(root: &Entry<'a>) -> Result<IndexMap<String, Entry<'a>>> {
    let agents = root.get("agents").section("defaults list entries", "ownership")?;
    agents.get("defaults").section(&format!("{SHARED} models worktree"), SKIPPED)?;
    let ours = format!("{SHARED} id default agentDir auth tools runtime");
    let (mut found, mut default) = (IndexMap::new(), None);
    for (id, entry) in entries(root)? {
        let entry = entry.section(&ours, &format!("{SKIPPED} models"))?;
        if acp::is_harness(&entry)? {
            continue;
        }
        if entry.get("default").flag()? == Some(true) {
            default.get_or_insert(found.len());
        }
        found.insert(id, entry);
    }
    if found.is_empty() {
        found.insert("main".into(), agents.get("entries").get("main"));
    }
    found.move_index(default.or(found.get_index_of("main")).unwrap_or(0), 0);
    Ok(found)
}

/// The agents, the chosen one first.
pub(crate) fn read(
    root: &Entry,
    sections: &IndexMap<String, Entry>,
    sources: &Sources,
    policies: &PolicyReader,
) -> Result<Vec<Agent>> {
    let chosen = sources.agent.as_deref().map_or(Ok(0), |id| position(sections, id))?;
    let defaults = root.get("agents").get("defaults");
    let default_models = models::chain(&defaults.get("model"), &[])?;
    let default_limits = subagents::defaults(root)?;
    let folder = sources.workspace.as_deref().unwrap_or(Path::new("."));
    let folder = root.reader.environment.locate(folder, Path::new(""))?;
    let mut agents = Vec::new();
    for (index, (id, section)) in sections.iter().enumerate() {
        let key = |name| section.get(name).or(defaults.get(name));
        let overridden = index == chosen && sources.workspace.is_some();
        let entry = Some(key("workspace")).filter(|entry| entry.is_set() && !overridden);
        let mut agent = Agent::new(id, workspace(entry, &folder, index == chosen)?);
        agent.models = models::chain(&section.get("model"), &default_models)?;
        agent.thinking = subagents::thinking(&key("thinkingDefault"))?;
        if let Some(rounds) = key("maxTurnIterations").integer(1..=u32::MAX)? {
            agent.max_turn_iterations = rounds;
        }
        if let Some(minutes) = key("outageMinutes").integer::<u64>(0..=u32::MAX)? {
            agent.outage = Duration::from_secs(minutes * 60);
        }
        agent.compaction = compaction::read(section, &defaults)?;
        agent.subagents = subagents::of_agent(section, &default_limits)?;
        agent.sandbox = sandbox::mode(section, &defaults)?;
        agent.policy = policies.read(root, section)?;
        agent.restrictions = policies.of_senders(root, section)?;
        agent.allowed_models = allowed_models(section, &defaults)?;
        restrictions::apply(root, section, &mut agent)?;
        agents.insert(if index == chosen { 0 } else { index }, agent);
    }
    Ok(agents)
}

/// The agent's own list replaces that of the defaults, even if it is empty and so allows any model.
fn allowed_models(agent: &Entry, defaults: &Entry) -> Result<Vec<String>> {
    let own = agent.get("modelPolicy").section("allow", "")?.get("allow");
    let shared = defaults.get("modelPolicy").section("allow", "")?.get("allow");
    Ok(own.or(shared).names()?.unwrap_or_default())
}

fn position(sections: &IndexMap<String, Entry>, id: &str) -> Result<usize> {
    sections.get_index_of(&id.trim().to_lowercase()).ok_or_else(|| {
        let known = sections.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        ConfigError::Choice(format!("unknown agent {:?}; the agents are: {known}", excerpt(id, 80)))
    })
}

/// Another agent's workspace may be missing until a child is started there.
fn workspace(entry: Option<Entry>, folder: &Path, needed: bool) -> Result<PathBuf> {
    let path = entry.as_ref().map_or_else(|| Ok(folder.into()), Entry::path)?;
    if needed && !path.is_dir() {
        let problem = format!(
            "the workspace {} is not a folder; create it, or choose another with --workspace",
            path.display()
        );
        return Err(
            entry.map_or(ConfigError::Choice(problem.clone()), |entry| entry.error(problem))
        );
    }
    Ok(path.canonicalize().unwrap_or(path))
}
