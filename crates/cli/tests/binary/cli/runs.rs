use serde_json::json;
use subagent_testkit::{Gate, Reply};

use super::{hanging_once, id};
use crate::support::{World, wait_until};

#[test]
fn the_audit_holds_a_run_as_it_was() {
    let world = World::new(|_| Reply::text("<think>private</think>public"));
    let result =
        world.json(&["run", "g", "--profile", "explorer", "--tier", "focused", "--allow", "read"]);
    world.json(&["profile", "edit", "explorer", "--content", "changed"]);
    let prefix = &id(&result)[..6];
    let audit = world.json(&["runs", "show", prefix]);
    assert_eq!((&audit["kind"], &audit["grant"]["tools"]), (&json!("blocking"), &json!(["read"])));
    assert_eq!(audit["sampling"], json!([{"temperature": 0.2, "top_p": 0.8}]));
    assert_eq!(audit["profile"]["slug"], "explorer");
    assert_ne!(audit["profile"]["content"], "changed");
    world.run(&["runs", "show", prefix]).exits(0).prints("temperature 0.2");
    world.run(&["runs", "list"]).exits(0).prints(prefix);
    assert!(!world.run(&["runs", "log", prefix]).prints("public").stdout.contains("private"));
    world.run(&["runs", "log", prefix, "--raw"]).prints("private");
    assert_eq!(world.json(&["runs", "list", "--status", "error"]), json!([]));
    world.run(&["runs", "show", "zzz"]).exits(2).says("runs list");
    world.run(&["runs", "kill", ""]).exits(2).says("blank");
}

#[test]
fn another_process_can_kill_a_run() {
    let world = hanging_once();
    let process = world.spawn(&["run", "slow"]);
    wait_until(|| world.server.request_count() == 1);
    assert_eq!(world.json(&["runs", "kill", id(&world.runs()[0])])["status"], "killed");
    process.finish().exits(1).says("killed");
}

#[test]
fn another_process_can_steer_a_run_while_it_is_live() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| Reply::text(request.last_text()).when(&held));
    let process = world.spawn(&["run", "g"]);
    wait_until(|| gate.arrivals() == 1);
    let run = &world.runs()[0];
    world.run(&["runs", "steer", id(run), "turn left"]).exits(0);
    gate.open();
    process.finish().exits(0).prints("turn left");
    world.run(&["runs", "steer", id(run), "too late"]).exits(1).says("already over");
}

#[test]
fn send_continues_an_ended_child_and_leaves_the_rest_of_its_scope_alone() {
    let world = hanging_once();
    world.write("tasks.jsonl", "{\"goal\":\"quick\"}\n{\"goal\":\"slow\"}");
    let process = world.spawn(&["run", "--tasks", "tasks.jsonl"]);
    let ended = || world.json(&["runs", "list", "--status", "success"]);
    wait_until(|| world.server.request_count() == 2 && ended() != json!([]));
    process.signal("TERM").exits(130);
    world.run(&["runs", "send", id(&ended()[0]), "once more"]).exits(0).prints("did quick");
    let requests = world.server.requests();
    assert_eq!((requests.len(), requests[2].turn()), (3, 1));
    assert!(requests[2].mentions("once more"));
}

#[test]
fn a_failure_names_the_retry_that_goes_on_and_any_step_can_be_forked() {
    let world = World::new(|request| match request.tool_results().len() {
        0 => Reply::call("glob", json!({"pattern": "*"})),
        _ if request.mentions("turn left") => Reply::text("left"),
        _ if request.mentions("now goes on") => Reply::text("done"),
        _ => Reply::status(401, "no credit"),
    });
    let failed = world.run(&["run", "g"]).exits(1);
    let (_, command) = failed.stderr.split_once("to go on: subagent ").unwrap();
    let command: Vec<_> = command.split_whitespace().collect();
    let first = command[2];
    world.run(&["runs", "show", first]).prints("runs retry").prints("1 ✓ glob");
    world.run(&["runs", "retry", first, "--model", "no/pe"]).exits(2);
    assert_eq!(world.run(&command).exits(0).stdout, "done\n");
    assert_eq!(world.server.request_count(), 3);
    world.run(&command).exits(2).says("fork");
    world
        .run(&["runs", "fork", first, "--at", "1", "turn left"])
        .prints("left")
        .says("not rewound");
    world.run(&["runs", "fork", first, "--at", "2"]).exits(2).says("at most 1");
}

#[test]
fn a_run_and_a_batch_say_what_they_wait_for() {
    for arguments in [&["run", "g"][..], &["run", "--tasks", "tasks.jsonl"]] {
        let world = World::new(|_| Reply::status(429, "slow down").header("retry-after", "600"));
        world.write("tasks.jsonl", "{\"goal\":\"g\"}");
        let process = world.spawn(arguments);
        wait_until(|| world.runs().first().is_some_and(|run| run["status"] == "waiting"));
        world
            .run(&["runs", "show", id(&world.runs()[0])])
            .prints("Waiting for")
            .prints("slow down");
        process.signal("INT").exits(130).says("Waiting for the model mock/m");
    }
}

#[test]
fn a_run_whose_journal_has_an_unknown_entry_is_still_shown() {
    let world = World::echoing();
    let run = world.json(&["run", "hello"])["run_id"].take();
    let store = rusqlite::Connection::open(world.home().join("store.sqlite")).unwrap();
    store
        .execute(r#"UPDATE journal SET entry = '{"teleport": 1}' WHERE position = 3"#, [])
        .unwrap();
    let shown = world.run(&["runs", "show", run.as_str().unwrap()]);
    shown.exits(0).prints("success").says("teleport");
}
