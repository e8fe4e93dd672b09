//! From a spawn to a session that is ready to store.

use subagent_profile::{EPHEMERAL, Profile};
use subagent_prompt::CHILD_SYSTEM;
use subagent_protocol::{Reason, Status, excerpt, milliseconds};
use subagent_session::{Entry, Role, Setup, Source};
use subagent_store::NewSession;
use subagent_tool_policy::preset::Child;

use crate::models::model_overrides;
use crate::prompt_inputs::PromptInputs;
use crate::records::{new_session, requirements_hash, run_header, run_record, session_record};
use crate::rules::{check_schema, forbidden};
use crate::{Agent, PlanError, Planner, Requester, Spawn, Subagents};

/// The rounds of a blocking child that has no profile, and so was made up for a small job.
const EPHEMERAL_ROUNDS: u32 = 20;
const ROUNDS: u32 = 200;

impl Planner {
    /// Plans a child of `requester`, or of an outside caller if there is none. Nothing is stored or started.
    pub async fn child(
        &self,
        spawn: &Spawn,
        requester: Option<Requester<'_>>,
    ) -> Result<NewSession, PlanError> {
        self.for_spawn(spawn, requester)?.plan_child(spawn, requester).await
    }

    async fn plan_child(
        &self,
        spawn: &Spawn,
        requester: Option<Requester<'_>>,
    ) -> Result<NewSession, PlanError> {
        spawn.validate()?;
        if self.is_for_harness(spawn) {
            if spawn.ceiling.is_some() {
                return forbidden("a harness cannot be held to rights from an earlier time");
            }
            return self.harness_child(spawn, requester).await;
        }
        let task = &spawn.task;
        let (asking, agent) = self.resolve_agents(spawn, requester)?;
        let agent = &*self.placed(spawn, agent, requester).await?;
        self.check_placement(spawn, agent, requester).await?;
        let mut session = session_record(spawn, agent, requester);
        let orchestrator = spawn.background
            && spawn.program.is_none()
            && session.depth < asking.subagents.max_spawn_depth;

        // Only a child of the requester's own agent takes over its models, thinking level and folder.
        let own_agent = asking.id == agent.id;
        let inherits_from = if own_agent { requester } else { None };
        let inherited_setup = inherits_from.map(|requester| requester.session.setup());

        let mut warnings = Vec::new();
        let mut inputs = PromptInputs::gather(self, agent, spawn, &mut warnings).await?;
        let profile = inputs.profile.as_ref();

        let mut setup = child_setup(agent, spawn, profile, inherited_setup, orchestrator);
        let inherited_models = inherited_setup.map_or(&agent.models, |setup| &setup.models);
        let overrides = model_overrides(task, profile, requester.is_none(), inherited_models);
        let configured = agent.child_models(inherited_models);
        setup.models = self.models.choose(agent, &overrides, configured, &mut warnings)?;

        let agents_own_grant;
        let ceiling = match requester {
            Some(requester) => &requester.frozen.grant,
            None => {
                agents_own_grant = self.agent_grant(agent, &setup.models, None)?.into_grant();
                &agents_own_grant
            }
        };
        let child = Child::of(ceiling).own_agent(own_agent).orchestrator(orchestrator);
        let resolution = self.child_grant(agent, &setup.models, child, spawn, &inputs)?;
        warnings.extend(resolution.warnings().iter().map(ToString::to_string));
        warnings.extend(self.lost_tools(task, profile, &resolution));
        let mut grant = resolution.into_grant();
        if let Some(earlier) = &spawn.ceiling {
            grant = grant.narrowed_by(&earlier.grant);
        }
        let guard = self.guard_under(&grant, &agent.workspace);
        inputs.read_files(&guard, agent, spawn, &mut warnings).await;
        let profile = inputs.profile.as_ref();
        let attached =
            self.read_attachments(&task.attachments, agent, &setup.models, requester).await?;

        // The requester's folder may not be the one that this process has for the agent.
        let workspace = match inherits_from {
            Some(requester) => requester.frozen.workspace.clone(),
            None => agent.workspace.as_path().into(),
        };
        let cwd = self.working_folder(spawn, &workspace, inherits_from).await?;
        let mut permissions = self.child_permissions(spawn, agent, requester, grant, workspace);
        if let Some(ceiling) = &spawn.ceiling {
            // No worker would ever take a run that is bound by a rule that has since been changed.
            let mut ceiling = (**ceiling).clone();
            warnings.extend(self.renew_requirements(&mut ceiling)?);
            permissions = permissions.narrowed_by(&ceiling);
            permissions.takes_questions &= ceiling.takes_questions;
        }
        permissions.cwd = cwd;
        permissions.require(self.requirements_of(agent, Some(inputs.slug())));
        permissions.output_schema = inputs.output_schema(task).cloned();
        check_schema(permissions.output_schema.as_ref())?;
        permissions.check = self.child_check(task, profile, &permissions)?;
        permissions.profile = profile.map(serde_json::value::to_raw_value).transpose()?;
        if task.worktree || profile.is_some_and(|profile| profile.isolation.is_some()) {
            warnings.extend(self.move_into_worktree(&mut permissions, &session.id, spawn).await?);
        }
        permissions.readable_folders = inputs.skill_folders_outside(&permissions.workspace).await;
        session.needs = requirements_hash(&[
            &agent.id,
            &permissions.workspace.to_string_lossy(),
            &permissions.grant.tools().join(","),
            &setup.models.join(","),
            &permissions.requires_sandbox.to_string(),
        ]);
        permissions.add_requirements_to(&mut session.needs);

        inputs.read_project(self, agent, spawn, &permissions, &setup.models, &mut warnings).await;
        let profile = inputs.profile.as_ref();
        let prompt = inputs.render(agent, &attached.added_to(spawn), &permissions);
        let transcript = match requester {
            Some(requester) if spawn.fork => requester.fork(&mut warnings),
            _ => None,
        };

        let title = task.title.as_deref().or(profile.map(|profile| profile.title.as_str()));
        let mut run = run_record(spawn, &session, requester, inputs.slug(), title, &self.secrets);
        run.result.model = setup.models.first().cloned().unwrap_or_default();
        run.result.warnings = warnings;
        asking.open_account(&mut run, task.budget, orchestrator || spawn.program.is_some());
        self.check_prices(&run, &setup.models)?;

        if let Some(program) = &spawn.program {
            let setup = permissions.into_setup(setup)?;
            let goal = self.secrets.mask(&task.goal);
            let journal = program.take_over(&mut session, &mut run, setup, &goal);
            return Ok(new_session(spawn, asking, session, run, &journal));
        }
        let mut journal = vec![Entry::Setup(permissions.into_setup(setup)?)];
        journal.extend(transcript);
        journal.push(Entry::Open(run_header(&run)));
        journal.push(Entry::input(Source::Goal, self.secrets.mask(&prompt)));
        journal.extend(attached.attachments.into_iter().map(Entry::Attach));
        Ok(new_session(spawn, asking, session, run, &journal))
    }

