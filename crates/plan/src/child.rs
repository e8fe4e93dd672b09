//! From a spawn to a session that is ready to store.

mod host;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use subagent_profile::EPHEMERAL;
use subagent_prompt::CHILD_SYSTEM;
use subagent_protocol::{ArgumentError, Reason, Status, Task, excerpt};
use subagent_session::{Entry, Role, Setup, Source};
use subagent_store::NewSession;
use subagent_tool_policy::Grant;

use crate::brief::Brief;
use crate::grant::ceiling;
use crate::models::Wish;
use crate::planner::unblocked;
use crate::records::{run_header, run_record, session_record};
use crate::safeguards::check_schema;
use crate::{Agent, Permissions, PlanError, Planner, Requester, SandboxMode, Spawn};

const MAX_FORK_TOKENS: u64 = 100_000;

impl Agent {
    /// The models of its children, when they would otherwise inherit `inherited`.
    pub fn child_models<'a>(&'a self, inherited: &'a [String]) -> &'a [String] {
        if self.subagents.models.is_empty() { inherited } else { &self.subagents.models }
    }
}

impl Requester<'_> {
    /// Whether its transcript is short enough to copy. If not, a fork starts isolated.
    pub fn fits_a_fork(&self) -> bool {
        self.session.request_tokens(0) <= MAX_FORK_TOKENS
    }
}

impl Planner {
    /// Plans a child of `requester`, or of an outside caller.
    pub async fn child(
        &self,
        spawn: &Spawn,
        requester: Option<Requester<'_>>,
    ) -> Result<NewSession, PlanError> {
        spawn.validate()?;
        if self.is_for_harness(spawn) {
            return self.harness_child(spawn, requester).await;
        }
        let (asking, agent) = self.agents_of(spawn, requester)?;
        let mut session = session_record(spawn, agent, requester);
        self.check_placement(spawn, agent, requester).await?;
        let own_agent = asking.id == agent.id;
        let mut brief = Brief::gather(self, agent, spawn).await?;
        let mut warnings = std::mem::take(&mut brief.warnings);
        let (task, profile, defaults) = (&spawn.task, brief.profile.as_ref(), &agent.subagents);

        let inherited = requester.filter(|_| own_agent).map(|requester| requester.session.setup());
        let configured = agent.child_models(inherited.map_or(&agent.models, |setup| &setup.models));
        let models = self.choose_models(
            agent,
            task,
            &brief,
            configured,
            requester.is_none(),
            &mut warnings,
        )?;

        let orchestrator = spawn.background && session.depth < asking.subagents.max_spawn_depth;
        let outside_grant;
        let above = match requester {
            Some(requester) => &requester.frozen.grant,
            None => {
                outside_grant = self.agent_grant(agent, &models, None)?.into_grant();
                &outside_grant
            }
        };
        let resolution = self.child_grant(
            agent,
            &models,
            ceiling(above, own_agent, orchestrator),
            task,
            &brief,
        )?;
        warnings.extend(resolution.warnings().iter().map(ToString::to_string));
        let grant = resolution.into_grant();

        let mut setup = Setup::new(
            if orchestrator { Role::Orchestrator } else { Role::Leaf },
            "",
            CHILD_SYSTEM,
        );
        setup.models = models;
        setup.tier =
            (task.temperature_tier.or(profile.and_then(|profile| profile.temperature_tier)))
                .unwrap_or(defaults.temperature_tier);
        setup.thinking =
            (task.thinking.or(profile.and_then(|profile| profile.thinking)).or(defaults.thinking))
                .or(inherited.map_or(agent.thinking, |setup| setup.thinking));
        setup.max_iterations =
            (task.max_loop_iterations.or(profile.and_then(|profile| profile.max_loop_iterations)))
                .unwrap_or(defaults.max_loop_iterations);
        setup.timeout_ms =
            milliseconds(task.timeout.unwrap_or(defaults.run_timeout)).unsigned_abs();

        // A child of the requester's own agent stays in its tree's folder, whichever process plans it.
        let workspace = match requester.filter(|_| own_agent) {
            Some(requester) => requester.frozen.workspace.clone(),
            None => agent.workspace.as_path().into(),
        };
        let output_schema = brief.output_schema(spawn).cloned();
        check_schema(output_schema.as_ref())?;
        let mut frozen = self.frozen_child(spawn, agent, requester, grant, workspace);
        frozen.output_schema = output_schema;
        frozen.profile = profile.map(serde_json::value::to_raw_value).transpose()?;
        if task.worktree || profile.is_some_and(|profile| profile.isolation.is_some()) {
            self.isolate(&mut frozen, &session.id).await?;
        }
        let prompt = brief.render(agent, spawn, &frozen);
        session.needs = needs(&[
            &agent.id,
            &frozen.workspace.to_string_lossy(),
            &frozen.grant.tools().join(","),
            &setup.models.join(","),
            &frozen.requires_sandbox.to_string(),
        ]);
        let inheritance =
            requester.filter(|_| spawn.fork).and_then(|requester| fork(requester, &mut warnings));

        let title = task.title.as_deref().or(profile.map(|profile| profile.title.as_str()));
        let mut run = run_record(spawn, &session, requester, brief.slug(), title, &self.secrets);
        run.result.model = setup.models.first().cloned().unwrap_or_default();
        run.result.warnings = warnings;
        asking.open_account(&mut run, task.budget, orchestrator);
        self.check_prices(&run, &setup.models)?;
        let start =
            [Entry::Open(run_header(&run)), Entry::input(Source::Goal, self.secrets.mask(&prompt))];
        let entries = std::iter::once(Entry::Setup(frozen.into_setup(setup)?))
            .chain(inheritance)
            .chain(start);
        let mut new =
            NewSession::new(session, Some(run), entries.map(|entry| entry.encode()).collect());
        new.max_children = spawn.background.then_some(asking.subagents.max_children);
        Ok(new)
    }

