//! `workflow`, and the other ways to start one.

use serde_json::{Value, json};
use subagent_protocol::Usage;
use subagent_testkit::{Gate, Reply};

use crate::support::{World, echo, goal, wait_until};
use crate::unattended::programs::Gateway;
use crate::unattended::{git, make_repository, text};

fn goals(world: &World) -> Vec<String> {
    world.server.requests().iter().map(|request| goal(request).to_owned()).collect()
}

fn workflow_id(world: &World) -> String {
    let runs = world.runs();
    text(&runs.iter().find(|run| run["slug"] == "workflow").unwrap()["run_id"]).to_owned()
}

#[test]
fn the_manuals_example_runs_and_is_shown_by_phase() {
    let world = World::new(|request| match goal(request).lines().next().unwrap() {
        "Review a.rs" => Reply::text(r#"{"findings": ["a leak", "a typo"]}"#),
        "Review b.rs" => Reply::text("no JSON"),
        question => Reply::text(json!({"real": question.contains("leak")}).to_string()),
    });
    let manual = include_str!("../../../../docs/workflows.md");
    world.write("audit.js", manual.split("```").nth(1).unwrap().trim_start_matches("js"));
    world.run(&["workflow", "check", "audit.js"]).exits(0).prints("Find, Check");
    let run =
        world.run(&["workflow", "run", "audit.js", "--args", r#"{"files": ["a.rs", "b.rs"]}"#]);
    let run = run.exits(0).says("2 findings").says("1 failed").says("1 of 4 calls gave null");
    assert_eq!(run.json(), json!(["a leak"]));

    let id = workflow_id(&world);
    world.run(&["workflow", "show", &id]).exits(0).prints("Review b.rs").prints("2/2");
    assert_eq!(world.json(&["runs", "show", &id])["structured"], json!(["a leak"]));
    world.run(&["runs", "fork", &id, "--at", "0"]).exits(2).says("error: that is a workflow,");
    world.run(&["runs", "diff", &id]).exits(2).says("error: that is a run that had no worktree");
}

#[test]
fn a_killed_workflow_goes_on_and_an_edited_one_pays_only_for_what_is_new() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| match goal(request) {
        "b" => echo(request).when(&held),
        _ => echo(request),
    });
    world.write("job.js", "await agent('a');\nawait agent('b');\noops();");
    let first = world.spawn(&["workflow", "run", "job.js"]);
    wait_until(|| gate.arrivals() == 1);
    first.signal("KILL");
    gate.open();
    let id = workflow_id(&world);
    let resume = ["workflow", "run", "job.js", "--resume", &id];
    world
        .run(&resume)
        .exits(1)
        .says("error (script)")
        .says("job.js:3:")
        .says("workflow run job.js --resume");

    world.write("job.js", "return (await pipeline(['c', 'b', 'a'], (goal) => agent(goal))).join()");
    let resumed = world.run(&resume).exits(0).says("2 reused");
    assert_eq!(resumed.stdout, "did c,did b,did a\n");
    assert_eq!(goals(&world), ["a", "b", "b", "c"]);
}

#[test]
fn a_spent_budget_exits_1_with_the_report_so_far_and_the_way_on() {
    let world = World::new(|request| echo(request).usage(Usage::new(30, 10)));
    world.write("my job.js", "return (await pipeline(['a', 'b'], (goal) => agent(goal))).join()");
    let run = world.run(&["workflow", "run", "my job.js", "--parallel", "1", "--max-tokens", "40"]);
    let run = run.exits(1).says("40 tokens is spent").says("workflow run 'my job.js' --resume");
    assert_eq!(run.stdout, "did a,\n");

    let listed = world.run(&["runs", "list"]).exits(0).stdout;
    let row = listed.lines().find(|row| row.contains("workflow")).unwrap();
    assert!(row.contains(" 40 "), "{listed}");

    let id = workflow_id(&world);
    std::fs::rename(world.workspace().join("my job.js"), world.workspace().join("b.js")).unwrap();
    world.run(&["runs", "show", &id]).exits(0).prints("--script > ");
    world.run(&["workflow", "run", "b.js", "--resume", &id]).exits(0).prints("did a,did b");
}

#[test]
fn bad_input_is_named() {
    let world = World::echoing();
    world.write(".claude/workflows/broken.js", "\nlet = = 1;");
    world.run(&["workflow", "list"]).exits(0).prints("review").says("broken.js:2:");
    world.run(&["workflow", "check", "broken"]).exits(1).says("broken.js:2:");
    world.run(&["workflow", "run", "reveiw"]).exits(2).says("change, research, review");
    world.run(&["workflow", "run", "gone.js"]).exits(2).says("gone.js");
    world.run(&["workflow", "run", "review", "--args", "{files"]).exits(2).says("--args");
}

#[test]
fn change_gives_each_file_a_branch_that_passed_its_check() {
    let world = World::new(|request| match request.turn() {
        0 if goal(request).contains("file good.txt") => {
            Reply::call("write", json!({"path": "good.txt", "content": "new"}))
        }
        _ => Reply::text("Done."),
    });
    world.configure(|config| config["agents"]["defaults"]["sandbox"] = json!({"mode": "off"}));
    make_repository(&world);
    let args =
        json!({"task": "Renew", "check": "test -f good.txt", "files": ["good.txt", "bad.txt"]});
    let report =
        world.run(&["workflow", "run", "change", "--args", &args.to_string()]).exits(0).json();
    let branch = text(&report["changed"][0]["branch"]);
    assert_eq!(git(&world, &["show", &format!("{branch}:good.txt")]), "new");
    assert_eq!(report["failed"][0]["file"], "bad.txt");
    assert!(text(&report["failed"][0]["error"]).starts_with("check:"), "{report}");
}

#[test]
fn the_built_in_workflows_report_what_was_done_before_a_limit() {
    let finding = json!({"line": 1, "severity": "low", "problem": "a typo"});
    let world = World::new(move |_| Reply::text(json!({"findings": [finding]}).to_string()));
    world.configure(|config| config["agents"]["defaults"]["sandbox"] = json!({"mode": "off"}));
    make_repository(&world);
    let one_child = |name, args: &str| {
        let run = world.run(&["workflow", "run", name, "--args", args, "--max-runs", "1"]);
        run.exits(1).says("error (budget)").says(&format!("workflow run {name} --resume")).json()
    };
    let review = one_child("review", r#"{"files": ["a.txt"]}"#);
    assert_eq!(review["unchecked"][0]["problem"], "a typo", "{review}");
    assert_eq!(review["unread"], json!([]));

    let change = one_child("change", r#"{"task": "t", "check": "true", "files": ["a", "b"]}"#);
    assert_eq!([&change["unchanged"][0]["file"], &change["failed"][0]["file"]], ["a", "b"]);
}

#[test]
fn the_gateway_starts_a_workflow_and_pages_through_its_calls() {
    let world = World::echoing();
    let gateway = Gateway::start(&mut world.command(&["serve"]));
    let script = "phase('Ask'); log('begun'); return pipeline(args, (goal) => agent(goal))";
    let body = json!({"script": script, "args": ["a", "b", "c"]}).to_string();
    let (status, accepted) = gateway.request("POST", "/v1/workflows", &body);
    assert_eq!(status, 202, "{accepted}");
    let accepted: Value = serde_json::from_str(&accepted).unwrap();
    let path = format!("/v1/runs/{}", text(&accepted["run_id"]));
    assert_eq!(gateway.get(&format!("{path}?wait=60"))["status"], "success");

    let first = gateway.get(&format!("{path}/workflow?limit=2"));
    assert_eq!(first["run"]["structured"], json!(["did a", "did b", "did c"]));
    assert_eq!((&first["phases"][0]["succeeded"], &first["log"]), (&json!(3), &json!(["begun"])));
    let last = gateway.get(&format!("{path}/workflow?after={}", first["next"]));
    assert_eq!((&last["calls"][0]["label"], &last["next"]), (&json!("c"), &Value::Null));
    assert!(
        gateway
            .request("GET", &format!("{path}/tree"), "")
            .1
            .contains(text(&last["calls"][0]["run_id"]))
    );
    assert_eq!(gateway.get("/v1/workflows")["workflows"][0]["name"], "change");
    assert_eq!(gateway.request("POST", "/v1/workflows", r#"{"name": "none"}"#).0, 400);
}
