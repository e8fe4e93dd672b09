//! Finding models, and choosing a session's.

use std::sync::Arc;

use subagent_profile::Profile;
use subagent_protocol::{Model, Task, excerpt};

use crate::{Agent, PlanError};

/// Makes models by name, for a host that has too many to add one by one.
pub trait ModelSource: Send + Sync {
    /// Returns the model `name` (`provider/id`, or an alias) with `agent`'s credentials, or says why it cannot be used.
    ///
    /// It is asked before each model call, so it should keep what it makes.
    fn model(&self, agent: &str, name: &str) -> Result<Arc<dyn Model>, String>;

    /// Returns the name to use when a profile or a model asks for `name`, or says why it may not have that model.
    ///
    /// Neither is the user, so a source can keep them to the providers that the user chose. `chosen` has the models
    /// that the agent and the requester run on, and the entries of [`Agent::allowed_models`]. By default every name
    /// is admitted as it is.
    fn admit(&self, _agent: &str, name: &str, _chosen: &[String]) -> Result<String, String> {
        Ok(name.to_owned())
    }

    /// Returns the bridge to a harness, if `name` is one. A task cannot choose a bridge as its model.
    fn bridge(&self, _name: &str) -> Option<Arc<dyn Model>> {
        None
    }
}

#[derive(Clone, Default)]
pub(crate) struct Models {
    pub(crate) fixed: Vec<Arc<dyn Model>>,
    pub(crate) source: Option<Arc<dyn ModelSource>>,
}

/// A model that was asked for in place of the configured one.
pub(crate) struct ModelOverride<'a> {
    pub(crate) name: &'a str,
    /// Whether to fail if it cannot be used. A person can mend a command; a model or an imported file gets a warning.
    pub(crate) required: bool,
    /// The models of the session that asks.
    pub(crate) in_use: &'a [String],
}

impl<'a> ModelOverride<'a> {
    /// A model that the user asked for.
    pub(crate) fn required(name: &'a str) -> Self {
        Self { name, required: true, in_use: &[] }
    }
}

/// The models that are asked for on a child's behalf: the task's, then the profile's.
pub(crate) fn model_overrides<'a>(
    task: &'a Task,
    profile: Option<&'a Profile>,
    from_outside_caller: bool,
    in_use: &'a [String],
) -> Vec<ModelOverride<'a>> {
    let mut overrides = Vec::new();
    if let Some(name) = &task.model {
        overrides.push(ModelOverride { name, required: from_outside_caller, in_use });
    }
    if let Some(name) = profile.and_then(|profile| profile.model.as_deref()) {
        overrides.push(ModelOverride { name, required: false, in_use });
    }
    overrides
}

impl Models {
    pub(crate) fn get(&self, agent: &str, name: &str) -> Result<Arc<dyn Model>, PlanError> {
        if let Some(model) = self.fixed.iter().find(|model| model.info().name == name) {
            return Ok(model.clone());
        }
        if let Some(source) = &self.source {
            return source.model(agent, name).map_err(PlanError::Model);
        }
        let known: Vec<_> = self.fixed.iter().map(|model| model.info().name.as_str()).collect();
        Err(PlanError::Model(format!(
            "unknown model {:?}; the models are: {}",
            excerpt(name, 80),
            known.join(", ")
        )))
    }

    /// Returns the full names of a session's model and its fallbacks, which are the rest of `configured`.
    pub(crate) fn choose(
        &self,
        agent: &Agent,
        overrides: &[ModelOverride<'_>],
        configured: &[String],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<String>, PlanError> {
        let mut names = vec![self.choose_first(agent, overrides, configured, warnings)?];
        for fallback in configured.iter().skip(1) {
            match self.full_name(&agent.id, fallback) {
                Ok(name) if names.contains(&name) => {}
                Ok(name) => names.push(name),
                Err(error) => {
                    warnings.push(format!("the fallback {fallback:?} is left out: {error}"));
                }
            }
        }
        Ok(names)
    }

    /// The first override that can be used, else the configured model, else the planner's default.
    fn choose_first(
        &self,
        agent: &Agent,
        overrides: &[ModelOverride<'_>],
        configured: &[String],
        warnings: &mut Vec<String>,
    ) -> Result<String, PlanError> {
        for asked in overrides {
            match self.allowed_name(agent, asked, configured) {
                Ok(name) => return Ok(name),
                Err(error) if asked.required => return Err(error),
                Err(error) => {
                    let name = excerpt(asked.name, 80);
                    warnings.push(format!("the model {name:?} was not used: {error}"));
                }
            }
        }
        if let Some(name) = configured.first() {
            return self.full_name(&agent.id, name);
        }
        match self.fixed.first() {
            Some(model) => Ok(model.info().name.clone()),
            None => {
                Err(PlanError::Model(format!("the agent {} has no model; give it one", agent.id)))
            }
        }
    }

    /// The full name of an override, if the agent allows it or it is the configured model anyway.
    fn allowed_name(
        &self,
        agent: &Agent,
        asked: &ModelOverride<'_>,
        configured: &[String],
    ) -> Result<String, PlanError> {
        let name = self.full_name(&agent.id, &self.admitted_name(agent, asked)?)?;
        let is_same = |usual: &String| self.full_name(&agent.id, usual).is_ok_and(|it| it == name);
        if agent.allows_model(&name) || configured.first().is_some_and(is_same) {
            return Ok(name);
        }
        Err(PlanError::Model(format!(
            "{} is not in modelPolicy.allow; the agent {} allows: {}",
            excerpt(&name, 80),
            agent.id,
            agent.allowed_models.join(", ")
        )))
    }

    /// The user may name any model. What a profile or a model may name is for the source to say.
    fn admitted_name(&self, agent: &Agent, asked: &ModelOverride<'_>) -> Result<String, PlanError> {
        let Some(source) = &self.source else { return Ok(asked.name.to_owned()) };
        if asked.required || self.fixed.iter().any(|model| model.info().name == asked.name) {
            return Ok(asked.name.to_owned());
        }
        let chosen =
            [asked.in_use, &agent.models, &agent.subagents.models, &agent.allowed_models].concat();
        source.admit(&agent.id, asked.name, &chosen).map_err(PlanError::Model)
    }

    fn full_name(&self, agent: &str, name: &str) -> Result<String, PlanError> {
        Ok(self.get(agent, name)?.info().name.clone())
    }
}
