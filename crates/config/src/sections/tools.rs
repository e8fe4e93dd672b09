//! The settings of the built-in tools: `tools.fs`, `tools.web` and `tools.docs`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_memory::Library;
use subagent_protocol::Tool;
use subagent_web::{AddressGuard, WebFetch, WebSearch};
use subagent_workspace::{DEFAULT_HIDE, Guard};

use super::SECOND;
use crate::error::{Deferred, Result, defer};
use crate::reader::Entry;

pub(crate) struct ToolSettings {
    pub(crate) guard: Guard,
    pub(crate) addresses: AddressGuard,
    pub(crate) fetch: Arc<dyn Tool>,
    pub(crate) search: Deferred<Option<Arc<dyn Tool>>>,
    pub(crate) docs: Library,
}

pub(crate) fn read(
    root: &Entry,
    home: Option<&Path>,
    withheld: Vec<PathBuf>,
) -> Result<ToolSettings> {
    let tools = root.get("tools");
    let guard = guard(&tools.get("fs").section("hide", "workspaceOnly")?.get("hide"), home)?;
    let guard = guard.withhold(withheld);
    let mut docs = Library::docs(guard.clone());
    if let Some(paths) = tools.get("docs").section("paths", "")?.get("paths").names()? {
        docs = docs.paths(paths);
    }
    let web = tools.get("web").section("fetch search", "x_search")?;
    let skipped = "provider maxChars maxCharsCap maxResponseBytes cacheTtlMinutes maxRedirects \
                   userAgent readability firecrawl ssrfPolicy";
    let section =
        web.get("fetch").section("enabled allowHosts onlyHosts timeoutSeconds", skipped)?;
    let addresses = addresses(&section)?;
    let mut fetch = WebFetch::new(addresses.clone());
    if let Some(timeout) = section.get("timeoutSeconds").duration(SECOND, 1)? {
        fetch = fetch.timeout(timeout);
    }
    let search = defer(search(web.get("search")))?;
    Ok(ToolSettings { guard, addresses, fetch: Arc::new(fetch), search, docs })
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

fn search(section: Entry) -> Result<Option<Arc<dyn Tool>>> {
    let skipped = "maxResults timeoutSeconds cacheTtlMinutes brave perplexity grok gemini kimi";
    let section = section.section("enabled provider baseUrl apiKey", skipped)?;
    if !section.is_set() || section.get("enabled").flag()? == Some(false) {
        return Ok(None);
    }
    let (provider, base_url) = (section.get("provider"), section.get("baseUrl"));
    let (url, key) = (base_url.url()?, section.get("apiKey").secret()?);
    let implied = if url.is_some() && key.is_none() { "searxng" } else { "brave" };
    let search = match provider.text()?.as_deref().unwrap_or(implied).trim().to_lowercase().as_str()
    {
        "searxng" => {
            let url = url.ok_or_else(|| base_url.unusable("is needed for SearXNG"))?;
            WebSearch::searxng(&url)
                .map(|search| key.iter().fold(search, |search, key| search.api_key(key)))
        }
        "brave" => {
            let key = key.or_else(|| section.reader.secret_variable("BRAVE_API_KEY"));
            let key = key.ok_or_else(|| section.unusable("set apiKey, or BRAVE_API_KEY"))?;
            WebSearch::brave(url.as_deref().unwrap_or(WebSearch::BRAVE_URL), &key)
        }
        _ => return Err(provider.unusable("only searxng and brave are supported")),
    };
    Ok(Some(Arc::new(search.map_err(|error| base_url.error(error))?)))
}
