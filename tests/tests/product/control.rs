//! Steering, sending, killing and looking at children, by tool and by slash command.

use std::time::Duration;

use subagent_delegation::{COMMANDS, run_command};
use subagent_exec::Shell;
use subagent_workspace::Guard;

use crate::support::*;

async fn command(rig: &Rig, line: &str) -> Result<String, String> {
    let (conversation, _) = rig.open(&Conversation::default()).await.unwrap();
    let route = Route::new("chat", "a");
    let shown = soon(run_command(rig, &conversation, line, Some(&route))).await;
    shown.expect("it is a command").map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_steer_forces_one_more_request_and_a_late_one_is_refused() {
    let gate = Gate::new();
    let rig = World::gated(&gate).start().await;
    rig.child(json!({"task": "wait", "taskName": "scan"})).await;
    soon(gate.reached_by(1)).await;
    let steer = json!({"action": "steer", "target": "scan", "message": "TURN LEFT"});
    rig.call("subagents", steer.clone()).await;
    gate.open();
    rig.only_announce().await;
    let [_, second] = rig.requests("wait").try_into().unwrap();
    assert_has(&second.last_text(), "TURN LEFT");
    assert_has(&rig.refusal("subagents", steer).await, "already over");
}

#[tokio::test]
async fn a_send_to_an_ended_child_starts_a_run_with_its_history() {
    let rig = World::new(obey).start().await;
    let child = rig.child(json!({"task": "say FIRST"})).await;
    rig.settle().await;
    let sent = rig.call("sessions_send", json!({"sessionKey": "last", "message": "again"})).await;
    rig.settle().await;
    assert_ne!(sent["runId"], json!(child.run_id));
    assert_eq!(rig.requests("say FIRST")[1].turn(), 1);
    assert_eq!(rig.announces(&parent()).await.len(), 2);
}

#[tokio::test]
async fn a_kill_is_announced_unless_the_requester_ordered_it() {
    let rig = World::new(obey).start().await;
    let outside = rig.child(json!({"task": "hang", "label": "Docs one"})).await;
    rig.calls([("sessions_spawn", json!({"task": "hang", "label": "Docs two"})), spawning("hang")])
        .await;
    let kill = |target: Value| json!({"action": "kill", "target": target});
    assert_has(&rig.refusal("subagents", kill(json!("docs"))).await, "matches several");
    assert_eq!(rig.call("subagents", kill(json!(2))).await["status"], "killed");
    soon(rig.kill(&outside.run_id)).await.unwrap();
    assert_eq!(
        rig.call("subagents", kill(json!("all"))).await["killed"].as_array().unwrap().len(),
        1
    );
    assert_has(&rig.only_announce().await, "Task: \"Docs one\"\nStatus: killed");
}

#[tokio::test]
async fn a_stop_with_no_announce_wakes_a_requester_that_has_parked() {
    let rig = World::new(obey).start().await;
    let turn = rig.tell("a", &doing([("subagent_run", task_json("hang"))])).await;
    eventually(async || rig.record(&turn).await.unwrap().result.status == Status::Waiting).await;
    let child = rig.children().await.remove(0).result;
    // Whoever gives the order dies as soon as it is stored.
    rig.faults.at_call("stop", 0, Fault::CrashAfter);
    tokio::select! {
        _ = rig.stop(&child.session_key, false) => panic!("it outlived the crash"),
        () = rig.faults.crashed() => {}
    }
    let rig = rig.restart().await;
    assert_eq!(rig.outcome(&turn).await.status, Status::Success);
    assert_has(&rig.results(&parent()).await[0].content, "killed");
}

#[tokio::test]
async fn a_session_sees_its_own_tree_and_controls_only_its_own_children() {
    let rig = World::new(obey).depth(2).start().await;
    let stranger = rig.spawn(Spawn::background(Task::new("hang"))).await.unwrap();
    rig.child(json!({"task": doing([spawning("hang")])})).await;
    rig.asked("hang", 2).await;
    let sessions = rig.call("sessions_list", json!({})).await["sessions"].take();
    assert_eq!(sessions.as_array().unwrap().len(), 2);
    for target in [&json!(stranger.run_id), &sessions[1]["runId"]] {
        rig.refusal("subagents", json!({"action": "kill", "target": target})).await;
    }
    rig.refusal("sessions_history", json!({"sessionKey": stranger.session_key})).await;
    let history =
        rig.call("sessions_history", json!({"sessionKey": sessions[1]["sessionKey"]})).await;
    assert_has(&history.to_string(), "hang");
    assert_eq!(rig.call("session_status", json!({})).await["liveSubagents"], 1);
}

#[tokio::test]
async fn once_a_kill_returns_no_descendant_asks_writes_or_spawns() {
    let world = World::new(|request| match goal(request) {
        "boss" => {
            Reply::call("sessions_spawn", r#"{"task": "work"}"#).after(Duration::from_millis(10))
        }
        _ => Reply::call(
            "exec",
            json!({"command": "while true; do echo x >> log; sleep 0.01; done"}),
        ),
    });
    let world = world.depth(2).agent(|agent| agent.subagents.max_loop_iterations = u32::MAX);
    let log = world.folder.path().join("log");
    // Where there is no sandbox, each command needs approval.
    let world = world.with(|b| {
        b.tools(Shell::builder(Guard::default()).build().tools()).on_approval(|_| async { true })
    });
    let rig = world.start().await;
    let boss = rig.spawn(Spawn::background(Task::new("boss"))).await.unwrap();
    eventually(async || log.exists()).await;
    soon(rig.kill(&boss.run_id)).await.unwrap();
    let activity = || (rig.world.model.request_count(), log.metadata().unwrap().len());
    let (before, runs) = (activity(), rig.children().await);
    assert!(runs.iter().all(|run| run.result.status.is_terminal()));
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!((activity(), rig.children().await), (before, runs));
}

#[tokio::test]
async fn a_fork_a_steer_an_announce_and_a_kill_in_a_batch_leave_every_call_paired() {
    let rig = World::new(obey).depth(2).start().await;
    let fork = ("sessions_spawn", json!({"task": "say forked", "context": "fork"}));
    let child = rig.child(json!({"task": doing([fork, ("stall", json!({})), looking("c")])})).await;
    eventually(async || rig.children().await.iter().any(|run| run.result.output == "forked")).await;
    rig.steer(&child.run_id, "hurry").await.unwrap();
    let rig = rig.restart().await;
    soon(rig.kill(&child.run_id)).await.unwrap();
    let again = rig.send(&child.session_key, "go on", None).await.unwrap();
    assert_eq!(rig.outcome(&again).await.status, Status::Success);
    rig.settle().await;
    assert_eq!(rig.results(&child.session_key).await.len(), 3);
}

#[tokio::test]
async fn subagents_commands_follow_a_child_through_its_life() {
    let gate = Gate::new();
    let rig = World::gated(&gate).start().await;
    let shows = async |line, part| assert_has(&command(&rig, line).await.unwrap(), part);
    shows("/subagents", "No subagents").await;
    shows("/subagents spawn main wait --thinking high", "Started run").await;
    soon(gate.reached_by(1)).await;
    assert_eq!(rig.requests("wait")[0].thinking.unwrap().as_str(), "high");
    shows("/subagents list", "#1 wait · running").await;
    shows("/agents", "unbound").await;
    shows("/subagents steer 1 look again", "Steered").await;
    gate.open();
    rig.settle().await;
    assert_eq!(rig.world.chat.lines(), ["a: done"]);
    shows("/SUBAGENTS info #1", "Status: success").await;
    shows("/subagents log 1 5 tools", "look again").await;
    shows("/subagents send 1 more", "Sent to").await;
    rig.settle().await;
    assert_eq!(rig.world.chat.lines().len(), 2);
    shows("/subagents spawn main hang", "Started run").await;
    shows("/subagents kill ALL", "Stopped 1 run").await;
}

#[tokio::test]
async fn stop_ends_the_turn_and_every_child_in_silence() {
    let rig = World::new(obey).start().await;
    assert_has(&command(&rig, "/steer now").await.unwrap_err(), "no turn");
    let turn = rig.tell("a", &doing([spawning("hang"), ("subagent_run", task_json("hang"))])).await;
    rig.asked("hang", 2).await;
    assert_eq!(command(&rig, "/steer now").await.unwrap(), "Steered this turn.");
    assert_eq!(command(&rig, "/stop").await.unwrap(), "Stopped 3 runs.");
    rig.settle().await;
    assert_eq!(rig.outcome(&turn).await.status, Status::Killed);
    assert!(rig.announces(&parent()).await.is_empty() && rig.world.chat.lines().is_empty());
    assert_eq!(rig.outcome(&rig.tell("a", "hello").await).await.output, "done");
}

#[tokio::test]
async fn approvals_are_listed_and_answered_by_command() {
    let world = World::new(obey).agent(|agent| agent.policy.ask = vec!["mark".into()]);
    let rig = world.with(|builder| builder.attended(true)).start().await;
    assert_has(&command(&rig, "/tools").await.unwrap(), "mark (needs approval)");
    rig.child(json!({"task": doing([marking("x")])})).await;
    eventually(async || command(&rig, "/approvals").await.unwrap().contains("wants mark")).await;
    let id = rig.approvals().await.unwrap().remove(0).id;
    command(&rig, &format!("/approvals Allow {id}")).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.marks(), ["x"]);
}

#[tokio::test]
async fn a_wrong_command_says_how_to_mend_it_and_a_path_is_no_command() {
    let rig = World::new(obey).start().await;
    assert_eq!(command(&rig, "/help").await.unwrap().lines().count(), COMMANDS.len());
    for (line, hint) in [
        ("/nope", "/help"),
        ("/subagents steer 1", "<message>"),
        ("/subagents info 9", "list them"),
    ] {
        assert_has(&command(&rig, line).await.unwrap_err(), hint);
    }
    let conversation = rig.snapshot(&parent()).await.unwrap();
    assert!(run_command(&rig, &conversation, "/etc/hosts is a file", None).await.is_none());
}
