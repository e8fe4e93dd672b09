//! What is settled for a child, with no runtime.
#![cfg(test)]

use std::path::Path;
use std::sync::Arc;

use subagent_plan::{Agent, Planner, Spawn};
use subagent_protocol::{BoxFuture, Checkout, Include, Task, Worktree, WorktreeError, Worktrees};
use subagent_store::SqliteStore;
use subagent_testkit::ScriptedModel;

struct Elsewhere;

impl Worktrees for Elsewhere {
    fn plan<'a>(
        &'a self,
        _: &'a Path,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Checkout, WorktreeError>> {
        let mut checkout = Checkout::default();
        checkout.workspace = "/elsewhere".into();
        Box::pin(async { Ok(checkout) })
    }

    fn ensure<'a>(&'a self, _: &'a Checkout) -> BoxFuture<'a, Result<(), WorktreeError>> {
        unreachable!("planning makes nothing")
    }

    fn settle<'a>(
        &'a self,
        _: &'a Checkout,
        _: bool,
    ) -> BoxFuture<'a, Result<Worktree, WorktreeError>> {
        unreachable!("planning makes nothing")
    }
}

#[tokio::test]
async fn a_child_in_a_worktree_is_told_that_folder() {
    let mut planner = Planner::new(Arc::new(SqliteStore::in_memory().unwrap()));
    planner.add_agent(Agent::new("main", "."));
    planner.add_model(Arc::new(ScriptedModel::new([])));
    planner.worktrees = Some(Arc::new(Elsewhere));
    let mut task = Task::new("Go.");
    (task.worktree, task.prompt_includes) = (true, vec![Include::World]);
    let child = planner.child(&Spawn::background(task), None).await.unwrap();
    let goal = child.entries.last().unwrap();
    assert!(goal.contains("Workspace: /elsewhere"), "{goal}");
}

#[test]
fn an_agent_may_name_itself_in_any_letter_case() {
    let agent = Agent::new("Main", ".");
    assert!(agent.may_spawn("main") && !agent.may_spawn("other"));
}
