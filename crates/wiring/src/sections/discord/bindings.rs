//! OpenClaw's `bindings`, which hand some channels to another agent, often to one with fewer tools.

use crate::error::Result;
use crate::reader::Entry;

/// A place that is meant for another agent than the one that the bot serves.
#[derive(Clone)]
pub(super) struct Binding {
    pub(super) key: String,
    server: Option<String>,
    /// A user or a channel.
    peer: Option<String>,
}

impl Binding {
    pub(super) fn covers(&self, user: &str, server: Option<&str>, channel: &str) -> bool {
        let peer = if server.is_some() { channel } else { user };
        let is_server = self.server.is_none() || self.server.as_deref() == server;
        is_server && self.peer.as_deref().is_none_or(|bound| bound == peer)
    }
}

/// The bindings of Discord to any agent but `served`.
pub(super) fn read(root: &Entry, served: &str) -> Result<Vec<Binding>> {
    let mut bindings = Vec::new();
    for entry in root.get("bindings").items()? {
        let place = entry.get("match");
        let is_discord = place.get("channel").name()?.eq_ignore_ascii_case("discord");
        let agent = entry.get("agentId").name()?;
        if !is_discord || agent.eq_ignore_ascii_case(served) {
            continue;
        }
        entry.warn(format!(
            "cannot be enforced, since the bot serves the agent {served:?}, so there are no tools in that place; \
             give {agent:?} a bot of its own with --agent"
        ));
        bindings.push(Binding {
            key: entry.key.clone(),
            server: id(&place.get("guildId"))?,
            peer: id(&place.get("peer").get("id"))?,
        });
    }
    Ok(bindings)
}

/// What is no id, such as `*`, is taken to cover everything.
fn id(entry: &Entry) -> Result<Option<String>> {
    Ok(entry.optional(Entry::scalar)?.filter(|id| super::is_id(id)))
}
