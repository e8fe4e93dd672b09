//! Choosing the model without writing the config by hand: for one process, or for good.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use subagent_plan::{Agent, ModelSource};
use subagent_protocol::excerpt;
use tempfile::NamedTempFile;

use crate::document::{Value, file_error, folder_of, read_text};
use crate::edit::{self, Step};
use crate::error::Result;
use crate::reader::Entry;
use crate::{Config, ConfigError};

pub(crate) const VARIABLE: &str = "SUBAGENT_MODEL";

/// What [`Config::save_model`] wrote.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct SavedModel {
    /// The model, as `provider/id`.
    pub model: String,
    /// The config file.
    pub file: PathBuf,
    /// The key that has the model now, such as `agents.defaults.model`.
    pub key: String,
    /// Reasons why a run may still not use the model.
    pub warnings: Vec<String>,
}

/// The key that decides the chosen agent's model.
pub(crate) struct ModelKey {
    path: Vec<Step>,
    name: String,
}

impl ModelKey {
    /// It is the agent's own if that is set or the agent was `named`, and otherwise that of the defaults.
    pub(crate) fn find(
        root: &Entry,
        sections: &IndexMap<String, Entry>,
        agents: &[Agent],
        named: bool,
    ) -> Result<Self> {
        let key = |name: &str| Step::Key(name.into());
        let mut path = vec![key("agents"), key("defaults")];
        let mut model = root.get("agents").get("defaults").get("model");
        if let Some(Agent { id, .. }) = agents.first()
            && let Some(section) = sections.get(id)
            && (section.get("model").is_set() || (named && section.is_set()))
        {
            let entries = root.get("agents").get("entries").members()?;
            path = match entries.iter().find(|(name, _)| name.to_lowercase() == *id) {
                Some((name, _)) => vec![key("agents"), key("entries"), key(name)],
                None => vec![key("agents"), key("list"), Step::Item(id.clone())],
            };
            model = section.get("model");
        }
        path.push(key("model"));
        if matches!(model.value, Value::Map(_)) {
            path.push(key("primary"));
            model = model.get("primary");
        }
        Ok(Self { path, name: model.key })
    }
}

impl Config {
    /// Makes `name` the chosen agent's model in the config file, which is created if there is none.
    ///
    /// Only that key changes, so comments, layout and fallbacks stay. Included files are not written, since a key
    /// beside an `$include` wins over them. A model that is unknown or lacks its key is refused. This `Config` does
    /// not change; load the file again.
    pub fn save_model(&self, name: &str) -> Result<SavedModel, ConfigError> {
        let agent = self.agents().first().map_or("", |agent| &agent.id);
        let model = self.model_source(None).model(agent, name).map_err(ConfigError::Choice)?;
        let model = model.info().name.clone();
        let Some(file) = self.file_to_write.clone() else {
            return Err(ConfigError::Choice("there is no config file to save a model in".into()));
        };
        let text = if file.exists() { read_text(&file)? } else { String::new() };
        let key = self.model_key.name.clone();
        let edited = edit::set(&text, &self.model_key.path, &model);
        let Some(edited) = edited.filter(|text| is_json5(text)) else {
            let problem =
                format!("does not hold that agent itself; set {key} to {model:?} by hand");
            return Err(file_error(&file, problem));
        };
        replace_file(&file, &edited)
            .map_err(|error| file_error(&file, format!("cannot be written: {error}")))?;
        Ok(SavedModel { warnings: self.doubts_about(&model), model, file, key })
    }

    fn doubts_about(&self, model: &str) -> Vec<String> {
        let mut doubts = Vec::new();
        let of_children = self.agents().first().and_then(|agent| agent.subagents.models.first());
        if let Some(name) = &self.model_variable {
            doubts.push(format!("{VARIABLE} is {name:?}, and wins over the config; unset it"));
        } else if let Some(name) = of_children {
            doubts.push(format!("children, as of `run`, still use {name:?} from subagents.model"));
        }
        let is_listed = self.usable_models().iter().any(|listed| listed.name == model);
        if !is_listed && model != crate::model_names::LOCAL_NAME {
            doubts.push(format!("{model} is not a known model; try it with `models test`"));
        }
        doubts
    }

    /// Fails if the chosen agent's `modelPolicy.allow` does not let `name` replace its model.
    pub fn check_model_policy(&self, name: &str) -> Result<(), ConfigError> {
        let Some(agent) = self.agents().first() else { return Ok(()) };
        if agent.allowed_models.is_empty() {
            return Ok(());
        }
        let name =
            self.resolve_model(name).map_err(|error| ConfigError::Choice(error.to_string()))?;
        if agent.allows_model(&name) {
            return Ok(());
        }
        Err(ConfigError::Choice(format!(
            "{} is not in modelPolicy.allow, which has: {}",
            excerpt(&name, 80),
            agent.allowed_models.join(", ")
        )))
    }

    /// Puts the variable's model first for the chosen agent and its children. Their fallbacks stay.
    pub(crate) fn apply_model_variable(&mut self) -> Result<()> {
        let Some(name) = self.model_variable.clone() else { return Ok(()) };
        self.check_model_policy(&name)
            .map_err(|error| ConfigError::Choice(format!("{VARIABLE}: {error}")))?;
        let Some(agent) = self.agents_mut().first_mut() else { return Ok(()) };
        for models in [&mut agent.models, &mut agent.subagents.models] {
            if let Some(first) = models.first_mut() {
                first.clone_from(&name);
            }
        }
        Ok(())
    }
}

fn is_json5(text: &str) -> bool {
    json5::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Writes a file in one step. A link to it stays a link, and it keeps its permissions. A new one is private.
pub(crate) fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder_of(&path))?;
    let mut new = NamedTempFile::new_in(folder_of(&path))?;
    if let Ok(old) = fs::metadata(&path) {
        if !old.is_file() || old.permissions().readonly() {
            return Err(io::Error::other("it is read-only, or not a regular file"));
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}
