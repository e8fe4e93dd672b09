use std::path::PathBuf;

use serde_json::json;
use subagent_core::{Conversation, Runtime, Spawn, Work};
use subagent_protocol::{Route, Task};
use subagent_store::Delivery;
use subagent_testkit::Reply;

use super::{hanging_once, id};
use crate::support::{World, wait_until};

fn database(world: &World) -> PathBuf {
    let files = world.home().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_database =
        |path: &PathBuf| std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"SQLite"));
    files.into_iter().find(is_database).unwrap()
}

/// Acts as a host that shares the store, and leaves the work to the binary.
fn as_host<T>(world: &World, act: impl AsyncFnOnce(&Runtime) -> T) -> T {
    let mut sources = subagent_wiring::Sources::default();
    (sources.home, sources.workspace) = (Some(world.home()), Some(world.workspace()));
    let config = subagent_wiring::Config::load_with(&sources, |_| None).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let wired =
            config.wire(config.open_store().await.unwrap(), Default::default()).await.unwrap();
        act(&wired.builder.work(Work::Nothing).attended(true).build().await.unwrap()).await
    })
}

#[test]
fn approvals_are_answered_from_another_process() {
    for (answer, is_written) in [("allow", true), ("deny", false)] {
        let world = World::new(|request| match request.turn() {
            0 => Reply::call("write", json!({"path": "new.txt", "content": "x"})),
            _ => Reply::text("done"),
        });
        world.configure(|config| config["tools"] = json!({"ask": ["write"]}));
        let spawn = Spawn::blocking(Task::new("g").profile("general"));
        as_host(&world, async |runtime| runtime.spawn(spawn).await.unwrap());
        world.run(&["worker", "--drain"]).exits(0).says("still live: 1");
        world.run(&["approvals", "list"]).prints("new.txt");
        let request = &world.json(&["approvals", "list"])[0];
        world.run(&["approvals", answer, request["id"].as_str().unwrap()]).exits(0);
        world.run(&["worker", "--drain"]).exits(0);
        assert_eq!(world.runs()[0]["status"], "success");
        assert_eq!(world.workspace().join("new.txt").exists(), is_written);
    }
}

#[test]
fn a_dead_message_is_listed_and_retried() {
    let world = World::echoing();
    let turn = as_host(&world, async |runtime| {
        let key = runtime.open(&Conversation::default()).await.unwrap().0.record.key;
        runtime.say(&key, "hello", Some(Route::new("elsewhere", "room"))).await.unwrap()
    });
    world.run(&["worker", "--drain"]).exits(0);
    let dead = Delivery::Dead("no such room".to_owned());
    assert!(as_host(&world, async |runtime| runtime
        .store()
        .settle(turn.as_str(), dead)
        .await
        .unwrap()));
    world.run(&["outbox", "list"]).prints("no such room");
    world.run(&["doctor"]).prints("dead messages: 1");
    world.run(&["outbox", "retry"]).exits(0);
    let listed = world.json(&["outbox", "list"]);
    assert_eq!((&listed[0]["key"], &listed[0]["dead"]), (&json!(turn), &json!(false)));
}

#[test]
fn doctor_names_what_is_wrong() {
    let world = World::echoing();
    world.configure(|config| {
        (config["canvasHost"], config["tools"]) = (json!({}), json!({"deny": ["wirte"]}))
    });
    world.write(".claude/agents/broken.md", [0xff, 0xfe]);
    world.run(&["doctor"]).exits(0).prints("canvasHost").prints("wirte").prints("broken.md");
    world.configure(|config| {
        config["agents"]["defaults"]["subagents"] = json!({"maxSpawnDepth": 9})
    });
    world.run(&["doctor"]).exits(1).prints("maxSpawnDepth");
}

#[test]
fn doctor_clears_the_mark_of_a_wedged_run() {
    let world =
        World::new(
            |request| if request.mentions("once more") { Reply::text("ok") } else { Reply::hang() },
        );
    for (before, command) in [&["run", "g"][..], &["worker"], &["worker"]].into_iter().enumerate() {
        let process = world.spawn(command);
        wait_until(|| world.server.request_count() > before);
        process.signal("KILL");
    }
    world.run(&["worker", "--drain"]).exits(0);
    let run = &world.runs()[0];
    world.run(&["runs", "send", id(run), "once more"]).exits(1).says("doctor --fix");
    world.run(&["doctor", "--fix"]).exits(0).prints(&id(run)[..8]);
    world.run(&["runs", "send", id(run), "once more"]).exits(0).prints("ok");
}