    /// A child's terms, with what it takes over from its requester.
    pub(crate) fn frozen_child(
        &self,
        spawn: &Spawn,
        agent: &Agent,
        requester: Option<Requester<'_>>,
        grant: Grant,
        workspace: Arc<Path>,
    ) -> Permissions {
        Permissions {
            grant,
            workspace,
            checkout: None,
            output_schema: None,
            asks_on_route: requester.is_some_and(|requester| requester.frozen.asks_on_route),
            sandboxed: agent.sandbox != SandboxMode::Off,
            requires_sandbox: spawn.require_sandbox
                || requester.is_some_and(|requester| requester.frozen.requires_sandbox),
            attended: requester.map_or(self.attended, |requester| requester.frozen.attended),
            archive_after_ms: archive_after_ms(spawn, agent),
            unloaded: Vec::new(),
            host_value: requester.map_or_else(
                || Arc::new(spawn.host_value.clone()),
                |r| r.frozen.host_value.clone(),
            ),
            profile: None,
        }
    }

    /// Moves a child into a worktree of its own.
    pub(crate) async fn isolate(
        &self,
        frozen: &mut Permissions,
        session: &str,
    ) -> Result<(), PlanError> {
        let checkout = self.plan_worktree(&frozen.workspace, session).await?;
        frozen.workspace = checkout.workspace.as_path().into();
        frozen.checkout = Some(checkout);
        Ok(())
    }

    /// The audit's record of a child that could not start.
    pub fn failed_child(
        &self,
        spawn: &Spawn,
        requester: Option<Requester<'_>>,
        cause: &PlanError,
    ) -> Result<NewSession, PlanError> {
        let agent = self.agent(requester.map(|requester| requester.record.agent.as_str()))?;
        let (task, session) = (&spawn.task, session_record(spawn, agent, requester));
        let slug = excerpt(task.profile.as_deref().unwrap_or(EPHEMERAL), 64);
        let mut run =
            run_record(spawn, &session, requester, &slug, task.title.as_deref(), &self.secrets);
        (run.result.status, run.result.reason) = (
            Status::Error,
            Some(if matches!(cause, PlanError::OverBudget(_)) {
                Reason::Budget
            } else {
                Reason::Invalid
            }),
        );
        run.result.error = Some(cause.to_string());
        Ok(NewSession::new(session, Some(run), Vec::new()))
    }

