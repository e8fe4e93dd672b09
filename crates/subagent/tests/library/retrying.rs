//! Retries, forks, and the commands that are turns.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use subagent::batch::Batch;
use subagent::prelude::*;
use subagent::protocol::{Model, Prices, Reason, Usage};
use subagent::serde_json::{self, Value};
use subagent::{Changes, Fork};
use subagent_testkit::{Reply, Request, ScriptedModel};

use crate::World;

fn write(number: usize) -> Reply {
    Reply::call("write", json!({"path": format!("{number}.txt"), "content": "x"}))
}

/// Writes three files and answers, but fails after the second until the flag is set.
fn failing_midway() -> (World, Arc<AtomicBool>) {
    let is_mended = Arc::new(AtomicBool::new(false));
    let seen = is_mended.clone();
    let world = World::new(move |request| match request.tool_results().len() {
        2 if !seen.load(Ordering::SeqCst) => Reply::error(ModelErrorKind::Permanent, "no credit"),
        3 => Reply::text("done").usage(Usage::new(10, 0)),
        steps => write(steps + 1).usage(Usage::new(10, 0)),
    });
    (world, is_mended)
}

fn last_request(world: &World) -> Request {
    world.model.requests().pop().unwrap()
}

#[tokio::test]
async fn a_retry_repeats_no_step_and_only_the_latest_run_has_one() {
    let (world, is_mended) = failing_midway();
    let app = world.start().await;
    let failed = app.ask("Write.").allow(["write"]).result().await.unwrap();
    assert_eq!((failed.status, failed.steps.len()), (Status::Error, 2));
    std::fs::remove_file(world.path("1.txt")).unwrap();
    is_mended.store(true, Ordering::SeqCst);

    let retried = app.retry(&failed.run_id, Changes::default()).await.unwrap();
    let result = retried.result().await.unwrap();
    assert_eq!((result.output.as_str(), result.steps.len()), ("done", 1));
    assert_eq!(result.session_key, failed.session_key);
    assert!(!std::fs::exists(world.path("1.txt")).unwrap());

    let again = app.retry(&failed.run_id, Changes::default()).await.unwrap_err().to_string();
    assert!(again.contains(retried.id().as_str()) && again.contains("fork"), "{again}");
    let done = retried.retry(Changes::default()).await.unwrap_err().to_string();
    assert!(done.contains("succeeded"), "{done}");
}

#[tokio::test]
async fn a_run_that_used_its_iterations_goes_on_with_a_new_limit_and_its_tools() {
    let world = World::new(|request| match request.tool_results().len() {
        _ if request.last_text().contains("limit on tool calls") => Reply::text("not yet"),
        4 => Reply::text("done"),
        steps => write(steps + 1),
    });
    let app = world.start().await;
    let mut task = Task::new("Write.").instructions("You write.").allow(["write"]);
    task.max_loop_iterations = Some(1);
    let failed = app.ask_task(task).result().await.unwrap();
    assert_eq!(failed.reason, Some(Reason::MaxIterations));
    let retried = app.retry(&failed.run_id, Changes::default().max_iterations(5)).await.unwrap();
    assert_eq!(retried.answer().await.unwrap(), "done");
}

#[tokio::test]
async fn another_model_loses_what_its_policy_denies_and_needs_prices_for_a_cost_limit() {
    let mut world = World::new(|_| Reply::error(ModelErrorKind::Permanent, "no credit"));
    world.model = world.model.with_prices(Prices::new(1.0, 1.0));
    let other = ScriptedModel::from_fn(|_| Reply::text("done")).named("other/m");
    let policy = "{tools: {byProvider: {other: {deny: ['write']}}}}";
    let app =
        world.builder().custom_model(other.clone()).config_text(policy).start().await.unwrap();
    let mut task = Task::new("Go.").instructions("You go.").allow(["read", "write"]);
    task.model = Some(Model::info(&world.model).name.clone());
    let change = Changes::default().model("other/m");

    let failed = app.ask_task(task.clone()).result().await.unwrap();
    let retried = app.retry(&failed.run_id, change.clone()).await.unwrap().result().await.unwrap();
    assert_eq!((retried.output.as_str(), retried.model.as_str()), ("done", "other/m"));
    assert_eq!(other.requests()[0].tools, ["read"]);
    assert_eq!(retried.warnings, ["with other/m, the run no longer has: write"]);

    task.budget.max_cost_usd = Some(1.0);
    let failed = app.ask_task(task).result().await.unwrap();
    let error = app.retry(&failed.run_id, change).await.unwrap_err().to_string();
    assert!(error.contains("has no prices"), "{error}");
}

#[tokio::test]
async fn a_fork_has_the_history_up_to_its_step_and_closes_the_calls_after_it() {
    let world = World::new(|request| match request.turn() {
        0 => write(1).and_call("write", json!({"path": "2.txt", "content": "x"})),
        _ if request.mentions("Turn left.") => Reply::text("left"),
        _ => Reply::text("straight"),
    });
    let app = world.start().await;
    let source = app.ask("Write.").allow(["write"]).result().await.unwrap();
    let fork = app.fork(&source.run_id, Fork::at(1).message("Turn left.")).await.unwrap();
    let result = fork.result().await.unwrap();
    assert_eq!(result.output, "left");
    assert_ne!(result.session_key, source.session_key);
    assert!(result.warnings[0].contains("not rewound"));
    let request = last_request(&world);
    let failed: Vec<_> = request.tool_results().iter().map(|result| result.is_error).collect();
    assert_eq!(failed, [false, true]);
    assert!(!request.mentions("straight"));

    let afresh = app.fork(&source.run_id, Fork::at(0)).await.unwrap().result().await.unwrap();
    assert_eq!((afresh.output.as_str(), afresh.steps.len()), ("straight", 2));
    let error = app.fork(&source.run_id, Fork::at(3)).await.unwrap_err().to_string();
    assert!(error.contains("at most 2"), "{error}");
}

