//! A child's permissions, and what it takes over from its requester.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_protocol::{ArgumentError, milliseconds};
use subagent_tool_policy::Grant;

use crate::{Agent, Permissions, Planner, Requester, SandboxMode, Spawn};

impl Planner {
    pub(crate) fn child_permissions(
        &self,
        spawn: &Spawn,
        agent: &Agent,
        requester: Option<Requester<'_>>,
        grant: Grant,
        workspace: Arc<Path>,
    ) -> Permissions {
        let inherited = requester.map(|requester| requester.frozen);
        let host_value = match inherited {
            Some(inherited) => inherited.host_value.clone(),
            None => Arc::new(spawn.host_value.clone()),
        };
        let shares_workspace_with = inherited.filter(|above| above.workspace == workspace);
        let mut permissions = Permissions {
            client: self.client_within(&grant),
            grant,
            requirements: inherited.map_or_else(Vec::new, |above| above.requirements.clone()),
            workspace,
            origin: shares_workspace_with.and_then(|above| above.origin.clone()),
            cwd: PathBuf::new(),
            readable_folders: Vec::new(),
            sandboxed: agent.sandbox != SandboxMode::Off,
            requires_sandbox: spawn.require_sandbox
                || inherited.is_some_and(|inherited| inherited.requires_sandbox),
            attended: inherited.map_or(self.attended, |inherited| inherited.attended),
            takes_questions: inherited.map_or(self.takes_questions, |above| above.takes_questions),
            asks_on_route: inherited.is_some_and(|inherited| inherited.asks_on_route),
            checkout: None,
            output_schema: None,
            check: None,
            archive_after_ms: archive_after_ms(spawn, agent),
            unloaded: Vec::new(),
            host_value,
            profile: None,
        };
        // A child of its requester's agent has that agent's already, as they were where its tree began.
        if requester.is_none_or(|requester| requester.record.agent != agent.id) {
            permissions.require(self.requirements_of(agent, None));
        }
        permissions
    }

    /// Confines a child to a worktree of its own. The worktree is made only when the child starts.
    ///
    /// Returns warnings for the run's result.
    pub(crate) async fn move_into_worktree(
        &self,
        permissions: &mut Permissions,
        session_id: &str,
        spawn: &Spawn,
    ) -> Result<Vec<String>, ArgumentError> {
        let Some(worktrees) = &self.worktrees else {
            return Err(ArgumentError::new("isolation", "this host makes no worktrees"));
        };
        let title =
            spawn.task.title.as_ref().or(spawn.task_name.as_ref()).unwrap_or(&spawn.task.goal);
        let mut checkout = worktrees
            .plan_titled(&permissions.workspace, session_id, &self.secrets.mask(title))
            .await
            .map_err(|problem| ArgumentError::new("isolation", problem.message))?;
        permissions.origin = Some(permissions.original_workspace().clone());
        permissions.workspace = checkout.workspace.as_path().into();
        let warnings = std::mem::take(&mut checkout.warnings);
        permissions.checkout = Some(checkout);
        Ok(warnings)
    }
}

fn archive_after_ms(spawn: &Spawn, agent: &Agent) -> Option<i64> {
    if !spawn.background || spawn.stays {
        return None;
    }
    if spawn.archive_at_once {
        return Some(0);
    }
    let delay = milliseconds(agent.subagents.archive_after);
    if delay > 0 { Some(delay) } else { None }
}
