//! `acp`, and the agents whose `runtime.type` is `acp`.

use subagent_plan::Agent;

use super::agents;
use crate::error::Result;
use crate::optional::acp::Acp;
use crate::reader::Entry;

const SKIPPED: &str = "backend fallbacks dispatch maxConcurrentSessions runtime stream";

/// Tells each of `agents` which harnesses there are.
pub(crate) fn read(root: &Entry, agents: &mut [Agent]) -> Result<Acp> {
    let section = root.get("acp").section("enabled defaultAgent allowedAgents agents", SKIPPED)?;
    let mut entries = agents::entries(root)?;
    entries.retain(|_, entry| is_harness(entry).is_ok_and(|is| is));
    if section.get("enabled").flag()? != Some(true) {
        for (id, entry) in entries {
            entry.warn(format!("the agent {id} is left out, since acp.enabled is not true"));
        }
        return Ok(Acp::default());
    }
    Acp::read(&section, &entries, agents)
}

/// Whether an agent's section says that it is a harness.
pub(super) fn is_harness(agent: &Entry) -> Result<bool> {
    Ok(agent
        .get("runtime")
        .get("type")
        .text()?
        .is_some_and(|kind| kind.trim().eq_ignore_ascii_case("acp")))
}
