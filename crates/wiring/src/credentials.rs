//! Which key an agent shows to a provider.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::error::{Deferred, Result};
use crate::reader::{Entry, Reader};
use crate::sections::models::ProviderSettings;

const FILE: &str = "auth-profiles.json";

pub(crate) struct Credentials {
    agents: HashMap<String, AgentKeys>,
    places: Vec<PathBuf>,
    /// The agent whose profiles the others inherit.
    main: String,
}

struct AgentKeys {
    /// `None` if there is no folder to keep it in.
    file: Option<PathBuf>,
    inherit: bool,
    profiles: Deferred<IndexMap<String, Profile>>,
}

struct Profile {
    provider: String,
    /// `None` for a kind that we cannot use, such as OAuth.
    key: Deferred<Option<String>>,
}

impl Credentials {
    /// `sections` has the default agent first.
    pub(crate) fn read(sections: &IndexMap<String, Entry>, home: Option<&Path>) -> Result<Self> {
        let mut agents = HashMap::new();
        let mut places = Vec::new();
        for (id, section) in sections {
            let below = |folder: &Path| folder.join("agents").join(id).join("agent").join(FILE);
            // OpenClaw keeps them beside its config.
            let beside_config = Some(section.folder()).filter(|folder| folder.is_absolute());
            let usual: Vec<_> = home.into_iter().chain(beside_config).map(below).collect();
            let named =
                section.get("agentDir").optional(Entry::path)?.map(|folder| folder.join(FILE));
            let candidates = named.clone().map_or(usual, |file| vec![file]);
            let found = candidates.iter().find(|file| file.is_file()).cloned();
            let file = named.or(found).or_else(|| home.map(below));
            places.extend(candidates);
            let inherit = section.get("auth").section("inherit", "")?.get("inherit").flag()?;
            let profiles = match &file {
                Some(file) => profiles(file, section.reader),
                None => Ok(IndexMap::new()),
            };
            agents
                .insert(id.clone(), AgentKeys { file, inherit: inherit.unwrap_or(true), profiles });
        }
        let default = sections.keys().next().filter(|_| !sections.contains_key("main"));
        Ok(Self { agents, places, main: default.map_or("main", String::as_str).into() })
    }

    /// The files that credentials would be read from, whether or not they exist.
    pub(crate) fn places(&self) -> Vec<PathBuf> {
        self.places.clone()
    }

    /// The key, `None` if the provider takes none, or what to do to get one.
    pub(crate) fn key<'a>(
        &'a self,
        agent: &str,
        settings: &'a ProviderSettings,
    ) -> Result<Option<&'a str>, String> {
        let name = settings.provider.name();
        let own = self
            .agents
            .get(agent)
            .ok_or_else(|| format!("the agent {agent} is not in the config"))?;
        if !own.inherit && settings.key_in_headers {
            return Err(format!(
                "the agent {agent} inherits no credentials, and the headers of {name} hold one; move it to apiKey"
            ));
        }
        let mine = own.profiles.as_ref().map_err(ToString::to_string)?;
        let mut merged: Vec<_> = mine.values().collect();
        if let Some(main) = self.agents.get(&self.main).filter(|_| own.inherit) {
            let theirs = main.profiles.as_ref().map_err(ToString::to_string)?.iter();
            merged.extend(
                theirs.filter(|(id, _)| !mine.contains_key(*id)).map(|(_, profile)| profile),
            );
        }
        let matching =
            merged.into_iter().filter(|profile| profile.provider.eq_ignore_ascii_case(name));
        for key in matching.map(|profile| &profile.key).chain(own.inherit.then_some(&settings.key))
        {
            if let Some(key) = key.as_ref().map_err(ToString::to_string)? {
                return Ok(Some(key));
            }
        }
        let needing = settings.preset.filter(|preset| preset.needs_key && !settings.key_in_headers);
        match (own.inherit, needing) {
            (true, Some(preset)) => Err(format!(
                "the provider {name} has no key; set {}, or models.providers.{name}.apiKey",
                preset.key_variables.join(" or ")
            )),
            (false, _) if needing.is_some() || settings.key != Ok(None) => Err(format!(
                "the agent {agent} inherits no credentials, and has no key for {name}; add one to {}",
                own.file.as_ref().map_or_else(
                    || format!("{FILE} in its agentDir"),
                    |file| file.display().to_string()
                )
            )),
            _ => Ok(None),
        }
    }
}

fn profiles(file: &Path, reader: &Reader) -> Result<IndexMap<String, Profile>> {
    // While a sandboxed command runs, an empty folder keeps it from creating the file.
    let is_placeholder = file.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if is_placeholder || matches!(file.try_exists(), Ok(false)) {
        reader.notes.borrow_mut().files.insert(file.into());
        return Ok(IndexMap::new());
    }
    let node = reader.load(file)?;
    let root = reader.root(&node);
    root.get("version").integer::<u32>(1..=1)?;
    let profile = |(id, entry): (&str, Entry)| {
        let key = match entry.get("type").name()?.as_str() {
            "api_key" => entry.get("key").or(entry.get("keyRef")).secret(),
            "token" => entry.get("token").or(entry.get("tokenRef")).secret(),
            _ => {
                ["access", "refresh"].iter().for_each(|name| drop(entry.get(name).secret()));
                Ok(None)
            }
        };
        Ok((id.to_owned(), Profile { provider: entry.get("provider").name()?, key }))
    };
    root.get("profiles").members()?.into_iter().map(profile).collect()
}
