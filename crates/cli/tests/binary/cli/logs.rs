use serde_json::json;

use crate::support::{Finished, Process, World};

const KEY: &str = "sk-key-of-the-mock";

fn run(world: &World, flags: &[&str], rust_log: &str) -> Finished {
    let mut command = world.command(&[flags, &["run", "count"]].concat());
    let finished = Process::start(command.env("RUST_LOG", rust_log), "").finish().exits(0);
    assert_eq!(finished.stdout, "did count\n");
    finished
}

#[test]
fn details_come_only_when_asked_for_and_hold_no_key() {
    let world = World::echoing();
    world.configure(|config| config["models"]["providers"]["mock"]["apiKey"] = json!(KEY));
    assert_eq!(run(&world, &[], "").stderr, "");
    assert_eq!(run(&world, &[], "another_program=trace").stderr, "");

    let verbose = run(&world, &["-vv"], "").says("DEBUG session{key=").says("run ended").stderr;
    assert!(verbose.lines().all(|line| line.contains(" subagent")), "{verbose}");
    assert!(!verbose.contains(KEY), "{verbose}");

    let everything = run(&world, &[], "trace").says("starting").says("hyper").stderr;
    assert!(!everything.contains(KEY), "{everything}");
}

#[test]
fn a_bad_filter_is_named_and_ignored() {
    run(&World::echoing(), &[], "subagent=loud").says("warning: RUST_LOG is ignored");
}