    /// Makes the record of a child that could not start because of `cause`, so that the audit shows it.
    pub fn failed_child(
        &self,
        spawn: &Spawn,
        requester: Option<Requester<'_>>,
        cause: &PlanError,
    ) -> Result<NewSession, PlanError> {
        let agent = self.agent_of(requester)?;
        let session = session_record(spawn, agent, requester);
        let slug = excerpt(spawn.task.profile.as_deref().unwrap_or(EPHEMERAL), 64);
        let title = spawn.task.title.as_deref();
        let mut run = run_record(spawn, &session, requester, &slug, title, &self.secrets);
        run.result.status = Status::Error;
        run.result.reason = match cause {
            PlanError::OverBudget(_) => Some(Reason::Budget),
            _ => Some(Reason::Invalid),
        };
        run.result.error = Some(cause.to_string());
        Ok(NewSession::new(session, Some(run), Vec::new()))
    }
}

/// A child's settings, apart from its models. Each comes from the task, else the profile, else the agent.
fn child_setup(
    agent: &Agent,
    spawn: &Spawn,
    profile: Option<&Profile>,
    inherited: Option<&Setup>,
    orchestrator: bool,
) -> Setup {
    let task = &spawn.task;
    let defaults = &agent.subagents;
    let role = if orchestrator { Role::Orchestrator } else { Role::Leaf };
    let mut setup = Setup::new(role, "", CHILD_SYSTEM);
    setup.tier = task
        .temperature_tier
        .or(profile.and_then(|profile| profile.temperature_tier))
        .unwrap_or(defaults.temperature_tier);
    setup.thinking = task
        .thinking
        .or(profile.and_then(|profile| profile.thinking))
        .or(defaults.thinking)
        .or(inherited.map_or(agent.thinking, |setup| setup.thinking));
    setup.max_iterations = task
        .max_loop_iterations
        .or(profile.and_then(|profile| profile.max_loop_iterations))
        .unwrap_or_else(|| default_rounds(defaults, !spawn.background && profile.is_none()));
    setup.timeout_ms = milliseconds(task.timeout.unwrap_or(defaults.run_timeout)).unsigned_abs();
    setup
}

fn default_rounds(defaults: &Subagents, is_ephemeral_and_blocking: bool) -> u32 {
    match defaults.max_loop_iterations {
        0 if is_ephemeral_and_blocking => EPHEMERAL_ROUNDS,
        0 => ROUNDS,
        configured => configured,
    }
}
