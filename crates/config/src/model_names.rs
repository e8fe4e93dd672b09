//! Which models there are, and which of them a short name stands for.

use std::collections::BTreeSet;

use subagent_protocol::{Model, ModelInfo, excerpt};

use crate::credentials::Credentials;
use crate::sections::models::{ModelSettings, ProviderSettings};
use crate::wiring::models_of;
use crate::{Config, local};

/// A name that does not stand for exactly one model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown model {:?}; write provider/id, or one of: {}", excerpt(name, 80), listed(choices.iter()))]
#[non_exhaustive]
pub struct ModelNameError {
    /// The name as it was given.
    pub name: String,
    /// The models that it could stand for or, if there is none, the aliases.
    pub choices: Vec<String>,
}

impl Config {
    /// The models of each provider that the first agent can use, because it has the key or needs none.
    ///
    /// They are those that the config names and those in the catalogue, sorted by name. No server is asked, and the
    /// embedded model is not among them.
    pub fn usable_models(&self) -> Vec<ModelInfo> {
        let configured = self.configured_models();
        self.names(&configured).usable()
    }

    /// The embedded model, if this build has it. Nothing is downloaded.
    pub fn embedded_model(&self) -> Option<ModelInfo> {
        local::Local::new(None).model().ok().map(|model| model.info().clone())
    }

    /// The `provider/id` that `name` stands for with the first agent.
    ///
    /// It may be an alias, a bare id, or `sonnet`, `opus` or `haiku`. A name with a slash stands for itself.
    pub fn resolve_model(&self, name: &str) -> Result<String, ModelNameError> {
        let configured = self.configured_models();
        self.names(&configured).resolve(name)
    }

    fn configured_models(&self) -> Vec<String> {
        self.agents().iter().flat_map(models_of).cloned().collect()
    }

    fn names<'a>(&'a self, configured: &'a [String]) -> Names<'a> {
        let agent = self.agents().first().map_or("", |agent| &agent.id);
        Names { settings: &self.models, credentials: &self.credentials, configured, agent }
    }
}

/// The models as one agent sees them.
pub(crate) struct Names<'a> {
    pub(crate) settings: &'a ModelSettings,
    pub(crate) credentials: &'a Credentials,
    /// The names in the agents' `model` keys.
    pub(crate) configured: &'a [String],
    pub(crate) agent: &'a str,
}

impl Names<'_> {
    pub(crate) fn resolve(&self, name: &str) -> Result<String, ModelNameError> {
        let name = self.settings.unaliased(name);
        if name.split_once('/').is_some_and(|(_, id)| !id.is_empty()) {
            return Ok(name.into());
        }
        let mut choices = self.configured_matches(name);
        if choices.is_empty() {
            choices = self.catalogued_matches(name);
        }
        if let [only] = choices.as_slice() {
            return Ok(only.clone());
        }
        if choices.is_empty() {
            choices.extend(self.settings.aliases.keys().cloned());
            choices.push(local::ALIAS.into());
        }
        Err(ModelNameError { name: name.into(), choices })
    }

    fn usable(&self) -> Vec<ModelInfo> {
        let mut models = Vec::new();
        for settings in self.providers().filter(|settings| self.has_key(settings)) {
            let mut ids = self.configured_ids(settings);
            if settings.preset.is_some() {
                ids.extend(settings.provider.known_ids());
            }
            let usable = ids.iter().filter_map(|id| settings.model(id, "").ok());
            models.extend(usable.map(|model| model.info().clone()));
        }
        models
    }

    /// The models in the config that have this id, or are of this line of Claude.
    fn configured_matches(&self, name: &str) -> Vec<String> {
        let line = format!("claude-{}-", name.to_lowercase());
        let mut matches = Vec::new();
        for settings in self.providers() {
            for id in self.configured_ids(settings) {
                if id.eq_ignore_ascii_case(name) || id.to_lowercase().contains(&line) {
                    matches.push(format!("{}/{id}", settings.provider.name()));
                }
            }
        }
        matches
    }

    /// The presets' models of this name. A provider with a key comes first, and then a maker before OpenRouter.
    fn catalogued_matches(&self, name: &str) -> Vec<String> {
        let mut ranked = Vec::new();
        for settings in self.providers().filter(|settings| settings.preset.is_some()) {
            let provider = &settings.provider;
            if let Some(id) = provider.find_id(name) {
                let rank = (self.has_key(settings), provider.name() != "openrouter");
                ranked.push((rank, format!("{}/{id}", provider.name())));
            }
        }
        let best = ranked.iter().map(|(rank, _)| *rank).max();
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, name)| name).collect()
    }

    fn configured_ids(&self, settings: &ProviderSettings) -> BTreeSet<String> {
        let mut ids = BTreeSet::from_iter(settings.models.keys().cloned());
        for name in self.configured.iter().chain(&self.settings.catalogue) {
            if let Some((provider, id)) = name.split_once('/')
                && provider.eq_ignore_ascii_case(settings.provider.name())
            {
                ids.insert(id.into());
            }
        }
        ids
    }

    fn providers(&self) -> impl Iterator<Item = &ProviderSettings> {
        self.settings.providers.values().flatten()
    }

    fn has_key(&self, settings: &ProviderSettings) -> bool {
        self.credentials.key(self.agent, settings).is_ok()
    }
}

pub(crate) fn listed(names: impl Iterator<Item: AsRef<str>>) -> String {
    names.take(40).map(|name| excerpt(name.as_ref(), 80)).collect::<Vec<_>>().join(", ")
}
