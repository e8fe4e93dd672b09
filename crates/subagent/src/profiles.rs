//! Managing the default agent's profiles.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use subagent_core::Spawn;
use subagent_plan::Profiles;
use subagent_profile::{Imported, Profile};
use subagent_protocol::Task;

use crate::{Error, Result, Subagent};

/// What [`Subagent::import_profiles`] made of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImportedFile {
    /// The file.
    pub path: PathBuf,
    /// What became of it.
    pub outcome: ImportOutcome,
    /// What did not carry over.
    pub warnings: Vec<String>,
}

/// What became of an imported file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportOutcome {
    /// It is now the profile with this slug, which the agent did not have.
    NewProfile(String),
    /// It has taken the place of the profile with this slug.
    ReplacedProfile(String),
    /// It is installed in the home folder as the skill of this name.
    Skill(String),
    /// It holds nothing to import, for this reason.
    Skipped(String),
    /// It could not be read or installed, for this reason.
    Failed(String),
}

impl Subagent {
    /// The default agent's profiles, to list, create, change and delete.
    pub fn profiles(&self) -> Result<Profiles> {
        Ok(self.runtime().planner().profiles(None)?)
    }

    /// Fails if no run could start with the profile's tools and skills. Returns warnings, such as for unknown names.
    pub async fn check_profile(&self, profile: &Profile) -> Result<Vec<String>> {
        let mut task = Task::default().allow(&profile.allowed_tools).deny(&profile.denied_tools);
        task.skills.clone_from(&profile.skills);
        let explanation = self.runtime().planner().explain(&Spawn::blocking(task), 1).await?;
        Ok(explanation.warnings.iter().map(ToString::to_string).collect())
    }

    /// Stores the agents and skills in these files and folders: an export, or another product's, such as Claude Code's.
    ///
    /// A file that cannot be imported is reported, and does not stop the others.
    pub async fn import_profiles(&self, paths: &[PathBuf]) -> Result<Vec<ImportedFile>> {
        let profiles = self.profiles()?;
        let (existing, _) = profiles.list().await?;
        let existing: HashSet<_> = existing.into_iter().map(|profile| profile.slug).collect();
        let mut files = Vec::new();
        let mut found = Vec::new();
        for report in profiles.importer().import(paths) {
            let outcome = match report.outcome {
                Imported::Profile(profile) => {
                    let slug = profile.slug.clone();
                    found.push(*profile);
                    if existing.contains(&slug) {
                        ImportOutcome::ReplacedProfile(slug)
                    } else {
                        ImportOutcome::NewProfile(slug)
                    }
                }
                Imported::Skill(skill) => match profiles.library().install_skill(&skill) {
                    Ok(_) => ImportOutcome::Skill(skill.name),
                    Err(error) => ImportOutcome::Failed(error.to_string()),
                },
                Imported::Skipped(cause) => ImportOutcome::Skipped(cause),
                Imported::Failed(cause) => ImportOutcome::Failed(cause),
                _ => ImportOutcome::Skipped("is neither a profile nor a skill".to_owned()),
            };
            files.push(ImportedFile { path: report.path, outcome, warnings: report.warnings });
        }
        profiles.put(found).await?;
        Ok(files)
    }
}

/// Writes each profile to `SLUG.md` in `folder`, in a form that imports unchanged, and returns the files' paths.
pub fn export_profiles(profiles: &[Profile], folder: &Path) -> Result<Vec<PathBuf>> {
    let mut written = Vec::new();
    for profile in profiles {
        let path = folder.join(format!("{}.md", profile.slug));
        match std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, profile.export()))
        {
            Ok(()) => written.push(path),
            Err(source) => return Err(Error::File { path, source }),
        }
    }
    Ok(written)
}
