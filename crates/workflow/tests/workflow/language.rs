//! What a script can use.

use std::num::NonZeroUsize;

use serde_json::json;
use subagent_protocol::{Reason, Status, Thinking, Usage};
use subagent_store::RunQuery;
use subagent_testkit::{Gate, Reply};
use subagent_workflow::{CallState, Progress, Script};

use crate::support::{World, echo, finish, goal, launch, start, until, value};

#[tokio::test]
async fn an_agent_gives_text_an_object_or_null_and_the_result_counts_the_nulls() {
    let world = World::new(echo);
    let runtime = world.start().await;
    let source = r#"
        export const meta = { name: "demo", phases: [{ title: "Ask", detail: "three" }, { title: "Idle" }] };
        phase("Ask");
        log("starting", { with: args });
        const schema = { type: "object", required: ["n"] };
        return parallel([
            () => agent("a", { label: "first", agentType: "plugin:explorer", effort: "high" }),
            () => agent('{"n": 1}', { schema, phase: "Typed", allowed_tools: ["write"] }),
            () => agent("fail"),
            () => { throw new Error("boom"); },
        ]);
    "#;
    let result = finish(&runtime, launch(source).args(7)).await;
    assert_eq!(value(&result), json!(["did a", {"n": 1}, null, null]));
    assert_eq!((&*result.slug, &*result.title), ("workflow", "demo"));
    assert_eq!(result.tree_usage.unwrap().output_tokens, 20);
    assert!(result.warnings[0].starts_with("1 of 3 calls gave null: 1 × provider:"), "{result:#?}");
    assert!(result.warnings[1].ends_with("threw, and gave null: 1 × Error: boom"), "{result:#?}");

    let requests = world.model.requests();
    let asked = |wanted| requests.iter().find(|request| goal(request) == wanted).unwrap();
    assert_eq!(
        (asked("a").thinking, &asked("a").tools),
        (Some(Thinking::High), &vec!["read".to_owned()])
    );
    assert_eq!(asked("{\"n\": 1}").tools, ["write"]);

    let progress = Progress::read(&runtime, &result.run_id).await.unwrap();
    let phases = progress.phases();
    let counts =
        Vec::from_iter(phases.iter().map(|phase| (&*phase.title, phase.succeeded, phase.failed)));
    assert_eq!(counts, [("Ask", 1, 1), ("Idle", 0, 0), ("Typed", 1, 0)]);
    assert_eq!(progress.log(), [r#"starting {"with":7}"#]);
    let first = progress.calls().next().unwrap();
    assert_eq!(runtime.result(first.run_id.as_ref().unwrap()).await.unwrap().title, "first");
}

#[tokio::test]
async fn each_item_of_a_pipeline_moves_on_by_itself() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| match goal(request) {
        "slow" => echo(request).when(&held),
        _ => echo(request),
    });
    let runtime = world.start().await;
    let source = r#"
        const second = (previous, item, index) => item === "bad" ? null.field : agent(`${previous} ${item} ${index}`);
        return pipeline(["slow", "quick", "bad"], (item) => agent(item), second, (previous) => previous + "!");
    "#;
    let run = start(&runtime, launch(source)).await;
    until(async || world.count("did quick quick 1") == 1).await;
    gate.open();
    let result = runtime.wait(&run).await.unwrap();
    assert_eq!(value(&result), json!(["did did slow slow 0!", "did did quick quick 1!", null]));
}

#[tokio::test]
async fn children_are_limited_at_once_and_in_all_and_one_slot_is_enough() {
    let world = World::new(|request| echo(request).after(std::time::Duration::from_millis(5)));
    let mut limited =
        launch("return parallel(Array.from({ length: 12 }, (_, n) => () => agent(`n${n}`)))");
    limited.parallel = NonZeroUsize::new(2).unwrap();
    limited.budget.max_runs = Some(10);
    for slots in [8, 1] {
        let runtime = world.builder().max_concurrent(slots).build().await.unwrap();
        let result = finish(&runtime, limited.clone()).await;
        let answers = Vec::from_iter((0..12).map(|n| (n < 10).then(|| format!("did n{n}"))));
        assert_eq!(
            (result.reason, result.structured),
            (Some(Reason::Budget), Some(json!(answers)))
        );
        assert!(
            result.warnings[0].contains("2 × RangeError: the workflow has reached its limit of 10")
        );
        runtime.shutdown().await;
    }
    assert!(world.model.peak_concurrency() <= 2);
}

#[tokio::test]
async fn the_budget_is_read_and_a_spent_one_throws() {
    let world = World::new(echo);
    let runtime = world.start().await;
    let source =
        "await agent('a'); return [budget.total, budget.spent(), String(budget.remaining())]";
    assert_eq!(value(&finish(&runtime, launch(source)).await), json!([null, 10, "Infinity"]));
    let mut limited = launch(source);
    limited.budget.max_tokens = Some(100);
    assert_eq!(value(&finish(&runtime, limited.clone()).await), json!([100, 10, "60"]));

    limited.script = Script::new("job.js", "\nfor (;;) await agent('again');").unwrap();
    let error = finish(&runtime, limited).await.error.unwrap();
    assert!(
        error.starts_with("job.js:2:") && error.ends_with("100 tokens is spent (maxTokens)"),
        "{error}"
    );
    assert_eq!(world.count("again"), 3);
}

