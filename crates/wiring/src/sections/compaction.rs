//! `compaction`, in `agents.defaults` or an agent.

use subagent_plan::Compaction;

use super::models;
use crate::error::Result;
use crate::reader::Entry;

const KEYS: &str = "enabled model keepRecentTokens";
const SKIPPED: &str = "mode provider reserveTokens reserveTokensFloor maxHistoryShare customInstructions \
    recentTurnsPreserve identifierPolicy identifierInstructions qualityGuard midTurnPrecheck \
    postIndexSync postCompactionSections timeoutSeconds thinkingLevel memoryFlush \
    truncateAfterCompaction maxActiveTranscriptBytes notifyUser";

/// Each key of the agent's own section comes before that of the defaults.
pub(super) fn read(agent: &Entry, defaults: &Entry) -> Result<Compaction> {
    let own = agent.get("compaction").section(KEYS, SKIPPED)?;
    let shared = defaults.get("compaction").section(KEYS, SKIPPED)?;
    let key = |name| own.get(name).or(shared.get(name));
    let mut compaction = Compaction::default();
    if let Some(enabled) = key("enabled").flag()? {
        compaction.enabled = enabled;
    }
    compaction.model = models::chain(&key("model"), &[])?.into_iter().next();
    if let Some(tokens) = key("keepRecentTokens").integer(0..=u32::MAX)? {
        compaction.keep_recent_tokens = tokens;
    }
    Ok(compaction)
}
