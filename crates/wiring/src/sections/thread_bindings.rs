//! `session.threadBindings`, and a channel's own `threadBindings`.

use std::time::Duration;

use subagent_protocol::ThreadSettings;

use crate::error::Result;
use crate::reader::Entry;

const OURS: &str = "enabled idleHours maxAgeHours spawnSessions";
const SKIPPED: &str = "spawnAcpSessions defaultSpawnContext";

/// `None` if bindings are off for `channel`.
pub(super) fn read(root: &Entry, channel: &Entry) -> Result<Option<ThreadSettings>> {
    let global = root.get("session").get("threadBindings").section(OURS, SKIPPED)?;
    let own = channel.get("threadBindings");
    let own = own.section(&format!("{OURS} spawnSubagentSessions"), SKIPPED)?;
    let mut settings = ThreadSettings::default();
    let mut enabled = true;
    for section in [global, own] {
        let spawns = section.get("spawnSessions").or(section.get("spawnSubagentSessions"));
        enabled = section.get("enabled").flag()?.unwrap_or(enabled);
        settings.idle = hours(&section.get("idleHours"))?.unwrap_or(settings.idle);
        settings.max_age = hours(&section.get("maxAgeHours"))?.unwrap_or(settings.max_age);
        settings.spawn_sessions = spawns.flag()?.unwrap_or(settings.spawn_sessions);
    }
    Ok(enabled.then_some(settings))
}

fn hours(entry: &Entry) -> Result<Option<Duration>> {
    let duration =
        |hours: f64| Duration::try_from_secs_f64(hours * 3600.0).unwrap_or(Duration::MAX);
    Ok(entry.amount()?.map(duration))
}
