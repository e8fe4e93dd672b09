//! Gathering what a child is told: its profile, skills and workspace files.

use std::path::Path;

use subagent_profile::{EPHEMERAL, MAX_BYTES, Profile, Skill};
use subagent_prompt::{ChildPrompt, IDENTITY_FILES, WORKSPACE_FILES};
use subagent_protocol::Include;
use subagent_schema::outline;
use subagent_workspace::{Guard, Problem};

use crate::planner::unblocked;
use crate::{Agent, Permissions, PlanError, Planner, Profiles, Spawn};

const DEFAULT_ROLE: &str = "You are a capable assistant who works alone on one task.";

#[derive(Default)]
pub(crate) struct Brief {
    pub(crate) profile: Option<Profile>,
    pub(crate) skills: Vec<Skill>,
    pub(crate) warnings: Vec<String>,
    includes: Vec<Include>,
    files: PromptFiles,
}

impl Brief {
    pub(crate) async fn gather(
        planner: &Planner,
        agent: &Agent,
        spawn: &Spawn,
    ) -> Result<Self, PlanError> {
        let (task, profiles) = (&spawn.task, Profiles::new(planner, agent));
        let mut brief = Self { includes: task.prompt_includes.clone(), ..Self::default() };
        let mut skill_names = Vec::new();
        if let Some(name) = &task.profile {
            let (profile, diagnostics) = profiles.find(name).await?;
            brief.warnings.extend(diagnostics.iter().map(ToString::to_string));
            if task.instructions.is_some() {
                brief.warnings.push(format!(
                    "`instructions` was ignored, since the profile {} has its own",
                    profile.slug
                ));
            }
            skill_names.clone_from(&profile.skills);
            brief.includes.extend(&profile.prompt_includes);
            brief.profile = Some(profile);
        }
        skill_names.extend(task.skills.iter().cloned());
        if !skill_names.is_empty() {
            let library = profiles.library().clone();
            let skills = unblocked(move || {
                skill_names.iter().map(|name| library.skill(name)).collect::<Vec<_>>()
            });
            for skill in skills.await {
                let skill = skill?;
                if !brief.skills.contains(&skill) {
                    brief.skills.push(skill);
                }
            }
        }
        if spawn.background || brief.includes.contains(&Include::Identity) {
            let names = if spawn.background { WORKSPACE_FILES } else { IDENTITY_FILES };
            brief.files = PromptFiles::read(&planner.guard, &agent.workspace, names).await;
            brief.warnings.append(&mut brief.files.warnings);
        }
        Ok(brief)
    }

    pub(crate) fn output_schema<'a>(&'a self, spawn: &'a Spawn) -> Option<&'a serde_json::Value> {
        spawn
            .task
            .output_schema
            .as_ref()
            .or(self.profile.as_ref().and_then(|profile| profile.output_schema.as_ref()))
    }

    pub(crate) fn slug(&self) -> &str {
        self.profile.as_ref().map_or(EPHEMERAL, |profile| &profile.slug)
    }

    /// The child's first user message.
    pub(crate) fn render(&self, agent: &Agent, spawn: &Spawn, frozen: &Permissions) -> String {
        let task = &spawn.task;
        let role =
            self.profile.as_ref().map(|profile| &profile.content).or(task.instructions.as_ref());
        let mut prompt =
            ChildPrompt::new(self.slug(), role.map_or(DEFAULT_ROLE, String::as_str), &task.goal);
        if let Some(context) = &task.context {
            prompt = prompt.context(context);
        }
        for skill in &self.skills {
            prompt = prompt.skill(&skill.name, &skill.body);
        }
        if self.includes.contains(&Include::Identity) {
            prompt = prompt.identity(self.files.iter());
        }
        let workspace = frozen.workspace.to_string_lossy();
        if self.includes.contains(&Include::World) {
            prompt = prompt.world(&agent.id, &workspace, std::env::consts::OS);
        }
        let time = self.includes.contains(&Include::Time).then(local_time);
        if let Some(time) = &time {
            prompt = prompt.time(time);
        }
        let schema = self.output_schema(spawn).map(|schema| match outline(schema) {
            Some(outline) => format!("{schema}\nSo your final answer looks like this: {outline}"),
            None => schema.to_string(),
        });
        if let Some(schema) = &schema {
            prompt = prompt.output_schema(schema);
        }
        if spawn.background {
            prompt = prompt
                .background(self.files.iter())
                .orchestrator(frozen.grant.tools(), agent.subagents.delegation_mode);
        }
        prompt.render()
    }
}

fn local_time() -> String {
    jiff::Zoned::now().strftime("%A %Y-%m-%d %H:%M %:z (%Q)").to_string()
}

/// The workspace's AGENTS.md and its kin.
#[derive(Default)]
pub(crate) struct PromptFiles {
    texts: Vec<(&'static str, String)>,
    pub(crate) warnings: Vec<String>,
}

impl PromptFiles {
    pub(crate) async fn read(
        guard: &Guard,
        workspace: &Path,
        names: &'static [&'static str],
    ) -> Self {
        let (guard, workspace) = (guard.clone(), workspace.to_owned());
        unblocked(move || {
            let mut files = Self::default();
            for name in names {
                match guard
                    .open(&workspace)
                    .and_then(|workspace| workspace.read_text(name, MAX_BYTES))
                {
                    Ok(text) => files.texts.push((name, text)),
                    Err(error) if matches!(error.problem, Problem::NotFound) => {}
                    Err(error) => files.warnings.push(format!("left out of the prompt: {error}")),
                }
            }
            files
        })
        .await
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.texts.iter().map(|(name, text)| (*name, text.as_str()))
    }
}