#[tokio::test]
async fn a_budget_that_cuts_work_fails_the_run_and_keeps_its_value() {
    // The child `long` needs a second reply, which a budget of 40 tokens does not allow.
    let world = World::new(|request| match (goal(request), request.turn()) {
        ("long", 0) => Reply::call("nothing", json!({})).usage(Usage::new(30, 10)),
        _ => echo(request),
    });
    let runtime = world.start().await;
    for (source, tokens, reason, returned) in [
        ("pipeline(['a', 'b'], (x) => agent(x))", 40, Some(Reason::Budget), json!(["did a", null])),
        ("pipeline(['long'], (x) => agent(x))", 40, Some(Reason::Budget), json!([null])),
        ("pipeline(['a'], (x) => agent(x))", 40, None, json!(["did a"])),
        ("[await agent('long', { budget: { maxTokens: 40 } })]", 1000, None, json!([null])),
    ] {
        let mut limited = launch(&format!("return {source}"));
        limited.parallel = NonZeroUsize::MIN;
        limited.budget.max_tokens = Some(tokens);
        let result = finish(&runtime, limited).await;
        assert_eq!(result.reason, reason, "{source}: {result:#?}");
        assert_eq!(result.partial, reason.map(|_| returned.to_string()), "{source}");
        assert_eq!(result.structured, Some(returned), "{source}");
    }
}

#[tokio::test]
async fn a_workflow_runs_another_one_level_deep() {
    let world = World::new(echo);
    world.write(
        "workspace/.claude/workflows/inner.js",
        "phase('In'); return agent(`inner ${args}`)",
    );
    world.write("home/workflows/deep.js", "return workflow('inner')");
    let runtime = world.start().await;
    let source = r#"
        const message = (error) => error.message;
        return [await workflow("inner", 1), await workflow("deep").catch(message), await workflow("none").catch(message)];
    "#;
    let result = finish(&runtime, launch(source)).await;
    let answers = value(&result);
    assert_eq!(answers[0], "did inner 1");
    assert_eq!(answers[1], "workflow() goes only one level deep");
    assert!(
        answers[2].as_str().unwrap().contains("change, deep, inner, research, review"),
        "{answers}"
    );
    assert_eq!(
        Progress::read(&runtime, &result.run_id).await.unwrap().phases()[0].title,
        "inner: In"
    );
}

#[tokio::test]
async fn a_timeout_fires_unless_it_is_cleared() {
    let world = World::new(echo);
    let source = r#"
        clearTimeout(setTimeout(() => { throw new Error("cleared"); }, 1));
        return new Promise((resolve) => setTimeout(resolve, 20, "woken"));
    "#;
    assert_eq!(value(&finish(&world.start().await, launch(source)).await), "woken");
}

#[tokio::test]
async fn a_script_has_no_clock_chance_or_way_out() {
    let world = World::new(echo);
    let runtime = world.start().await;
    let source = r#"
        const tries = [Date.now, () => new Date(), () => Date(), Math.random, () => new (new Date(0).constructor)()];
        const refused = tries.map((attempt) => { try { attempt(); } catch (error) { return /replayed/.test(error.message); } });
        const absent = ["require", "process", "fetch", "std", "os", "performance"].filter((name) => name in globalThis);
        const imported = await import("fs").then(() => true, () => false);
        return [refused, absent, imported, new Date(0).toISOString(), typeof args, "😀".slice(0, 1)];
    "#;
    let expected = json!([
        [true, true, true, true, true],
        [],
        false,
        "1970-01-01T00:00:00.000Z",
        "undefined",
        "\u{fffd}"
    ]);
    assert_eq!(value(&finish(&runtime, launch(source)).await), expected);
}

#[tokio::test]
async fn no_child_gets_more_than_the_workflow_and_none_can_delegate() {
    let world = World::new(echo);
    let runtime = world.start().await;
    let mut narrowed = launch("return agent('a', { instructions: 'Work.', allowed_tools: ['*'] })");
    narrowed.denied_tools = vec!["write".into()];
    value(&finish(&runtime, narrowed).await);
    let tools = &world.model.requests()[0].tools;
    let has = |name: &str| tools.iter().any(|tool| tool == name);
    assert!(
        has("read") && !has("write") && !has("workflow") && !has("sessions_spawn"),
        "{tools:?}"
    );
}

#[tokio::test]
async fn a_kill_takes_the_children_and_a_killed_child_is_a_null() {
    let world = World::new(echo);
    let runtime = world.start().await;
    let run = start(&runtime, launch("log(await agent('hang')); await agent('hang')")).await;
    let live = async || {
        runtime.store().runs(RunQuery::with(|query| query.recent_ms = Some(0))).await.unwrap()
    };
    until(async || world.count("hang") == 1).await;
    assert!(
        runtime.steer(&run, "hurry").await.unwrap_err().to_string().contains("no model to talk to")
    );
    runtime.kill(live().await[0].id()).await.unwrap();
    until(async || world.count("hang") == 2).await;
    assert_eq!(runtime.kill(&run).await.unwrap().status, Status::Killed);
    assert!(live().await.is_empty());
    let progress = Progress::read(&runtime, &run).await.unwrap();
    assert_eq!(progress.log(), ["null"]);
    assert_eq!(
        Vec::from_iter(progress.calls().map(|call| call.state)),
        [CallState::Failed, CallState::Stopped]
    );
}

#[tokio::test]
async fn children_that_are_left_behind_are_stopped() {
    let world = World::new(echo);
    let runtime = world.start().await;
    let result = finish(&runtime, launch("return Promise.race([agent('hang'), agent('a')])")).await;
    assert_eq!(value(&result), "did a");
    assert!(result.warnings[0].contains("1 of 2 calls unfinished"));
    let mut timed = launch("await agent('hang')");
    timed.timeout = std::time::Duration::from_millis(200);
    assert_eq!(finish(&runtime, timed).await.status, Status::Timeout);
    assert_eq!(runtime.store().backlog(None).await.unwrap().runs, 0);
}
