//! `web_fetch` and `web_search`.

use std::sync::Arc;

use subagent_protocol::Tool;
use subagent_web::{AddressGuard, WebFetch, WebSearch};

use crate::error::Result;
use crate::reader::Entry;
use crate::sections::{SECOND, plugins};

pub(crate) fn fetch(section: &Entry, addresses: &AddressGuard) -> Result<Option<Arc<dyn Tool>>> {
    let mut fetch = WebFetch::new(addresses.clone());
    if let Some(timeout) = section.get("timeoutSeconds").duration(SECOND, 1)? {
        fetch = fetch.timeout(timeout);
    }
    Ok(Some(Arc::new(fetch)))
}

/// The `webSearch` settings of an engine's plugin, where OpenClaw keeps its key and address.
fn search_plugin<'a>(plugins: &Entry<'a>, engine: &str) -> Entry<'a> {
    plugins.get("entries").get(engine).get("config").get("webSearch")
}

/// The engine that is named, or else the one that has settings. `None` if there is nothing about search.
fn search_engine(section: &Entry, plugins: &Entry) -> Result<Option<String>> {
    if let Some(name) = section.get("provider").text()? {
        return Ok(Some(name.trim().to_lowercase()));
    }
    if section.get("apiKey").secret()?.is_some() {
        return Ok(Some("brave".into()));
    }
    if section.get("baseUrl").is_set() {
        return Ok(Some("searxng".into()));
    }
    for engine in ["brave", "searxng"] {
        if search_plugin(plugins, engine).is_set() && !plugins::is_off(plugins, engine)? {
            return Ok(Some(engine.into()));
        }
    }
    Ok(section.is_set().then(|| "brave".into()))
}

pub(crate) fn search(section: Entry, plugins: &Entry) -> Result<Option<Arc<dyn Tool>>> {
    let skipped = "maxResults timeoutSeconds cacheTtlMinutes brave perplexity grok gemini kimi \
                   openaiCodex";
    let section = section.section("enabled provider baseUrl apiKey", skipped)?;
    if section.get("enabled").flag()? == Some(false) {
        return Ok(None);
    }
    let Some(engine) = search_engine(&section, plugins)? else { return Ok(None) };
    if plugins::is_off(plugins, &engine)? {
        return Err(plugins.unusable(format!("the plugin {engine:?} is switched off")));
    }
    let plugin = search_plugin(plugins, &engine);
    let base_url = plugin.get("baseUrl").or(section.get("baseUrl"));
    let url = base_url.url()?;
    let key = plugin.get("apiKey").or(section.get("apiKey")).secret()?;
    let search = match engine.as_str() {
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
        _ => return Err(section.get("provider").unusable("only searxng and brave are supported")),
    };
    Ok(Some(Arc::new(search.map_err(|error| base_url.error(error))?)))
}
