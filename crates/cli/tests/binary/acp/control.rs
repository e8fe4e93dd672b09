//! Steering, kills, timeouts, and the death of the runtime.

use serde_json::json;

use super::*;

fn hanging(world: &World) {
    wait_until(|| !logged(world, "hanging").is_empty());
    assert_eq!(survivors(world).len(), 3);
}

#[test]
fn a_steer_cancels_the_turn_at_its_next_step_and_is_the_next_prompt() {
    let Some(world) = world() else { return };
    let chat = world.spawn(&["chat", "-m", &spawn("wait", json!({}))]);
    wait_until(|| !logged(&world, "prompt").is_empty());
    world.run(&["runs", "steer", &last_run(&world), "Try herons."]).exits(0);
    world.write("go", "");
    chat.finish().exits(0);
    announced(&world, 1, &["status=\"success\"", "Earlier: [wait]"]);
    let prompts = logged(&world, "prompt");
    assert!(prompts.len() == 2 && prompts[1].contains("Try herons."), "{prompts:?}");
    assert_eq!((logged(&world, "cancel").len(), logged(&world, "pid").len()), (1, 1));
}

#[test]
fn killing_a_tree_cancels_the_harness_and_ends_all_its_processes() {
    for task in ["hang", "deaf"] {
        let Some(world) = world() else { return };
        configure(&world, |config| {
            config["agents"]["defaults"]["sandbox"] = json!({"mode": "off"});
            config["agents"]["defaults"]["subagents"] = json!({"maxSpawnDepth": 2});
        });
        let order = json!({"task": spawn(task, json!({}))});
        let chat = world.spawn(&["chat", "-m", &format!("sessions_spawn {order}")]);
        hanging(&world);
        wait_until(|| world.run(&["runs", "log", &last_run(&world)]).stdout.contains("Sleep"));
        let orchestrator = world.runs()[1]["run_id"].as_str().unwrap().to_owned();
        world.run(&["runs", "kill", &orchestrator]).exits(0);
        assert_eq!(survivors(&world), [""; 0]);
        assert_eq!(logged(&world, "cancel").len(), 1);
        assert!(world.runs().iter().all(|run| run["status"] == "killed"));
        let partial = world.json(&["runs", "show", &last_run(&world)]).to_string();
        assert!(
            partial.contains("a heron.") && partial.contains("Sleep (unfinished)"),
            "{partial}"
        );
        chat.finish().exits(0);
        announced(&world, 1, &["status=\"killed\""]);
    }
}

#[test]
fn a_kill_withdraws_a_request_that_waits_for_a_person() {
    let Some(world) = world() else { return };
    let _gateway = serve(&world, &spawn("delete", json!({})));
    approval(&world);
    world.run(&["runs", "kill", &last_run(&world)]).exits(0);
    assert_eq!(survivors(&world), [""; 0]);
    announced(&world, 1, &["status=\"killed\""]);
    assert_eq!(logged(&world, "answer"), ["cancelled"]);
    assert_eq!(world.json(&["approvals", "list"]), json!([]));
}

#[test]
fn a_timeout_ends_the_harness() {
    let Some(world) = world() else { return };
    configure(&world, |config| config["acp"]["agents"]["py"] = shell("exec sleep 600"));
    chat(&world, &spawn("look", json!({"runTimeoutSeconds": 2})));
    announced(&world, 1, &["status=\"timeout\"", "timed out after 2 s"]);
    assert_eq!(survivors(&world), [""; 0]);
}

#[test]
fn after_the_runtime_is_killed_nothing_survives_and_the_prompt_is_not_repeated() {
    let Some(world) = world() else { return };
    let first = world.spawn(&["chat", "-m", &spawn("hang", json!({}))]);
    hanging(&world);
    first.signal("KILL");
    wait_until(|| survivors(&world).is_empty());
    world.run(&["chat"]).exits(0);
    announced(&world, 1, &["status=\"error\"", "the runtime restarted", "was not repeated"]);
    assert_eq!(logged(&world, "prompt"), ["hang"]);

    chat(&world, &send("onward"));
    announced(&world, 2, &["status=\"success\"", "Earlier: [hang]"]);
    assert_eq!(logged(&world, "prompt"), ["hang", "onward"]);
    assert!(world.runs()[0]["warnings"].to_string().contains("did not finish"));
}
