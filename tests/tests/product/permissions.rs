//! Grants and approvals.

use std::sync::Arc;
use std::time::Duration;

use subagent_tool_policy::Layer;

use crate::support::*;

#[tokio::test]
async fn a_denied_tool_never_runs_at_any_depth_even_after_a_restart_that_lifts_the_deny() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| match (goal(request), request.turn()) {
        ("late", 0) => Reply::call("mark", "{}").when(&held),
        _ => obey(request),
    });
    let world = world.depth(2).agent(|agent| agent.policy.global.rules.deny = vec!["mark".into()]);
    let rig = world.start().await;
    let sneak = doing([marking("x")]);
    let nested = spawning(doing([spawning(&sneak), spawning("late")]));
    rig.calls([marking("x"), ("subagent_run", task_json(&sneak)), spawning(&sneak), nested]).await;
    soon(gate.reached_by(1)).await;
    let rig = rig.crash().await.agent(|agent| agent.policy = Default::default()).start().await;
    gate.open();
    rig.settle().await;
    let runs = rig.children().await;
    assert_eq!(
        runs.iter().flat_map(|run| &run.result.steps).filter(|step| step.name == "mark").count(),
        4
    );
    assert_eq!(rig.marks(), [""; 0]);
    assert!(rig.world.model.requests().iter().all(|request| !request.offers("mark")));
}

#[tokio::test]
async fn a_read_only_session_binds_children_of_other_agents_too() {
    let world =
        World::new(obey).agent(|agent| agent.subagents.allow_agents = Some(vec!["*".into()]));
    let worker = Agent::new("worker", world.folder.path());
    let rig = world.with(move |builder| builder.agent(worker.clone())).start().await;
    let mut conversation = Conversation::default();
    conversation.restrictions.push(Layer::new("channel").deny(["write"]));
    rig.open(&conversation).await.unwrap();
    let task = doing([("write", json!({"text": "denied"})), marking("allowed")]);
    let child = rig
        .child(json!({"task": task, "agentId": "worker", "allowed_tools": ["write", "mark"]}))
        .await;
    rig.settle().await;
    assert_eq!(rig.marks(), ["allowed"]);
    assert!(rig.snapshot(&child.session_key).await.unwrap().frozen.grant.read_only());
}

#[tokio::test]
async fn an_older_child_is_no_way_round_a_later_restriction() {
    let layer = || Layer::new("channel");
    let cases = [
        (layer().deny(["mark"]), json!({}), Some("`mark`")),
        (layer().deny(["mark"]), json!({"agentId": "worker"}), Some("`mark`")),
        (layer().ask(["mark"]), json!({"agentId": "worker"}), Some("`mark` without approval")),
        (layer().deny(["write"]), json!({"allowed_tools": ["mark"]}), Some("may change")),
        (layer().deny(["mark"]), json!({"allowed_tools": ["write"]}), None),
    ];
    for (restriction, mut spawn, refusal) in cases {
        let world =
            World::new(obey).agent(|agent| agent.subagents.allow_agents = Some(vec!["*".into()]));
        let worker = Agent::new("worker", world.folder.path());
        let rig = world.with(move |builder| builder.agent(worker.clone())).start().await;
        (spawn["task"], spawn["taskName"]) = (json!("hang"), json!("old"));
        rig.child(spawn.clone()).await;
        let mut conversation = Conversation::default();
        conversation.restrictions.push(restriction);
        rig.open(&conversation).await.unwrap();
        spawn["taskName"] = json!("new");
        rig.child(spawn).await;

        let send = |name| json!({"sessionKey": name, "message": "again"});
        let steer = json!({"action": "steer", "target": "old", "message": "again"});
        assert_eq!(rig.call("sessions_send", send("new")).await["status"], "accepted");
        match refusal {
            Some(right) => {
                assert_has(&rig.refusal("sessions_send", send("old")).await, right);
                assert_has(&rig.refusal("subagents", steer).await, right);
            }
            None => assert_eq!(rig.call("sessions_send", send("old")).await["status"], "accepted"),
        }
    }
}

#[tokio::test]
async fn nor_are_the_children_that_an_older_child_could_start() {
    let rig = World::new(obey)
        .depth(2)
        .agent(|agent| agent.policy.global.rules.deny = vec!["mark".into()]);
    let rig = rig.start().await;
    rig.child(json!({"task": "hang", "taskName": "old"})).await;
    let mut conversation = Conversation::default();
    conversation.restrictions.push(Layer::new("channel").deny(["mark"]));
    rig.open(&conversation).await.unwrap();
    let send = json!({"sessionKey": "old", "message": "have another agent mark it"});
    assert_has(&rig.refusal("sessions_send", send).await, "children that can get `mark`");
}

