//! Our sets, aliases and base tool lists.

use crate::entry::{fold, set_name};
use crate::{Catalogue, CatalogueBuilder};

const BUILT_IN_SETS: &[&str] = &[
    "fs",
    "runtime",
    "web",
    "memory",
    "docs",
    "browser",
    "sessions",
    "subagent",
    "toolset",
    "messaging",
    "agents",
    "automation",
];
const OTHER_SETS: &[&str] = &["mcp", "ui", "nodes", "media", "openclaw", "client"];

/// A catalogue of `(tool name, its sets)` that knows our sets even when they are empty.
///
/// Declare the set of an MCP server that has no tools with [`CatalogueBuilder::set`].
pub fn catalogue(
    tools: impl IntoIterator<Item = (impl AsRef<str>, impl IntoIterator<Item: AsRef<str>>)>,
) -> CatalogueBuilder {
    let mut builder = (BUILT_IN_SETS.iter().chain(OTHER_SETS))
        .fold(Catalogue::builder(), |builder, set| builder.set(set))
        .alias("bash", "exec")
        .alias("webfetch", "web_fetch")
        .alias("browser", "@browser")
        .alias("automations", "@automation")
        .absent_tool("write", ["fs", "openclaw"])
        .covers("write", "edit")
        .writer("write")
        .absent_tool("read", ["fs", "openclaw"])
        .reader("read")
        .runner("exec");
    for (name, sets) in tools {
        let name = name.as_ref();
        let folded: Vec<String> = sets.into_iter().map(|set| fold(set.as_ref())).collect();
        let sets: Vec<&str> = folded.iter().map(|set| set_name(set).unwrap_or(set)).collect();
        builder = builder.tool(name, sets.iter().copied().chain(derived_sets(name, &sets)));
    }
    builder
}

/// Adds the [unlisted](CatalogueBuilder::unlisted) tools of a server, in its `set` and the wider sets that follow.
pub fn with_unlisted(builder: CatalogueBuilder, prefix: &str, set: &str) -> CatalogueBuilder {
    let set = fold(set);
    let own = [set.as_str()];
    builder.unlisted(prefix, derived_sets(prefix, &own).chain(own))
}

/// The wider sets that a tool is in because of its own.
fn derived_sets<'a>(name: &str, sets: &[&'a str]) -> impl Iterator<Item = &'a str> + use<'a> {
    let browses = sets.contains(&"browser") || sets.contains(&"mcp_browser");
    let lists_agents = name == "agents_list";
    [
        ("ui", browses),
        ("mcp", !browses && sets.iter().any(|set| set.starts_with("mcp_"))),
        ("agents", lists_agents),
        ("openclaw", lists_agents || sets.iter().any(|set| BUILT_IN_SETS.contains(set))),
    ]
    .into_iter()
    .filter_map(|(set, is_member)| is_member.then_some(set))
}

/// A value of `tools.profile`: the tools that an agent starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ToolProfile {
    /// Only `session_status`.
    Minimal,
    /// Messages, and talking to other sessions.
    Messaging,
    /// Local work, the web, delegation and MCP servers, but not the browser.
    Coding,
    /// Everything.
    #[default]
    Full,
}

impl ToolProfile {
    /// The names that [`from_name`](Self::from_name) knows.
    pub const NAMES: &[&str] = &["minimal", "messaging", "coding", "full"];

    /// The profile of that name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        match fold(name).as_str() {
            "minimal" => Some(Self::Minimal),
            "messaging" => Some(Self::Messaging),
            "coding" => Some(Self::Coding),
            "full" => Some(Self::Full),
            _ => None,
        }
    }

    /// Without the names that the catalogue lacks: the user did not type them, so they must not warn.
    pub(super) fn entries(self, catalogue: &Catalogue) -> impl Iterator<Item = &'static str> {
        let entries = match self {
            Self::Minimal => "session_status",
            Self::Messaging => {
                "message sessions_list sessions_history sessions_send session_status"
            }
            Self::Coding => {
                "@fs @runtime @web @memory @docs @sessions @subagent @toolset @mcp @client"
            }
            Self::Full => "*",
        };
        entries.split(' ').filter(|entry| catalogue.knows(entry))
    }
}
