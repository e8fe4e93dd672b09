use subagent_decision::Refusal;

use super::{Extension, RunContext, RunOutcome};

/// Makes a child's worktree before it works, and commits what it changed when it ends.
pub(crate) struct Worktrees;

impl Extension for Worktrees {
    async fn before_work(&self, run: RunContext<'_>) -> Result<(), Refusal> {
        let Some(checkout) = &run.permissions().checkout else { return Ok(()) };
        let Some(worktrees) = &run.runtime().planner().worktrees else {
            return Err(Refusal::new("git worktrees"));
        };
        let permissions = run.permissions();
        let scopes = permissions.grant.scopes_for("read", &[], permissions.folders());
        let made = worktrees.ensure_scoped(checkout, scopes).await;
        made.map_err(|problem| Refusal::new(format!("its worktree ({problem})")))
    }

    async fn at_run_end(&self, run: RunContext<'_>, outcome: &mut RunOutcome) {
        let Some(checkout) = &run.permissions().checkout else { return };
        let Some(worktrees) = &run.runtime().planner().worktrees else { return };
        match worktrees.settle(checkout, run.live_children() > 0).await {
            Ok(worktree) => outcome.set_worktree(worktree),
            Err(problem) => {
                outcome.warn(format!("{} is left as it is: {problem}", checkout.path.display()));
            }
        }
    }
}