#[tokio::test]
async fn an_empty_misspelt_or_cancelled_allow_list_grants_nothing() {
    let rig = World::new(obey).start().await;
    let sneak = || task(doing([marking("x")]));
    rig.finish(sneak().allow([""; 0])).await;
    rig.finish(sneak().allow(["mark"]).deny(["MARK"])).await;
    assert_has(&rig.finish(sneak().allow(["marc"])).await.warnings.concat(), "marc");
    assert!(
        rig.marks().is_empty()
            && rig.world.model.requests().iter().all(|request| request.tools.is_empty())
    );
}

fn asking() -> World {
    World::new(obey).depth(2).agent(|agent| agent.policy.ask = vec!["mark".into()])
}

/// Starts a grandchild whose call needs approval, and returns the child.
async fn grandchild_asks(rig: &Rig) -> RunResult {
    rig.child(json!({"task": doing([spawning(doing([marking("x")]))])})).await
}

#[tokio::test]
async fn with_no_one_to_ask_a_call_is_denied_at_once() {
    let rig = asking().start().await;
    grandchild_asks(&rig).await;
    rig.settle().await;
    assert_has(
        &rig.results(&rig.children().await[1].result.session_key).await[0].content,
        "approval",
    );
    assert_eq!(rig.marks(), [""; 0]);
}

#[tokio::test]
async fn the_root_sees_a_grandchilds_request_with_its_lineage_and_decides_after_a_restart() {
    for allowed in [true, false] {
        let rig = asking().with(|builder| builder.attended(true)).start().await;
        let child = grandchild_asks(&rig).await;
        eventually(async || !rig.approvals().await.unwrap().is_empty()).await;
        let rig = rig.restart().await;
        let [request] = rig.approvals().await.unwrap().try_into().unwrap();
        assert_eq!(request.lineage, [parent(), child.session_key]);
        rig.decide(&request.id, allowed).await.unwrap();
        rig.settle().await;
        assert_eq!(rig.marks().len(), usize::from(allowed));
        assert!(rig.decide(&request.id, true).await.is_err());
    }
}

#[tokio::test]
async fn of_two_answers_at_once_only_the_one_that_counts_succeeds() {
    let rig = asking().with(|builder| builder.attended(true)).start().await;
    grandchild_asks(&rig).await;
    eventually(async || !rig.approvals().await.unwrap().is_empty()).await;
    let id = rig.approvals().await.unwrap().remove(0).id;
    let (allow, deny) = tokio::join!(rig.decide(&id, true), rig.decide(&id, false));
    rig.settle().await;
    assert_ne!(allow.is_ok(), deny.is_ok());
    assert_eq!(rig.marks().len(), usize::from(allow.is_ok()));
}

#[tokio::test]
async fn a_kill_ends_a_pending_request() {
    let rig = asking().with(|builder| builder.attended(true)).start().await;
    let child = grandchild_asks(&rig).await;
    eventually(async || !rig.approvals().await.unwrap().is_empty()).await;
    assert_eq!(soon(rig.kill(&child.run_id)).await.unwrap().status, Status::Killed);
    assert!(rig.approvals().await.unwrap().is_empty() && rig.marks().is_empty());
}

#[tokio::test]
async fn the_callback_decides_each_call_and_one_that_panics_denies() {
    let world = asking().with(|builder| {
        builder.on_approval(|request| async move {
            assert!(!request.arguments.contains("boom"), "on purpose");
            request.arguments.contains("yes")
        })
    });
    let rig = world.start().await;
    rig.finish(task(doing(["no", "yes", "boom"].map(marking)))).await;
    assert_eq!(rig.marks(), ["yes"]);
}

#[tokio::test]
async fn the_callbacks_answer_outlasts_a_store_that_is_briefly_away() {
    for (method, fault) in
        [("post", Fault::Refuse), ("post", Fault::LoseReply), ("documents", Fault::Refuse)]
    {
        let asked = Arc::new(tokio::sync::Notify::new());
        let answer = asked.clone();
        let world = asking().with(move |builder| {
            let answer = answer.clone();
            builder.lease(Duration::from_millis(200)).on_approval(move |_| {
                let answer = answer.clone();
                async move {
                    answer.notified().await;
                    true
                }
            })
        });
        let rig = world.start().await;
        let run = rig.spawn(Spawn::blocking(task(doing([marking("x")])))).await.unwrap();
        rig.faults.at_call(method, 0, fault);
        asked.notify_one();
        rig.outcome(&run.run_id).await;
        assert_eq!(rig.marks(), ["x"]);
    }
}
