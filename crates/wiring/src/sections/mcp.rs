//! `mcp.servers` and `mcpServers`, and connecting to one.

use std::sync::Arc;

use subagent_address_guard::AddressGuard;
use subagent_protocol::Tool;
use subagent_tool_policy::{Catalogue, Layer, Policy};

use crate::error::{Deferred, Result, defer};
use crate::optional::mcp::{Connection, Server, server};
use crate::reader::Entry;

const BROWSER: &str = "browser";
const OURS: &str = "command args env cwd url headers transport type enabled disabled description toolFilter \
                    connectionTimeoutMs requestTimeoutMs connectTimeout timeout";
const SKIPPED: &str = "auth oauth codex sslVerify clientCert clientKey supportsParallelToolCalls";
const NEEDS_NAME: &str = "a server needs a name of its own, whatever the letter case";

pub(crate) struct McpServer {
    pub(crate) name: String,
    /// `None` if it is switched off.
    server: Option<Deferred<Server>>,
    filter: Layer,
}

/// Each server's name and settings. Other products keep them under `mcpServers`.
pub(crate) fn entries<'a>(root: &Entry<'a>) -> Result<Vec<(&'a str, Entry<'a>)>> {
    let mut entries = root.get("mcp").get("servers").members()?;
    entries.extend(root.get("mcpServers").members()?);
    Ok(entries)
}

pub(crate) fn read(root: &Entry) -> Result<Vec<McpServer>> {
    root.get("mcp").section("servers", "sessionIdleTtlMs apps")?;
    let mut servers: Vec<McpServer> = Vec::new();
    for (name, entry) in entries(root)? {
        if servers.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
            return Err(entry.error(NEEDS_NAME));
        }
        servers.push(read_server(name, entry)?);
    }
    Ok(servers)
}

pub(crate) fn read_server(name: &str, entry: Entry) -> Result<McpServer> {
    let entry = entry.section(OURS, SKIPPED)?;
    if name.trim().is_empty() {
        return Err(entry.error(NEEDS_NAME));
    }
    let enabled =
        entry.get("enabled").flag()? != Some(false) && entry.get("disabled").flag()? != Some(true);
    let server = enabled.then(|| defer(server(name, &entry))).transpose()?;
    Ok(McpServer { name: name.into(), server, filter: filter(name, &entry)? })
}

fn filter(name: &str, entry: &Entry) -> Result<Layer> {
    let section = entry.get("toolFilter").section("include exclude", "")?;
    let prefix = if names_the_browser(name) { String::new() } else { format!("mcp__{name}__") };
    let list = |key| -> Result<Option<Vec<_>>> {
        let names = section.get(key).names()?;
        Ok(names.map(|names| names.iter().map(|tool| format!("{prefix}{tool}")).collect()))
    };
    Ok(Layer::new("toolFilter")
        .allow(list("include")?.unwrap_or_else(|| vec!["*".to_owned()]))
        .deny(list("exclude")?.unwrap_or_default()))
}

/// In any letter case: as an ordinary server, it would browse without the address guard.
fn names_the_browser(name: &str) -> bool {
    name.eq_ignore_ascii_case(BROWSER)
}

impl McpServer {
    pub(crate) fn is_browser(&self) -> bool {
        names_the_browser(&self.name)
    }

    pub(crate) fn set(&self) -> String {
        if self.is_browser() { BROWSER.into() } else { format!("mcp_{}", self.name) }
    }

    /// What the names of its tools start with.
    pub(crate) fn prefix(&self) -> String {
        if self.is_browser() { format!("{BROWSER}_") } else { format!("mcp__{}__", self.name) }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.server.is_some()
    }

    /// `None` if it is switched off. The error names the server.
    pub(crate) async fn connect(
        &self,
        addresses: &AddressGuard,
    ) -> Option<Result<Connection, String>> {
        let connection = match self.server.as_ref()? {
            Ok(server) if self.is_browser() => server.connect_browser(addresses.clone()).await,
            Ok(server) => server.connect().await,
            Err(error) => {
                return Some(Err(format!("MCP server `{}` is not available: {error}", self.name)));
            }
        };
        Some(connection.map_err(|error| error.to_string()))
    }

    /// The tools that pass the server's `toolFilter`.
    pub(crate) fn filtered(&self, mut tools: Vec<Arc<dyn Tool>>) -> Vec<Arc<dyn Tool>> {
        let names = tools.iter().map(|tool| tool.spec().name.as_str());
        let catalogue =
            names.fold(Catalogue::builder(), |all, name| all.tool(name, [""; 0])).build();
        let resolved = Policy::new().layers([self.filter.clone()]).resolve(&catalogue);
        let kept = resolved.as_ref().map_or(&[][..], |resolved| resolved.grant().tools());
        tools.retain(|tool| kept.iter().any(|name| name.eq_ignore_ascii_case(&tool.spec().name)));
        tools
    }
}
