//! The settings of the built-in tools: `tools.fs`, `tools.web` and `tools.docs`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_address_guard::AddressGuard;
use subagent_memory::Library;
use subagent_protocol::Tool;
use subagent_workspace::{DEFAULT_HIDE, Guard};

use crate::error::{Deferred, Result, defer};
use crate::optional::web;
use crate::reader::Entry;

pub(crate) struct ToolSettings {
    pub(crate) guard: Guard,
    pub(crate) fetch_addresses: AddressGuard,
    pub(crate) browser_addresses: AddressGuard,
    pub(crate) fetch: Option<Arc<dyn Tool>>,
    pub(crate) search: Deferred<Option<Arc<dyn Tool>>>,
    pub(crate) docs: Library,
}

pub(crate) fn read(
    root: &Entry,
    home: Option<&Path>,
    withheld: Vec<PathBuf>,
    reserved: Vec<PathBuf>,
) -> Result<ToolSettings> {
    let tools = root.get("tools");
    let guard = guard(&tools.get("fs").section("hide", "workspaceOnly")?.get("hide"), home)?;
    let guard = guard.withhold(withheld).reserve(reserved);
    let mut docs = Library::docs(guard.clone());
    if let Some(paths) = tools.get("docs").section("paths", "")?.get("paths").names()? {
        docs = docs.paths(paths);
    }
    let web = tools.get("web").section("fetch search", "x_search")?;
    let skipped = "provider maxChars maxCharsCap maxResponseBytes cacheTtlMinutes maxRedirects \
                   userAgent readability firecrawl headers useTrustedEnvProxy";
    let section = web
        .get("fetch")
        .section("enabled allowHosts onlyHosts ssrfPolicy timeoutSeconds", skipped)?;
    let addresses = with_blocked_hosts(addresses(&section)?, &section)?;
    let browser_addresses = with_blocked_hosts(addresses.clone(), &root.get("browser"))?;
    let fetch = web::fetch(&section, &addresses)?;
    let search = defer(web::search(web.get("search"), &root.get("plugins")))?;
    Ok(ToolSettings { guard, fetch_addresses: addresses, browser_addresses, fetch, search, docs })
}

/// The patterns add to the default ones, so that hiding one more file does not show `.env`.
fn guard(hide: &Entry, home: Option<&Path>) -> Result<Guard> {
    let guard = home.map(Guard::new).unwrap_or_default();
    let Some(patterns) = hide.names()? else { return Ok(guard) };
    let patterns = DEFAULT_HIDE.iter().copied().chain(patterns.iter().map(String::as_str));
    guard.hide(patterns).map_err(|error| hide.error(error))
}

fn addresses(fetch: &Entry) -> Result<AddressGuard> {
    let (allow, only) = (fetch.get("allowHosts"), fetch.get("onlyHosts"));
    let guard = AddressGuard::default().allow_hosts(allow.names()?.unwrap_or_default());
    let guard = guard.map_err(|error| allow.error(error))?;
    match only.names()? {
        Some(hosts) => guard.only_hosts(hosts).map_err(|error| only.error(error)),
        None => Ok(guard),
    }
}

/// Adds the `ssrfPolicy` of `owner`. Its keys that would admit private hosts are skipped.
fn with_blocked_hosts(guard: AddressGuard, owner: &Entry) -> Result<AddressGuard> {
    let skipped = "allowedHostnames dangerouslyAllowPrivateNetwork allowPrivateNetwork \
                   allowRfc2544BenchmarkRange allowIpv6UniqueLocalRange";
    let policy = owner.get("ssrfPolicy").section("blockedHostnames hostnameAllowlist", skipped)?;
    let blocked = policy.get("blockedHostnames");
    guard.block_hosts(blocked.names()?.unwrap_or_default()).map_err(|error| blocked.error(error))
}
