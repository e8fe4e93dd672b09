//! Spawns that cannot start, and what their callers are told.

use std::sync::Arc;

use serde_json::json;
use subagent_plan::{HarnessOptions, HarnessTarget, PlanError, SandboxMode, Spawn};
use subagent_protocol::{Reason, Status, Task};
use subagent_tool_policy::Layer;

use crate::support::{Fixture, spawn};

#[tokio::test]
async fn a_wrong_field_is_named() {
    let fixture = Fixture::new();
    fixture.add_profile(|_| {}).await;
    for (spawn, words) in [
        (spawn(|it| it.task.goal = " ".into()), "goal"),
        (spawn(|it| it.task_name = Some("Last".into())), "taskName"),
        (spawn(|it| it.task_name = Some("all".into())), "taskName"),
        (spawn(|it| it.agent = Some("nobody".into())), "the agents are: main, other"),
        (spawn(|it| it.task.profile = Some("revewer".into())), "use one of: reviewer"),
        (spawn(|it| it.task.skills = vec!["juggling".into()]), "juggling"),
        (spawn(|it| it.task.denied_tools = vec!["@typo".into()]), "typo"),
        (spawn(|it| it.task.output_schema = Some(json!({"type": 7}))), "output_schema"),
        (spawn(|it| it.task.worktree = true), "this host makes no worktrees"),
        (spawn(|it| it.fork = true), "a fork needs a requester of the same agent"),
        (spawn(|it| it.harness = Some(HarnessOptions::default())), "ACP is not enabled"),
    ] {
        fixture.assert_refused(&spawn, None, words).await;
    }
}

#[tokio::test]
async fn a_missing_workspace_is_named() {
    let fixture = Fixture::with(|main, _| main.workspace.push("gone"));
    fixture.assert_refused(&spawn(|_| {}), None, "gone is not a folder").await;
}

#[tokio::test]
async fn neither_a_leaf_nor_a_session_at_the_depth_limit_may_spawn() {
    let deep = Fixture::with(|main, _| main.subagents.max_spawn_depth = 3);
    let blocking = Spawn::blocking(Task::new("Go.").instructions("You count.").allow(["*"]));
    let leaf = deep.child(&blocking, None).await;
    deep.assert_refused(&spawn(|_| {}), Some(&leaf), "depth 1 may not spawn").await;

    let orchestrator = deep.child(&spawn(|_| {}), None).await;
    let lowered = Fixture::new();
    lowered.assert_refused(&spawn(|_| {}), Some(&orchestrator), "maxSpawnDepth is 1").await;
}

#[tokio::test]
async fn a_session_reaches_only_the_agents_that_are_open_to_it() {
    let fixture = Fixture::with(|main, _| main.subagents.require_agent_id = true);
    let parent = fixture.conversation(|_| {}).await;
    let as_other = spawn(|spawn| spawn.agent = Some("other".into()));
    fixture.assert_refused(&as_other, Some(&parent), "the open ones are: main").await;
    fixture.assert_refused(&spawn(|_| {}), Some(&parent), "requireAgentId").await;
    assert_eq!(fixture.child(&as_other, None).await.record.agent, "other");
}

#[tokio::test]
async fn a_child_never_leaves_a_sandbox_or_goes_without_a_required_one() {
    let mut fixture = Fixture::with(|main, other| {
        main.sandbox = SandboxMode::All;
        main.subagents.allow_agents = Some(vec!["*".into()]);
        other.sandbox = SandboxMode::Off;
    });
    let parent = fixture.conversation(|_| {}).await;
    let as_other = spawn(|spawn| spawn.agent = Some("other".into()));
    fixture.assert_refused(&as_other, Some(&parent), "other has its sandbox off").await;

    let required = spawn(|spawn| spawn.require_sandbox = true);
    fixture.assert_refused(&required, None, "there is none: this host has no sandbox").await;
    fixture.planner.sandbox_problem = Arc::new(|| None);
    assert!(fixture.child(&required, None).await.permissions.requires_sandbox);
}

#[tokio::test]
async fn a_harness_is_no_way_round_a_restriction() {
    let fixture = Fixture::with(|main, _| {
        let mut homeless = HarnessTarget::new("homeless", "acp/homeless");
        homeless.workspace = Some(main.workspace.join("gone"));
        main.subagents.harnesses = vec![HarnessTarget::new("coder", "acp/coder"), homeless];
        main.subagents.default_harness = Some("coder".into());
    });
    let harness = |configure: fn(&mut Spawn)| {
        let mut spawn = spawn(configure);
        spawn.harness = Some(HarnessOptions::default());
        spawn
    };
    for (spawn, words) in [
        (harness(|it| it.require_sandbox = true), "a harness runs on the host"),
        (harness(|it| it.task.denied_tools = vec!["exec".into()]), "denied_tools"),
        (harness(|it| it.task.budget.max_cost_usd = Some(1.0)), "a harness has no prices"),
        (harness(|it| it.agent = Some("stranger".into())), "open: coder, homeless"),
        (harness(|it| it.agent = Some("homeless".into())), "gone is not a folder"),
    ] {
        fixture.assert_refused(&spawn, None, words).await;
    }

    let narrowed = fixture.restricted_conversation(Layer::new("chat").deny(["exec"])).await;
    fixture.assert_refused(&harness(|_| {}), Some(&narrowed), "tools are narrowed").await;
    let mut sandboxed = fixture.conversation(|_| {}).await;
    sandboxed.permissions.sandboxed = true;
    fixture.assert_refused(&harness(|_| {}), Some(&sandboxed), "a sandboxed session").await;
}

#[test]
fn a_refused_child_enters_the_audit_with_its_cause_and_no_journal() {
    let fixture = Fixture::new();
    for (cause, reason) in [
        (PlanError::Forbidden("too deep".into()), Reason::Invalid),
        (PlanError::OverBudget("all spent".into()), Reason::Budget),
    ] {
        let failed = fixture.planner.failed_child(&spawn(|_| {}), None, &cause).unwrap();
        let run = failed.run.unwrap();
        assert!(failed.entries.is_empty() && run.never_started());
        assert_eq!((run.result.status, run.result.reason), (Status::Error, Some(reason)));
        assert_eq!(run.result.error, Some(cause.to_string()));
    }
}

#[tokio::test]
async fn a_host_is_held_to_the_default_agents_rules_and_child_limit() {
    let fixture = Fixture::with(|main, other| {
        main.subagents.allow_agents = Some(vec!["other".into()]);
        main.subagents.max_children = 2;
        other.subagents.max_children = 9;
    });
    let host = "host:editor".into();
    let as_agent = |id: &str| spawn(|spawn| spawn.agent = Some(id.into()));
    let error = fixture.planner.child_of_host(&as_agent("main"), &host).await.unwrap_err();
    assert!(error.to_string().contains("the open ones are: other"), "{error}");

    let child = fixture.planner.child_of_host(&as_agent("other"), &host).await.unwrap();
    assert_eq!(child.max_children, Some(2));
    assert_eq!(child.run.unwrap().requester, Some(host));
}
