//! Which models there are, and which of them a short name stands for.

use std::collections::BTreeSet;

use subagent_protocol::{Model, ModelInfo, excerpt};

use crate::Config;
use crate::credentials::Credentials;
use crate::optional::local::Local;
use crate::sections::models::{FIRST_PRESETS, ModelSettings, ProviderSettings};
use crate::wiring::models_of;

pub(crate) const LOCAL_ALIAS: &str = "local";
pub(crate) const LOCAL_NAME: &str = "local/granite-4.0-350m";
/// The short names that stand for a line of Claude.
const LINES: [&str; 3] = ["sonnet", "opus", "haiku"];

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

/// Why a profile or a model may not have the model that it names.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(transparent)]
    Unknown(#[from] ModelNameError),
    #[error(
        "you have not chosen its provider; to allow it, add `{provider}: {{}}` to models.providers in the config"
    )]
    NotChosen { provider: String },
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
        Local::new(None).model().ok().map(|model| model.info().clone())
    }

    /// The `provider/id` that `name` stands for with the first agent.
    ///
    /// It may be an alias, a bare id, or `sonnet`, `opus` or `haiku`. A name with a slash stands for itself.
    pub fn resolve_model(&self, name: &str) -> Result<String, ModelNameError> {
        let configured = self.configured_models();
        self.names(&configured).resolve(name)
    }

    /// Puts the model that a short name stands for in its place in each agent's `modelPolicy.allow`.
    ///
    /// A bare id stays, since it allows that id at every provider.
    pub(crate) fn resolve_allowed_models(&mut self) {
        let configured = self.configured_models();
        let settings = self.models.clone();
        let credentials = self.credentials.clone();
        for agent in self.agents_mut() {
            let names = Names {
                settings: &settings,
                credentials: &credentials,
                configured: &configured,
                agent: &agent.id,
            };
            for name in &mut agent.allowed_models {
                if LINES.contains(&name.to_lowercase().as_str())
                    && let Ok(full_name) = names.resolve(name)
                {
                    *name = full_name;
                }
            }
        }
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
        self.resolve_among(name, |_| true)
    }

    /// Resolves a name from a profile or a model, which must not spend a key that is merely in the environment.
    ///
    /// `chosen` has the models that the user chose apart from those in the config.
    pub(crate) fn admit(&self, name: &str, chosen: &[String]) -> Result<String, Refusal> {
        let is_chosen = |provider: &str| self.is_chosen(provider, chosen);
        let Ok(full_name) = self.resolve_among(name, is_chosen) else {
            return Err(Refusal::NotChosen { provider: provider_of(&self.resolve(name)?) });
        };
        let provider = provider_of(&full_name);
        let is_later_preset = self.settings.providers.contains_key(&provider)
            && !FIRST_PRESETS.contains(&provider.as_str());
        if is_later_preset && !is_chosen(&provider) {
            return Err(Refusal::NotChosen { provider });
        }
        Ok(full_name)
    }

    /// Whether the config has an entry for `provider`, or the user named one of its models.
    fn is_chosen(&self, provider: &str, chosen: &[String]) -> bool {
        if self.settings.named_providers.contains(provider) {
            return true;
        }
        let mut names = chosen.iter().chain(self.configured).chain(&self.settings.catalogue);
        names.any(|name| self.resolve(name).is_ok_and(|name| provider_of(&name) == provider))
    }

    /// Searches the catalogues only of the providers that `is_open` accepts.
    fn resolve_among(
        &self,
        name: &str,
        is_open: impl Fn(&str) -> bool,
    ) -> Result<String, ModelNameError> {
        let name = self.settings.unaliased(name);
        if name.split_once('/').is_some_and(|(_, id)| !id.is_empty()) {
            return Ok(name.into());
        }
        let mut choices = self.configured_matches(name);
        if choices.is_empty() {
            choices = self.catalogued_matches(name, &is_open);
        }
        if let [only] = choices.as_slice() {
            return Ok(only.clone());
        }
        if choices.is_empty() {
            choices.extend(self.settings.aliases.keys().cloned());
            choices.push(LOCAL_ALIAS.into());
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
    fn catalogued_matches(&self, name: &str, is_open: &dyn Fn(&str) -> bool) -> Vec<String> {
        let mut ranked = Vec::new();
        for settings in self.providers().filter(|settings| settings.preset.is_some()) {
            let provider = &settings.provider;
            if let Some(id) = provider.find_id(name)
                && is_open(provider.name())
            {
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

fn provider_of(full_name: &str) -> String {
    full_name.split('/').next().unwrap_or_default().to_lowercase()
}

pub(crate) fn listed(names: impl Iterator<Item: AsRef<str>>) -> String {
    names.take(40).map(|name| excerpt(name.as_ref(), 80)).collect::<Vec<_>>().join(", ")
}