#[tokio::test]
async fn a_resumed_line_goes_on_where_it_stopped_and_the_total_counts_every_attempt() {
    let (world, is_mended) = failing_midway();
    let app = world.start().await;
    let task = Task::new("Write.").instructions("You write.").allow(["write"]);
    let batch = app.batch([task]).await.unwrap();
    let id = batch.id().to_owned();
    app.run_batch(batch).unwrap().collect().await.unwrap();
    for (mended, status, tokens) in
        [(false, Status::Error, 20), (true, Status::Success, 40), (true, Status::Success, 40)]
    {
        is_mended.store(mended, Ordering::SeqCst);
        let batch = Batch::find(app.runtime().store(), &id).await.unwrap();
        let mut results = app.run_batch(batch).unwrap();
        assert_eq!(results.next().await.unwrap().unwrap().result.status, status);
        assert_eq!(results.summary().usage.input_tokens, tokens);
    }
}

#[tokio::test]
async fn a_retried_turn_keeps_its_steps_and_is_told_so_once() {
    let (world, is_mended) = failing_midway();
    let app = world.start().await;
    let chat = app.conversation("a").allow(["write"]).await.unwrap();
    assert!(chat.retry().await.unwrap_err().to_string().contains("nothing to retry"));
    chat.say("Write three files.").await.unwrap_err();
    chat.retry().await.unwrap().answer().await.unwrap_err();
    is_mended.store(true, Ordering::SeqCst);
    let result = chat.retry().await.unwrap().result().await.unwrap();
    assert_eq!((result.output.as_str(), result.steps.len()), ("done", 1));
    let requests = world.model.requests();
    let asked = requests[requests.len() - 2].last_text();
    assert_eq!(asked.matches("do not repeat them").count(), 1, "{asked}");
    assert!(asked.contains("Write three files."), "{asked}");
}

#[tokio::test]
async fn a_refused_message_is_sent_again_only_on_purpose_and_never_after_a_fresh_start() {
    let world = World::new(|request| match request.last_text().as_str() {
        "Bad." => Reply::error(ModelErrorKind::Permanent, "refused"),
        _ => Reply::text("fine"),
    });
    let app = world.start().await;
    let chat = app.conversation("a").await.unwrap();
    chat.say("Good.").await.unwrap();
    chat.say("Bad.").await.unwrap_err();
    chat.compact("").await.unwrap();
    let asked = world.model.request_count();
    chat.retry().await.unwrap().answer().await.unwrap_err();
    assert_eq!(world.model.requests()[asked].last_text(), "Bad.");
    chat.clear().await.unwrap();
    chat.retry().await.unwrap_err();
    chat.say("Hello.").await.unwrap();
    assert_eq!(last_request(&world).messages.len(), 1);
}

/// The arguments of the call of `subagent_run` that `text` names.
fn named_call(text: &Value) -> Value {
    let (_, call) = text.as_str().unwrap().rsplit_once("subagent_run ").unwrap();
    serde_json::from_str(&call[..=call.find('}').unwrap()]).unwrap()
}

#[tokio::test]
async fn the_results_of_256_tasks_fit_a_small_window_and_each_cut_names_a_call_that_works() {
    let mut world = World::new(|request| {
        if !request.offers("subagent_run") {
            return Reply::text("word ".repeat(200) + "end");
        }
        let results = request.tool_results();
        let Some(first) = results.first() else {
            let task = json!({"goal": "g", "slug": "explorer"});
            return Reply::call("subagent_run", json!({"tasks": vec![task; 256]}));
        };
        if results.len() > 1 {
            return Reply::text("read");
        }
        let page: Value = serde_json::from_str(&first.content).unwrap();
        Reply::call("subagent_run", named_call(&page["more"]))
            .and_call("subagent_run", named_call(&page["results"][0]["output"]))
    });
    world.model = world.model.with_context_window(16_000);
    let config = "{agents: {defaults: {subagents: {budget: {maxRuns: 300}}}}}";
    let app = world.builder().config_text(config).start().await.unwrap();
    let chat = app.conversation("a").allow(["subagent_run"]).await.unwrap();
    assert_eq!(chat.say("Go.").await.unwrap(), "read");

    let mut pages: Vec<Value> = Vec::new();
    for entry in app.runtime().journal(chat.key()).await.unwrap() {
        let entry = json!(entry);
        if let Some(content) = entry["result"]["content"].as_str() {
            assert!(content.len() <= 16_000);
            pages.push(serde_json::from_str(content).unwrap());
        }
    }
    assert_eq!(pages[0]["statuses"], json!({"success": "0-255"}));
    assert_eq!(pages[1]["results"][0]["index"], pages[0]["results"].as_array().unwrap().len());
    let start = pages[0]["results"][0]["output"].as_str().unwrap().split("\n[cut").next().unwrap();
    assert_eq!(start.to_owned() + pages[2]["text"].as_str().unwrap(), "word ".repeat(200) + "end");
}
