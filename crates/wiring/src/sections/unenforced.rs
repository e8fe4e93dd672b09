//! OpenClaw's limits that nothing here enforces, and that no tool stands for. Each gives a warning.

use super::agents;
use crate::document::Value;
use crate::error::Result;
use crate::reader::Entry;

/// Keys that limit something whenever they are set, each with what holds instead.
const LIMITS: &[(&str, &str)] = &[
    ("gateway.auth.password", "the gateway asks for its token instead"),
    ("gateway.auth.rateLimit", "failed logins are not counted"),
    ("gateway.auth.identityScopes", ONE_TOKEN),
    ("gateway.auth.trustedProxy", ONE_TOKEN),
    ("gateway.roles", ONE_TOKEN),
    ("gateway.tools.deny", "there is no /tools/invoke; to keep a tool from runs, use tools.deny"),
    ("logging.redactPatterns", "only the keys that the config holds are masked"),
    ("secrets.egressProxy.allowedHosts", "to keep commands off the network, use the sandbox"),
    ("session.agentToAgent.maxPingPongTurns", "to stop such messages, deny sessions_send"),
    ("session.maintenance", "stored sessions are not pruned by it"),
    ("session.reset", NO_RESET),
    ("session.resetByChannel", NO_RESET),
    ("session.resetByType", NO_RESET),
    ("skills.limits", "the built-in limits on skills apply"),
];
const ONE_TOKEN: &str = "whoever has the gateway's token may do everything";
const NO_RESET: &str = "a conversation goes on until it is cleared";
const BUILT_IN_LIMITS: &str = "the built-in limits on attachments apply";

pub(crate) fn warn(root: &Entry) -> Result<()> {
    for (key, instead) in LIMITS {
        warn_if_set(&at(root, key), instead);
    }
    let tls = at(root, "gateway.tls.enabled");
    if matches!(tls.flag(), Ok(Some(true))) {
        warn_if_set(&tls, "the gateway speaks plain HTTP, on loopback only");
    }
    warn_if_off(
        &at(root, "acp.dispatch.enabled"),
        "messages still reach a harness; to stop them, set acp.enabled to false",
    );
    warn_if_off(&at(root, "gateway.controlUi.enabled"), "the pages are served, behind the token");
    let skills = at(root, "skills.entries");
    if matches!(skills.value, Value::Map(_)) {
        for (_, skill) in skills.members()? {
            warn_if_off(
                &skill.get("enabled"),
                "the skill can be loaded until its folder is removed",
            );
        }
    }
    let agents = agents::entries(root)?;
    let defaults = at(root, "agents.defaults");
    for owner in agents.values().chain([&defaults]) {
        for key in ["pdfMaxPages", "pdfMaxMb", "mediaMaxMb"] {
            warn_if_set(&owner.get(key), BUILT_IN_LIMITS);
        }
        warn_if_set(&owner.get("timeoutSeconds"), "subagents.runTimeoutSeconds limits children");
        for key in ["memory", "pidsLimit", "cpus", "ulimits", "seccompProfile", "apparmorProfile"] {
            let limit = at(owner, "sandbox.docker").get(key);
            warn_if_set(&limit, "the sandbox is bubblewrap, with limits of its own");
        }
    }
    for owner in agents.values().chain([root]) {
        warn_if_set(&at(owner, "tools.exec.timeoutSeconds"), "each call sets its own time limit");
        let attachments = at(owner, "tools.sessions_spawn.attachments");
        warn_if_off(
            &attachments.get("enabled"),
            "a spawn can attach files; to stop it, deny the tool",
        );
        for key in ["maxFiles", "maxFileBytes", "maxTotalBytes"] {
            warn_if_set(&attachments.get(key), BUILT_IN_LIMITS);
        }
    }
    Ok(())
}

fn at<'a>(owner: &Entry<'a>, key: &str) -> Entry<'a> {
    key.split('.').fold(owner.clone(), |entry, name| entry.get(name))
}

pub(super) fn warn_if_set(entry: &Entry, instead: &str) {
    if entry.is_set() {
        entry.warn(format!("is not enforced; {instead}"));
    }
}

/// A value that cannot be read may mean "off" too. It is no error, since the key is not ours.
pub(super) fn warn_if_off(switch: &Entry, instead: &str) {
    if !matches!(switch.flag(), Ok(Some(true))) {
        warn_if_set(switch, instead);
    }
}
