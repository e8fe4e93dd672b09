//! Planning a child that is another product's agent, run over the Agent Client Protocol.
//!
//! Its session is an ordinary leaf. Its model is a bridge to the harness, and its tools are the bridge's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use subagent_protocol::{ArgumentError, Task, excerpt, milliseconds};
use subagent_session::{Entry, Role, Setup, Source};
use subagent_store::NewSession;
use subagent_tool_policy::{Layer, Policy};

use crate::budgets::has_cost_limit;
use crate::planner::run_blocking;
use crate::records::{new_session, requirements_hash, run_header, run_record, session_record};
use crate::rules::{AGENT_ID_IS_REQUIRED, check_depth, check_folder, check_schema, forbidden};
use crate::{Agent, PlanError, Planner, Requester, SandboxMode, Spawn};

/// The set of the bridge's tools. They are in no catalogue, so no policy can grant them to a model.
pub const BRIDGE_SET: &str = "acp";
/// The bridge's tool that passes its `text` on to the requester.
pub const PROGRESS_TOOL: &str = "acp_progress";

/// A harness that a spawn can name. A harness is another product's agent, run over the Agent Client Protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HarnessTarget {
    /// The `agentId` that names the harness.
    pub id: String,
    /// The name of its bridge, as [`ModelSource::bridge`](crate::ModelSource::bridge) knows it.
    pub model: String,
    /// The folder that the harness works in. `None` means the requester's folder.
    pub workspace: Option<PathBuf>,
    /// Whether it is listed among the agents, and so must be in `allowAgents`.
    pub is_agent: bool,
}

impl HarnessTarget {
    /// Describes a harness that works in its requester's folder.
    pub fn new(id: impl Into<String>, model: impl Into<String>) -> Self {
        Self { id: id.into(), model: model.into(), workspace: None, is_agent: false }
    }
}

/// What a spawn asks of a harness. The bridge gets it as its system prompt, in JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HarnessOptions {
    /// The id, as the harness knows it, of an earlier session to go on with.
    pub resume: Option<String>,
    /// Whether the requester hears what the harness says while it works.
    pub stream: bool,
}

impl Agent {
    /// Lists the harnesses that a spawn by this agent may name.
    pub fn open_harnesses(&self) -> impl Iterator<Item = &HarnessTarget> {
        let all = self.subagents.harnesses.iter();
        all.filter(|target| !target.is_agent || self.may_spawn(&target.id))
    }

    fn harness(&self, id: Option<&str>) -> Result<&HarnessTarget, PlanError> {
        let settings = &self.subagents;
        if settings.harnesses.is_empty() {
            return Err(ArgumentError::new("runtime", "ACP is not enabled; leave it out").into());
        }
        let open = self.open_harnesses().map(|target| target.id.as_str());
        let open = open.collect::<Vec<_>>().join(", ");
        if id.is_none() && settings.require_agent_id {
            return forbidden(AGENT_ID_IS_REQUIRED);
        }
        let Some(id) = id.or(settings.default_harness.as_deref()).map(str::trim) else {
            let problem = format!("is required with `runtime: \"acp\"`; use one of: {open}");
            return Err(ArgumentError::new("agentId", problem).into());
        };
        match self.open_harnesses().find(|target| target.id.eq_ignore_ascii_case(id)) {
            Some(target) => Ok(target),
            None => forbidden(format!(
                "{:?} is not among the harnesses that acp.agents, acp.allowedAgents and allowAgents open: {open}",
                excerpt(id, 64)
            )),
        }
    }
}

impl Planner {
    /// Whether the spawn asks for a harness, or names an agent that is one.
    pub fn is_for_harness(&self, spawn: &Spawn) -> bool {
        let names_one = |id: &str| {
            let mut targets = self.agents().iter().flat_map(|agent| &agent.subagents.harnesses);
            targets.any(|target| target.is_agent && target.id.eq_ignore_ascii_case(id.trim()))
        };
        spawn.harness.is_some() || spawn.agent.as_deref().is_some_and(names_one)
    }

