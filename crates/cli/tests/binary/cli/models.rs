//! `models`, and what `run` does with stdin.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use subagent_testkit::Reply;

use crate::support::{Process, World};

#[test]
fn a_listed_model_can_be_saved_and_is_then_used() {
    let world = World::echoing();
    world.configure(|config| {
        config["models"]["providers"]["mock"]["models"] = json!([{"id": "m"}, {
            "id": "big", "contextWindow": 9000, "cost": {"input": 3, "output": 15}, "input": ["image"],
        }]);
    });
    world.run(&["models", "use", "big"]).exits(0).prints("saved mock/big as agents.defaults.model");
    let listed = world.run(&["models", "list", "BIG"]).exits(0).stdout;
    let words: Vec<_> = listed.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(words, ["*", "mock/big", "9000", "3", "15", "text,", "image"]);
    assert_eq!(world.json(&["run", "g"])["model"], "mock/big");

    let mut command = world.command(&["run", "g", "--json"]);
    let result = Process::start(command.env("SUBAGENT_MODEL", "m"), "").finish().exits(0).json();
    assert_eq!(result["model"], "mock/m");
    world.run(&["models", "use", "mock/typo"]).exits(2).says("has: big, m");
}

#[test]
fn a_test_says_at_which_step_a_model_fails() {
    type Step = fn() -> Reply;
    let call: Step = || Reply::call("count_stock", json!({"item": "pears"}));
    let answer: Step = || Reply::text("There are 731.");
    let refusal: Step = || Reply::status(401, "bad key");
    let cases: [([Step; 2], _, _); 6] = [
        ([call, answer], 0, "pass  mock/m"),
        ([refusal, answer], 1, "the request failed"),
        ([answer, answer], 1, "called no tool"),
        ([|| Reply::call("count_stock", "{"), answer], 1, "does not fit the tool"),
        ([call, refusal], 1, "the request with the tool's result failed"),
        ([call, || Reply::text("Many.")], 1, "without the number"),
    ];
    for (replies, code, said) in cases {
        let world = World::new(move |request| replies[request.tool_results().len()]());
        world.run(&["models", "test"]).exits(code).prints(said);
    }
}

#[test]
fn one_passing_fault_does_not_fail_a_test() {
    let has_failed = AtomicBool::new(false);
    let world = World::new(move |request| match request.tool_results().first() {
        None => Reply::call("count_stock", json!({"item": "pears"})),
        Some(_) if !has_failed.swap(true, Ordering::SeqCst) => Reply::status(503, "busy"),
        Some(result) => Reply::text(&result.content),
    });
    assert_eq!(world.json(&["models", "test"])["problem"], json!(null));
}

#[test]
fn stdin_is_the_context_only_when_that_is_asked_for() {
    let world = World::new(|request| Reply::text(request.mentions("+added line").to_string()));
    let run = |arguments: &[&str]| world.run_with_input(arguments, "+added line\n");
    assert_eq!(run(&["run", "review", "--context", "-"]).exits(0).prints("true").stderr, "");
    run(&["run", "review"]).exits(0).prints("false").says("add --context -");
    run(&["run", "-", "--context", "-"]).exits(2).says("only one of");
    assert_eq!(world.run(&["run", "review"]).exits(0).stderr, "");
}
