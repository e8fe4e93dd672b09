//! A hosted model to suggest to someone who has a provider's key and has chosen no model.

use std::path::PathBuf;

use subagent_providers::{Preset, Provider};

use crate::document::file_error;
use crate::model_choice::replace_file;
use crate::{Config, ConfigError};

/// The file in the home folder that lists the providers whose offers were declined, one on each line.
const DECLINED: &str = "declined-providers";

/// Each provider's line of models for general work, in which `*` stands for a version.
const LINES: &[(&str, &str)] = &[
    ("anthropic", "sonnet"),
    ("openai", "gpt-*"),
    ("openrouter", "sonnet"),
    ("google", "gemini-*-flash"),
    ("deepseek", "deepseek-v*-flash"),
    ("xai", "grok-*"),
    ("groq", "openai/gpt-oss-120b"),
    ("mistral", "mistral-large-latest"),
    ("moonshot", "kimi-k*"),
    ("zai", "glm-*"),
    ("dashscope", "qwen-plus"),
];

/// A model that could replace the embedded one. Nothing uses it until it is [saved](Config::save_model).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelOffer {
    /// The provider for which there is a key.
    pub provider: String,
    /// The model, as `provider/id`.
    pub model: String,
    /// Whether the person has [declined](Config::decline_offer) this provider before.
    pub is_declined: bool,
}

impl Config {
    /// One model of each preset that has its key. The list is empty once a model has been chosen.
    pub fn model_offers(&self) -> Vec<ModelOffer> {
        let mut offers = Vec::new();
        if !self.uses_default_local_model() {
            return offers;
        }
        let agent = self.agents().first().map_or("", |agent| &agent.id);
        for Preset { name, .. } in Preset::ALL {
            if let Some(Ok(settings)) = self.models.providers.get(*name)
                && settings.preset.is_some()
                && matches!(self.credentials.key(agent, settings), Ok(Some(_)))
                && let Some(id) = suggested_id(&settings.provider)
            {
                offers.push(ModelOffer {
                    provider: (*name).into(),
                    model: format!("{name}/{id}"),
                    is_declined: self.declined().lines().any(|line| line == *name),
                });
            }
        }
        offers
    }

    /// Notes in the home folder that the person does not want this provider, so that they are not asked again.
    pub fn decline_offer(&self, offer: &ModelOffer) -> Result<(), ConfigError> {
        let Some(file) = self.declined_file() else { return Ok(()) };
        replace_file(&file, &format!("{}{}\n", self.declined(), offer.provider))
            .map_err(|error| file_error(&file, format!("cannot be written: {error}")))
    }

    fn declined_file(&self) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(DECLINED))
    }

    fn declined(&self) -> String {
        self.declined_file().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default()
    }
}

/// The newest catalogued model of the provider's line.
fn suggested_id(provider: &Provider) -> Option<String> {
    let (_, line) = LINES.iter().find(|(name, _)| *name == provider.name())?;
    let Some((start, end)) = line.split_once('*') else {
        return Some(provider.find_id(line).unwrap_or_else(|| (*line).into()));
    };
    let version = |id: &str| -> Option<Vec<u32>> {
        let version = id.strip_prefix(start)?.strip_suffix(end)?;
        version.split('.').map(|number| number.parse().ok()).collect()
    };
    let versioned = provider.known_ids().into_iter().filter_map(|id| Some((version(&id)?, id)));
    versioned.max().map(|(_, id)| id)
}