#[test]
fn maintenance_retires_stale_runs_and_resumes_no_other() {
    let world = World::new(|_| Reply::hang());
    for (before, timeout) in ["0", "86400"].into_iter().enumerate() {
        let process = world.spawn(&["run", "g", "--timeout", timeout]);
        wait_until(|| world.server.request_count() > before);
        process.signal("TERM");
    }
    assert_eq!(world.json(&["tasks", "maintenance"])["stale"], json!([]));
    let three_hours_pass = "UPDATE sessions SET touched_at = touched_at - 3 * 3600 * 1000";
    rusqlite::Connection::open(database(&world)).unwrap().execute(three_hours_pass, []).unwrap();
    let statuses = || world.runs().iter().map(|run| run["status"].clone()).collect::<Vec<_>>();
    world.run(&["tasks", "maintenance"]).exits(0).prints("would retire");
    assert_eq!(statuses(), ["running", "running"]);
    world.run(&["tasks", "maintenance", "--apply"]).exits(0);
    assert_eq!(statuses(), ["running", "unknown"]);
    assert_eq!(world.server.request_count(), 2);
}

#[test]
fn doctor_names_a_live_run_that_this_version_cannot_read() {
    let world = World::new(|_| Reply::hang());
    let process = world.spawn(&["run", "g"]);
    wait_until(|| world.server.request_count() > 0);
    process.signal("TERM");
    let run = id(&world.runs()[0])[..8].to_owned();
    let from_a_newer_version = r#"
        INSERT INTO journal SELECT number, journal_length, '{"teleport": {}}' FROM sessions;
        UPDATE sessions SET journal_length = journal_length + 1"#;
    let store = rusqlite::Connection::open(database(&world)).unwrap();
    store.execute_batch(from_a_newer_version).unwrap();

    world.run(&["doctor"]).exits(1).prints(&format!("fail  run {run}")).prints("teleport");
    world.run(&["runs", "kill", &run]).exits(0).prints("is killed");
    world.run(&["doctor"]).exits(0);
}

#[test]
fn pruning_removes_old_runs_with_their_transcripts_and_batches() {
    let world = hanging_once();
    world.run_with_input(&["run", "--tasks", "-"], "{\"goal\":\"g\"}").exits(0);
    world.run(&["runs", "send", id(&world.runs()[0]), "more"]).exits(0);
    let prune = |flags: &[&str]| {
        world.json(&[&["tasks", "maintenance", "--prune-older-than"], flags].concat())["pruned"]
            .take()
    };
    let nothing = json!({"runs": 0, "sessions": 0, "transcripts": 0, "batches": 0, "clients": 0});
    let all = json!({"runs": 2, "sessions": 1, "transcripts": 1, "batches": 1, "clients": 0});
    assert_eq!(prune(&["30d", "--apply"]), nothing);
    assert_eq!(prune(&["0s"]), all);
    assert_eq!(prune(&["0s", "--apply"]), all);
    assert_eq!((prune(&["0s"]), world.runs()), (nothing, vec![]));
}

#[test]
fn an_old_conversation_is_pruned_only_on_request() {
    let world = hanging_once();
    world.run(&["chat", "-m", "hello"]).exits(0);
    let conversations = |flags: &[&str]| {
        let command = ["tasks", "maintenance", "--prune-older-than", "0s"];
        world.json(&[&command, flags].concat())["pruned"]["conversations"].as_u64()
    };
    assert_eq!(conversations(&["--apply"]), None);
    assert_eq!(conversations(&["--prune-conversations"]), Some(1));
    assert_eq!(conversations(&["--prune-conversations", "--apply"]), Some(1));
    assert_eq!(conversations(&["--prune-conversations"]), Some(0));
    world.run(&["chat", "-m", "hello again"]).exits(0);
    world.run(&["tasks", "maintenance", "--prune-conversations"]).exits(2);
}