    pub(crate) async fn harness_child(
        &self,
        spawn: &Spawn,
        requester: Option<Requester<'_>>,
    ) -> Result<NewSession, PlanError> {
        let asking = self.agent_of(requester)?;
        let target = asking.harness(spawn.agent.as_deref())?;
        self.check_may_use_harness(asking, requester)?;
        check_enforceable(spawn)?;
        let task = &spawn.task;
        check_schema(task.output_schema.as_ref())?;
        let attached = self.read_attachments(&task.attachments, asking, &[], requester).await?;
        if let Some(attachment) = attached.attachments.first() {
            let problem = format!("a harness takes only text, so give it the path of {attachment}");
            return Err(ArgumentError::new("attachments", problem).into());
        }
        let workspace: Arc<Path> = match (&target.workspace, requester) {
            (Some(folder), _) => folder.as_path().into(),
            (None, Some(requester)) => requester.frozen.workspace.clone(),
            (None, None) => asking.workspace.as_path().into(),
        };
        let folder = workspace.clone();
        run_blocking(move || check_folder(&folder)).await?;
        let inherits_from = if target.workspace.is_none() { requester } else { None };
        let cwd = self.working_folder(spawn, &workspace, inherits_from).await?;

        let mut session = session_record(spawn, asking, requester);
        session.needs =
            requirements_hash(&[&asking.id, &workspace.to_string_lossy(), &target.model]);
        let options = spawn.harness.clone().unwrap_or_default();
        let mut setup = Setup::new(Role::Leaf, &target.model, serde_json::to_string(&options)?);
        // Each of the harness's steps is a round, and it has its own limit on those.
        setup.max_iterations = u32::MAX;
        setup.timeout_ms =
            milliseconds(task.timeout.unwrap_or(asking.subagents.run_timeout)).unsigned_abs();
        let policy = Policy::new().layer(Layer::new(BRIDGE_SET).allow(["*"]));
        let grant = policy.resolve(&self.bridge_tools)?.into_grant();
        let mut permissions = self.child_permissions(spawn, asking, requester, grant, workspace);
        permissions.add_requirements_to(&mut session.needs);
        permissions.sandboxed = false;
        permissions.output_schema = task.output_schema.clone();
        let mut warnings = warn_of_ignored_fields(task, options.stream && requester.is_none());
        if task.worktree {
            warnings.extend(self.move_into_worktree(&mut permissions, &session.id, spawn).await?);
        }
        if !cwd.as_os_str().is_empty() {
            permissions.workspace = permissions.workspace.join(cwd).into();
        }

        let title = task.title.as_deref();
        let mut run = run_record(spawn, &session, requester, &target.model, title, &self.secrets);
        run.result.model.clone_from(&target.model);
        run.result.warnings = warnings;
        asking.open_account(&mut run, task.budget, false);
        if has_cost_limit(&run) {
            let problem = "cannot be kept, since a harness has no prices; use maxTokens";
            return Err(ArgumentError::new("budget.maxCostUsd", problem).into());
        }
        let journal = [
            Entry::Setup(permissions.into_setup(setup)?),
            Entry::Open(run_header(&run)),
            Entry::input(Source::Goal, self.secrets.mask(&prompt(&attached.added_to(spawn).task))),
        ];
        Ok(new_session(spawn, asking, session, run, &journal))
    }

    /// A harness has its user's rights, so it must not be a way out of a sandbox or a narrowed grant.
    pub(crate) fn check_may_use_harness(
        &self,
        asking: &Agent,
        requester: Option<Requester<'_>>,
    ) -> Result<(), PlanError> {
        let (sandboxed, narrowed) = match requester {
            Some(requester) => {
                check_depth(asking, requester)?;
                (requester.frozen.sandboxed, requester.frozen.grant.is_narrowed())
            }
            None => {
                let grant = self.agent_grant(asking, &asking.models, None)?.into_grant();
                (asking.sandbox == SandboxMode::All, grant.is_narrowed())
            }
        };
        if sandboxed {
            return forbidden(
                "a sandboxed session may not start a harness, which runs on the host",
            );
        }
        if narrowed {
            return forbidden(
                "a session whose tools are narrowed may not start a harness, whose own tools no policy can bind",
            );
        }
        Ok(())
    }
}

/// Refuses what would restrict a native child, and cannot restrict a harness.
fn check_enforceable(spawn: &Spawn) -> Result<(), PlanError> {
    if spawn.require_sandbox {
        return forbidden("a sandbox is required, and a harness runs on the host");
    }
    let task = &spawn.task;
    let own_tools = "cannot bind a harness, which has its own tools; leave it out";
    let refused = [
        (spawn.fork, "context", "a harness cannot start from a fork; use `isolated`"),
        (task.profile.is_some(), "profile", own_tools),
        (task.allowed_tools.is_some(), "allowed_tools", own_tools),
        (!task.denied_tools.is_empty(), "denied_tools", own_tools),
        (!task.skills.is_empty(), "skills", own_tools),
        (task.check.is_some(), "check", own_tools),
    ];
    for (is_given, field, problem) in refused {
        if is_given {
            return Err(ArgumentError::new(field, problem).into());
        }
    }
    Ok(())
}

fn warn_of_ignored_fields(task: &Task, streams_to_no_one: bool) -> Vec<String> {
    let own_settings = "a harness goes by its own settings";
    let fields = [
        (task.model.is_some(), "model", own_settings),
        (task.thinking.is_some(), "thinking", own_settings),
        (task.temperature_tier.is_some(), "temperature_tier", own_settings),
        (task.max_loop_iterations.is_some(), "max_loop_iterations", own_settings),
        (streams_to_no_one, "streamTo", "the requester is not a session"),
    ];
    let mut warnings = Vec::new();
    for (is_given, field, why) in fields {
        if is_given {
            warnings.push(format!("`{field}` was ignored, since {why}"));
        }
    }
    warnings
}

/// A harness has its own system prompt, and reads the workspace's files itself.
fn prompt(task: &Task) -> String {
    let format = task.output_schema.as_ref().map(|schema| {
        format!(
            "Your final message must be only a JSON value that fits this JSON Schema:\n{schema}"
        )
    });
    let parts =
        [task.instructions.as_ref(), Some(&task.goal), task.context.as_ref(), format.as_ref()];
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join("\n\n")
}
