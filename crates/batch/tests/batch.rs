//! Batches, as a Rust program uses them.
#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use subagent_batch::{Batch, BatchError};
use subagent_core::{Agent, Runtime, RuntimeBuilder};
use subagent_protocol::{ModelErrorKind, Status, Task};
use subagent_store::{SqliteStore, Store};
use subagent_testkit::{Gate, Reply, ScriptedModel};

async fn runtime(model: &ScriptedModel) -> Runtime {
    Runtime::builder(SqliteStore::in_memory().unwrap()).model(model.clone()).build().await.unwrap()
}

fn tasks(count: u64) -> impl Iterator<Item = Task> {
    (0..count).map(|number| Task::new(format!("task-{number}.")))
}

fn first_is_held_by(gate: &Gate) -> ScriptedModel {
    let gate = gate.clone();
    ScriptedModel::from_fn(move |request| {
        if request.mentions("task-0.") {
            Reply::text("slow").when(&gate)
        } else {
            Reply::text("quick")
        }
    })
}

#[tokio::test]
async fn results_come_as_tasks_end() {
    let gate = Gate::new();
    let runtime = runtime(&first_is_held_by(&gate)).await;
    // A batch can work in a task of its own.
    let work = tokio::spawn(async move {
        let batch = Batch::builder().save(&runtime, tasks(20)).await.unwrap();
        let mut results = batch.run(&runtime).unwrap();
        for _ in 0..19 {
            assert_eq!(results.next().await.unwrap().unwrap().result.output, "quick");
        }
        assert_eq!((results.summary().succeeded, results.summary().left), (19, 1));
        gate.open();
        let last = results.next().await.unwrap().unwrap();
        assert_eq!((last.index, last.line, last.result.output.as_str()), (0, 1, "slow"));
        assert!(results.next().await.unwrap().is_none());
    });
    work.await.unwrap();
}

#[tokio::test]
async fn results_in_order_wait_for_a_slow_task_while_the_rest_run() {
    let gate = Gate::new();
    let runtime = runtime(&first_is_held_by(&gate)).await;
    let batch = Batch::builder().save(&runtime, tasks(300)).await.unwrap();
    let results = batch.run(&runtime).unwrap().in_order().on_finished(move |_, summary| {
        if summary.left == 1 {
            gate.open();
        }
    });
    let all = results.collect().await.unwrap();
    assert!(all.iter().map(|finished| finished.index).eq(0..300));
    assert_eq!((all[0].result.output.as_str(), all[299].result.output.as_str()), ("slow", "quick"));
}

#[tokio::test]
async fn a_batch_that_its_provider_stopped_resumes_with_its_defaults() {
    let is_up = Arc::new(AtomicBool::new(false));
    let seen = is_up.clone();
    let model = ScriptedModel::from_fn(move |request| {
        if !seen.load(Ordering::SeqCst) {
            return Reply::error(ModelErrorKind::Permanent, "no credit");
        }
        Reply::text(request.mentions("You count birds.").to_string())
    });
    let runtime = runtime(&model).await;
    let defaults = Task::default().instructions("You count birds.").allow([""; 0]);
    let batch = Batch::builder().defaults(defaults).save(&runtime, tasks(30)).await.unwrap();
    let id = batch.id().to_uppercase();
    let error = batch.run(&runtime).unwrap().collect().await.unwrap_err();
    assert!(matches!(&error, BatchError::ProviderDown(cause) if cause.contains("no credit")));

    is_up.store(true, Ordering::SeqCst);
    let batch = Batch::find(runtime.store(), &id[..8]).await.unwrap();
    let all = batch.run(&runtime).unwrap().collect().await.unwrap();
    assert_eq!(all.iter().filter(|finished| finished.result.output == "true").count(), 30);
}

#[tokio::test]
async fn a_bad_task_is_named_and_nothing_is_saved() {
    let runtime = runtime(&ScriptedModel::new([])).await;
    let mut free = Task::new("g");
    free.budget.max_tokens = Some(0);
    for (task, message) in [
        (Task::new("g").profile("nobody"), "task 3: unknown profile"),
        (Task::new(" "), "task 3: `goal`"),
        (free, "task 3: `budget.maxTokens`: must be above 0"),
    ] {
        let error = Batch::builder().save(&runtime, tasks(2).chain([task])).await.unwrap_err();
        assert!(error.is_bad_input() && error.to_string().starts_with(message), "{error}");
    }
    let utf16 = b"{\0}\0".as_slice();
    let error = Batch::builder().save_lines(&runtime, "in", utf16).await.unwrap_err();
    assert_eq!(error.to_string(), "in, line 1: is not UTF-8 text; save it as UTF-8");
    let error = Batch::builder().defaults(Task::new("g")).save(&runtime, tasks(1)).await;
    assert!(matches!(error, Err(BatchError::NoDefault("goal"))));
    assert!(Batch::all(runtime.store()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_file_keeps_its_line_numbers() {
    let runtime = runtime(&ScriptedModel::from_fn(|_| Reply::text("done"))).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}{\"goal\":\"一\"}\r\n\r\n{\"goal\":\"二\"}").unwrap();
    let batch = Batch::builder().save_file(&runtime, file).await.unwrap();
    let all = batch.run(&runtime).unwrap().in_order().collect().await.unwrap();
    assert!(all.iter().map(|finished| finished.line).eq([1, 3]));
}

#[tokio::test]
async fn a_batch_does_not_run_in_another_workspace() {
    let store: Arc<dyn Store> = Arc::new(SqliteStore::in_memory().unwrap());
    let builder = || RuntimeBuilder::new(store.clone()).model(ScriptedModel::new([]));
    let batch = Batch::builder().save(&builder().build().await.unwrap(), tasks(1)).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let other = builder().agent(Agent::new("main", folder.path())).build().await.unwrap();
    assert!(matches!(batch.run(&other), Err(BatchError::Elsewhere { .. })));
}

#[tokio::test]
async fn only_an_old_batch_without_live_runs_is_prunable() {
    let gate = Gate::new();
    let model = first_is_held_by(&gate);
    let runtime = runtime(&model).await;
    let store = runtime.store();
    let batch = Batch::builder().save(&runtime, tasks(2)).await.unwrap();
    let id = batch.id().to_owned();
    let mut results = batch.run(&runtime).unwrap();
    assert_eq!(results.next().await.unwrap().unwrap().result.status, Status::Success);
    while gate.arrivals() == 0 {
        tokio::task::yield_now().await;
    }
    assert!(Batch::prunable(store, Duration::ZERO).await.unwrap().is_empty());

    results.kill().await.unwrap();
    assert!(Batch::prunable(store, Duration::MAX).await.unwrap().is_empty());
    let old = Batch::prunable(store, Duration::ZERO).await.unwrap().pop().unwrap();
    old.remove(store).await.unwrap();
    assert!(matches!(Batch::find(store, &id).await, Err(BatchError::UnknownId(_))));
}
