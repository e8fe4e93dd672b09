//! `sandbox`, under `agents.defaults` and in an agent.

use subagent_exec::Mount;
use subagent_plan::SandboxMode;

use crate::document::Value;
use crate::error::Result;
use crate::reader::Entry;

/// What the sandbox opens, and its limits. All agents share it.
pub(crate) struct Openings {
    pub(crate) network: bool,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) memory_mb: Option<u32>,
    pub(crate) max_processes: Option<u32>,
}

fn section<'a>(owner: &Entry<'a>) -> Result<Entry<'a>> {
    let skipped =
        "scope perSession backend docker ssh browser prune workspaceRoot sessionToolsVisibility";
    owner
        .get("sandbox")
        .section("mode network mounts workspaceAccess memoryMb maxProcesses", skipped)
}

pub(super) fn mode(agent: &Entry, defaults: &Entry) -> Result<SandboxMode> {
    let modes =
        [("off", SandboxMode::Off), ("non-main", SandboxMode::NonMain), ("all", SandboxMode::All)];
    let default = section(defaults)?.get("mode").among(&modes)?;
    Ok(section(agent)?.get("mode").among(&modes)?.or(default).unwrap_or_default())
}

pub(crate) fn openings(root: &Entry) -> Result<Openings> {
    let section = root.get("agents").get("defaults").get("sandbox");
    Ok(Openings {
        network: section.get("network").flag()?.unwrap_or(false),
        mounts: section.get("mounts").items()?.into_iter().map(mount).collect::<Result<_>>()?,
        memory_mb: section.get("memoryMb").integer(0..=u32::MAX)?,
        max_processes: section.get("maxProcesses").integer(0..=u32::MAX)?,
    })
}

fn mount(entry: Entry) -> Result<Mount> {
    if !matches!(entry.value, Value::Map(_)) {
        return entry.path().map(Mount::read_only);
    }
    let entry = entry.section("path writable", "")?;
    let path = entry.get("path").path()?;
    Ok(match entry.get("writable").flag()? {
        Some(true) => Mount::writable(path),
        _ => Mount::read_only(path),
    })
}
