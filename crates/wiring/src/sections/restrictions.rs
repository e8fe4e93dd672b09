//! Restrictions outside the tool lists. One that cannot be enforced removes the tools that it is about.

use subagent_plan::{Agent, SandboxMode};

use super::plugins;
use crate::error::Result;
use crate::reader::Entry;

const WORKSPACE_TOOLS: &str = "@fs @runtime @memory @docs";

pub(super) fn apply(root: &Entry, section: &Entry, agent: &mut Agent) -> Result<()> {
    let (global, own) = (root.get("tools"), section.get("tools"));
    commands(&global, &own, agent)?;
    sandbox(&root.get("agents").get("defaults").get("sandbox"), &section.get("sandbox"), agent)?;
    let deny = &mut agent.policy.agent.rules.deny;
    for tools in [&global, &own] {
        for name in ["fetch", "search"] {
            if tools.get("web").get(name).get("enabled").flag()? == Some(false) {
                deny.push(format!("web_{name}"));
            }
        }
        let actions = tools.get("message").get("actions").get("allow").names()?;
        if actions.is_some_and(|actions| !actions.iter().any(|action| action == "send")) {
            deny.push("message".into());
        }
        let visibility = tools.get("sessions").section("visibility", "")?.get("visibility");
        if word(&visibility)?.is_some_and(|word| word == "self") {
            remove(&visibility, "sessions_list sessions_history sessions_send", deny);
        }
    }
    let browser = root.get("browser");
    let servers = super::mcp::entries(root)?;
    let browser_server = servers.iter().find(|(name, _)| name.eq_ignore_ascii_case("browser"));
    if browser.get("enabled").flag()? == Some(false) {
        deny.push("@browser".into());
    }
    if let Some((_, server)) = browser_server {
        browser_rules(root, server, deny)?;
    }
    proxy(root, deny)?;
    let skills = section.get("skills").or(root.get("agents").get("defaults").get("skills"));
    if skills.is_set() {
        skills.warn("is not enforced; any skill can be loaded, and none adds a tool");
    }
    if memory_is_off(root, section)? {
        deny.push("@memory".into());
    }
    // The tools are shared by all agents, so their own settings cannot differ by agent.
    let (fs, web) = (own.get("fs").section("hide", "workspaceOnly")?, own.get("web"));
    let fetch = web
        .section("fetch search", "")?
        .get("fetch")
        .section("enabled onlyHosts ssrfPolicy", "")?;
    for (entry, tools) in [
        (fs.get("hide"), WORKSPACE_TOOLS),
        (fetch.get("onlyHosts"), "web_fetch @browser"),
        (fetch.get("ssrfPolicy").get("blockedHostnames"), "web_fetch @browser"),
        (global.get("web").get("fetch").get("ssrfPolicy").get("hostnameAllowlist"), "web_fetch"),
        (browser.get("ssrfPolicy").get("hostnameAllowlist"), "@browser"),
    ] {
        if entry.is_set() {
            remove(&entry, tools, deny);
        }
    }
    Ok(())
}

/// OpenClaw sends all traffic through `proxy.proxyUrl`, which may be what filters it.
fn proxy(root: &Entry, deny: &mut Vec<String>) -> Result<()> {
    let url = root.get("proxy").get("proxyUrl");
    if url.is_set() && root.get("proxy").get("enabled").flag()? != Some(false) {
        remove(&url, "web_fetch web_search @browser", deny);
    }
    Ok(())
}

fn browser_rules(root: &Entry, server: &Entry, deny: &mut Vec<String>) -> Result<()> {
    let plugins = root.get("plugins");
    if plugins::is_off(&plugins, "browser")? {
        plugins.warn("the plugin \"browser\" is switched off, so @browser is removed");
        deny.push("@browser".into());
    }
    // Which of the server's tools run scripts is for the server to know.
    let evaluate = root.get("browser").get("evaluateEnabled");
    if evaluate.flag()? == Some(false) {
        remove(&evaluate, "@browser", deny);
    }
    // A browser that runs elsewhere is not behind our proxy, so a link or a redirect could lead it anywhere.
    if server.get("url").is_set() {
        for owner in [root.get("browser"), root.get("tools").get("web").get("fetch")] {
            let blocked = owner.get("ssrfPolicy").get("blockedHostnames");
            if !blocked.items()?.is_empty() {
                remove(&blocked, "@browser", deny);
            }
        }
    }
    Ok(())
}

