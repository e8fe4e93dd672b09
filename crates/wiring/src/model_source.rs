//! Models by name, made when they are first chosen.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use subagent_plan::ModelSource;
use subagent_protocol::{Model, excerpt};

use crate::credentials::Credentials;
use crate::model_names::{LOCAL_NAME, Names, listed};
use crate::optional::acp::Harnesses;
use crate::optional::local::Local;
use crate::sections::models::ModelSettings;

type ByName = HashMap<String, Arc<dyn Model>>;

pub(crate) struct Models {
    pub(crate) settings: Arc<ModelSettings>,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) local: Local,
    pub(crate) harnesses: Harnesses,
    /// The names in the agents' `model` keys, which a provider need not list.
    pub(crate) configured: Vec<String>,
    pub(crate) by_agent: RwLock<HashMap<String, ByName>>,
}

impl Models {
    pub(crate) fn is_local(&self, name: &str) -> bool {
        self.settings.unaliased(name).eq_ignore_ascii_case(LOCAL_NAME)
    }

    fn names<'a>(&'a self, agent: &'a str) -> Names<'a> {
        Names {
            settings: &self.settings,
            credentials: &self.credentials,
            configured: &self.configured,
            agent,
        }
    }

    fn make(&self, agent: &str, name: &str) -> Result<Arc<dyn Model>, String> {
        if self.is_local(name) {
            return self.local.model();
        }
        let name = &self.names(agent).resolve(name).map_err(|error| error.to_string())?;
        let unknown = |advice: String| format!("unknown model {:?}; {advice}", excerpt(name, 80));
        let (provider, id) = name.split_once('/').unwrap_or((name, ""));
        let providers = &self.settings.providers;
        let settings = providers.get(&provider.to_lowercase()).ok_or_else(|| {
            unknown(format!(
                "add its provider to models.providers, or use one of: {}",
                listed(providers.keys())
            ))
        })?;
        let settings = settings.as_ref().map_err(ToString::to_string)?;
        let mut named = self.configured.iter().chain(&self.settings.catalogue);
        let has_closed_list = settings.preset.is_none() && !settings.models.is_empty();
        if has_closed_list
            && !settings.models.contains_key(id)
            && !named.any(|known| known.eq_ignore_ascii_case(name))
        {
            let ids = listed(settings.models.keys());
            return Err(unknown(format!("models.providers.{provider}.models has: {ids}")));
        }
        let key = self.credentials.key(agent, settings)?.unwrap_or_default();
        Ok(Arc::new(settings.model(id, key).map_err(|error| error.to_string())?))
    }
}

impl ModelSource for Models {
    fn model(&self, agent: &str, name: &str) -> Result<Arc<dyn Model>, String> {
        if let Some(model) = self.by_agent.read().get(agent).and_then(|models| models.get(name)) {
            return Ok(model.clone());
        }
        let model = self.make(agent, name)?;
        let mut by_agent = self.by_agent.write();
        Ok(by_agent.entry(agent.into()).or_default().entry(name.into()).or_insert(model).clone())
    }

    fn admit(&self, agent: &str, name: &str, chosen: &[String]) -> Result<String, String> {
        self.names(agent).admit(name, chosen).map_err(|error| error.to_string())
    }

    fn bridge(&self, name: &str) -> Option<Arc<dyn Model>> {
        self.harnesses.bridge(name)
    }
}
