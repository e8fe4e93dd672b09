//! `cron`.

use subagent_address_guard::AddressGuard;
use subagent_schedule::{Settings, Webhooks};

use crate::document::Value;
use crate::error::{Deferred, Result, defer};
use crate::reader::Entry;
use crate::{Config, ConfigError};

/// The switches of `webhookSsrfPolicy`, and the networks that each admits.
const NETWORK_SWITCHES: [(&str, &str); 4] = [
    ("dangerouslyAllowPrivateNetwork", "0.0.0.0/0 ::/0"),
    ("allowPrivateNetwork", "0.0.0.0/0 ::/0"),
    ("allowRfc2544BenchmarkRange", "198.18.0.0/15"),
    ("allowIpv6UniqueLocalRange", "fc00::/7"),
];

pub(crate) struct Cron {
    /// Without the webhooks.
    settings: Settings,
    webhooks: Deferred<Option<Webhooks>>,
}

impl Config {
    /// The settings of schedules. They have no webhooks if those have a [problem](Self::webhook_problem).
    pub fn cron(&self) -> Settings {
        let mut settings = self.cron.settings.clone();
        settings.webhooks = self.cron.webhooks.clone().unwrap_or_default();
        settings
    }

    /// Why the configured webhooks cannot be sent, such as a variable that is not set.
    pub fn webhook_problem(&self) -> Option<&ConfigError> {
        self.cron.webhooks.as_ref().err()
    }
}

/// `addresses` are the rules of `web_fetch`, which hold for a model's webhook too.
pub(crate) fn read(root: &Entry, addresses: &AddressGuard) -> Result<Cron> {
    let ours = "enabled skipMissedJobs maxModelJobs webhookSecret webhookToken webhookSsrfPolicy";
    let skipped =
        "triggers sessionRetention failureAlert store maxConcurrentRuns webhook runLog retry";
    let section = root.get("cron").section(ours, skipped)?;
    let mut settings = Settings::default();
    settings.enabled = section.get("enabled").flag()?.unwrap_or(settings.enabled);
    settings.skip_missed_jobs = section.get("skipMissedJobs").flag()?.unwrap_or_default();
    let limit = section.get("maxModelJobs").integer(0..=1000)?;
    settings.max_model_jobs = limit.unwrap_or(settings.max_model_jobs);
    Ok(Cron { settings, webhooks: defer(webhooks(&section, addresses))? })
}

/// The rules for every webhook, if any are written. They then admit only the private addresses that they name.
fn policy(entry: Entry) -> Result<Option<AddressGuard>> {
    if !entry.is_set() {
        return Ok(None);
    }
    let ours = "allowedHostnames blockedHostnames hostnameAllowlist dangerouslyAllowPrivateNetwork \
                allowPrivateNetwork allowRfc2544BenchmarkRange allowIpv6UniqueLocalRange";
    let section = entry.section(ours, "")?;
    let [allowed, blocked, only] =
        ["allowedHostnames", "blockedHostnames", "hostnameAllowlist"].map(|key| section.get(key));
    let mut admitted = allowed.names()?.unwrap_or_default();
    for (switch, networks) in NETWORK_SWITCHES {
        if section.get(switch).flag()? == Some(true) {
            admitted.extend(networks.split(' ').map(str::to_owned));
        }
    }
    let mut guard = AddressGuard::default()
        .allow_hosts(admitted)
        .map_err(|error| allowed.error(error))?
        .block_hosts(blocked.names()?.unwrap_or_default())
        .map_err(|error| blocked.error(error))?;
    if let Some(hosts) = only.names()? {
        guard = guard.only_hosts(hosts).map_err(|error| only.error(error))?;
    }
    Ok(Some(guard))
}

fn webhooks(section: &Entry, addresses: &AddressGuard) -> Result<Option<Webhooks>> {
    let policy = policy(section.get("webhookSsrfPolicy"))?;
    let token_entry = section.get("webhookToken");
    let token = token_entry.secret()?;
    let entry = section.get("webhookSecret");
    let entries =
        if matches!(entry.value, Value::List(_)) { entry.items()? } else { vec![entry.clone()] };
    let mut secrets = Vec::new();
    for entry in entries {
        secrets.extend(entry.secret()?);
    }
    if secrets.is_empty() {
        return Ok(None);
    }
    let mut webhooks =
        Webhooks::new(secrets).map_err(|error| entry.error(error))?.guard(addresses.clone());
    if let Some(policy) = policy {
        webhooks = webhooks.policy(policy);
    }
    match token {
        Some(token) => webhooks.token(&token).map(Some).map_err(|error| token_entry.error(error)),
        None => Ok(Some(webhooks)),
    }
}