/// Memory can be switched off by its plugin's slot, or by `memory.search.enabled`.
fn memory_is_off(root: &Entry, agent: &Entry) -> Result<bool> {
    let slot = word(&root.get("plugins").get("slots").get("memory"))?;
    let switch = |owner: &Entry<'_>| owner.get("memory").get("search").get("enabled").flag();
    Ok(slot.as_deref() == Some("none") || switch(agent)?.or(switch(root)?) == Some(false))
}

fn remove(entry: &Entry, tools: &str, deny: &mut Vec<String>) {
    entry.warn(format!(
        "cannot be enforced, so these tools are removed: {}",
        tools.replace(' ', ", ")
    ));
    deny.extend(tools.split(' ').map(String::from));
}

fn word(entry: &Entry) -> Result<Option<String>> {
    Ok(entry.optional(Entry::name)?.map(|word| word.to_lowercase()))
}

fn commands(global: &Entry, own: &Entry, agent: &mut Agent) -> Result<()> {
    let skipped = "node pathPrepend safeBins safeBinTrustedDirs safeBinProfiles strictInlineEval \
        backgroundMs timeoutSec cleanupMs notifyOnExit notifyOnExitEmptySuccess applyPatch \
        approvalRunningNoticeMs timeoutSeconds commandHighlighting grantExpiryDays reviewer";
    let section =
        |tools: &Entry<'_>| tools.get("exec").section("security mode ask host", skipped).map(drop);
    section(global).and(section(own))?;
    let hosts = match agent.sandbox {
        SandboxMode::All => "auto gateway sandbox",
        _ => "auto gateway",
    };
    for (name, harmless) in
        [("security", "full"), ("mode", "full"), ("host", hosts), ("ask", "off on-miss")]
    {
        let entry = own.get("exec").get(name).or(global.get("exec").get(name));
        match word(&entry)? {
            Some(word) if name == "ask" && word == "always" => agent.policy.ask.push("exec".into()),
            Some(word) if !harmless.split(' ').any(|harmless| harmless == word) => {
                remove(&entry, "exec process", &mut agent.policy.agent.rules.deny);
            }
            _ => {}
        }
    }
    Ok(())
}

fn sandbox(shared: &Entry, own: &Entry, agent: &mut Agent) -> Result<()> {
    let deny = &mut agent.policy.sandbox.deny;
    let access = own.get("workspaceAccess").or(shared.get("workspaceAccess"));
    match access.among(&[("rw", (true, true)), ("ro", (true, false)), ("none", (false, false))])? {
        Some((false, _)) if agent.sandbox != SandboxMode::Off => {
            remove(&access, WORKSPACE_TOOLS, deny)
        }
        Some((_, false)) => deny.push("write".into()),
        _ => {}
    }
    let (network, mounts) = (own.get("network"), own.get("mounts"));
    let ignored = "is ignored, since all agents share one sandbox; set it under agents.defaults";
    for limit in [own.get("memoryMb"), own.get("maxProcesses")] {
        if limit.is_set() {
            limit.warn(ignored);
        }
    }
    match (network.flag()?, shared.get("network").flag()?.unwrap_or(false)) {
        (Some(false), true) => remove(&network, "exec process", deny),
        (Some(true), false) => network.warn(ignored),
        _ => {}
    }
    match (mounts.is_set(), shared.get("mounts").items()?.is_empty()) {
        (true, false) => remove(&mounts, "exec process", deny),
        (true, true) => mounts.warn(ignored),
        (false, _) => {}
    }
    Ok(())
}