    pub(crate) fn choose_models(
        &self,
        agent: &Agent,
        task: &Task,
        brief: &Brief,
        configured: &[String],
        call_is_binding: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<String>, PlanError> {
        let call = task.model.as_deref().map(|name| Wish { name, binding: call_is_binding });
        let profile = brief.profile.as_ref().and_then(|profile| profile.model.as_deref());
        let wishes = call.into_iter().chain(profile.map(|name| Wish { name, binding: false }));
        self.models.choose(&agent.id, wishes, configured, warnings)
    }

    /// The agent that asks, and the one that the child runs as.
    fn agents_of(
        &self,
        spawn: &Spawn,
        requester: Option<Requester<'_>>,
    ) -> Result<(&Agent, &Agent), PlanError> {
        let Some(requester) = requester else {
            return self.agent(spawn.agent.as_deref()).map(|agent| (agent, agent));
        };
        let asking = self.agent(Some(&requester.record.agent))?;
        check_depth(asking, requester)?;
        match spawn.agent.as_deref().map(|id| id.trim().to_lowercase()) {
            None if spawn.background && asking.subagents.require_agent_id => {
                forbidden("this agent must name an `agentId` in each spawn (requireAgentId)")
            }
            None => Ok((asking, asking)),
            Some(id) if asking.may_spawn(&id) => Ok((asking, self.agent(Some(&id))?)),
            Some(id) => {
                let open = self
                    .agents()
                    .iter()
                    .map(|agent| agent.id.as_str())
                    .filter(|id| asking.may_spawn(id));
                let open = open.collect::<Vec<_>>().join(", ");
                forbidden(format!(
                    "the agent {:?} is not in allowAgents; the open ones are: {open}",
                    excerpt(&id, 64)
                ))
            }
        }
    }

    async fn check_placement(
        &self,
        spawn: &Spawn,
        agent: &Agent,
        requester: Option<Requester<'_>>,
    ) -> Result<(), PlanError> {
        if spawn.fork && requester.is_none_or(|requester| requester.record.agent != agent.id) {
            return Err(ArgumentError::new(
                "context",
                "a fork needs a requester of the same agent; use `isolated`",
            )
            .into());
        }
        check_folder(&agent.workspace)?;
        let requester_is_sandboxed = requester.is_some_and(|requester| requester.frozen.sandboxed);
        if agent.sandbox == SandboxMode::Off && (requester_is_sandboxed || spawn.require_sandbox) {
            return forbidden(format!(
                "the child must be sandboxed, and the agent {} has its sandbox off",
                agent.id
            ));
        }
        if let Some(problem) = self.missing_sandbox(spawn.require_sandbox).await {
            return forbidden(format!("a sandbox is required, and there is none: {problem}"));
        }
        Ok(())
    }

    /// Why commands cannot be sandboxed here, if that is `required` and they cannot.
    pub async fn missing_sandbox(&self, required: bool) -> Option<String> {
        let probe = required.then(|| self.sandbox_problem.clone())?;
        unblocked(move || probe()).await
    }
}

pub(crate) fn check_depth(asking: &Agent, requester: Requester<'_>) -> Result<(), PlanError> {
    let (depth, limit) = (requester.record.depth, asking.subagents.max_spawn_depth);
    if requester.session.setup().role == Role::Leaf || depth >= limit {
        return forbidden(format!(
            "a session at depth {depth} may not spawn (maxSpawnDepth is {limit}); do the work yourself"
        ));
    }
    Ok(())
}

pub(crate) fn check_folder(workspace: &Path) -> Result<(), ArgumentError> {
    if workspace.is_dir() {
        return Ok(());
    }
    let problem = format!("{} is not a folder; create it, or choose another", workspace.display());
    Err(ArgumentError::new("workspace", problem))
}

pub(crate) fn forbidden<T>(why: impl Into<String>) -> Result<T, PlanError> {
    Err(PlanError::Forbidden(why.into()))
}

pub(crate) fn milliseconds(duration: Duration) -> i64 {
    duration.as_micros().div_ceil(1000).try_into().unwrap_or(i64::MAX)
}

fn archive_after_ms(spawn: &Spawn, agent: &Agent) -> Option<i64> {
    let configured = Some(milliseconds(agent.subagents.archive_after)).filter(|delay| *delay > 0);
    spawn.archive_at_once.then_some(0).or(configured).filter(|_| spawn.background && !spawn.stays)
}

/// A short name for all that a session needs of a worker. One that lacks any of it takes no session with this name.
pub(crate) fn needs(parts: &[&str]) -> String {
    crate::derive_run_id(&parts.join("\n")).to_string()
}

fn fork(requester: Requester<'_>, warnings: &mut Vec<String>) -> Option<Entry> {
    if !requester.fits_a_fork() {
        warnings.push(format!(
            "the transcript has over {MAX_FORK_TOKENS} tokens, so the child starts isolated"
        ));
        return None;
    }
    Some(Entry::Inherit(requester.session.fork()))
}
