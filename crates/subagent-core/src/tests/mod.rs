//! The core alone: a store in memory, a scripted model, and tools that only count.

mod extensions;
mod faults;
mod watching;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use subagent_protocol::*;
use subagent_store::SqliteStore;
use subagent_testkit::{Reply, ScriptedModel};

use crate::*;

/// Fails a test that would otherwise hang.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(40), future).await.expect("it never happened")
}

/// What has happened, in order.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn add(&self, line: impl Into<String>) {
        self.0.lock().push(line.into());
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}

/// A model that calls `mark`, then repeats whatever it was told last.
fn marking_model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| match request.turn() {
        0 => Reply::call("mark", "{}"),
        _ => Reply::text(request.last_text()),
    })
}

fn builder(model: &ScriptedModel, log: &Log) -> RuntimeBuilder {
    builder_on(Arc::new(SqliteStore::in_memory().unwrap()), model, log)
}

fn builder_on(store: Arc<SqliteStore>, model: &ScriptedModel, log: &Log) -> RuntimeBuilder {
    let log = log.clone();
    let mark = tool_fn(ToolSpec::new("mark", "Leaves a mark."), move |_, _| {
        log.add("mark");
        async { Ok("marked".to_owned()) }
    });
    RuntimeBuilder::new(store).model(model.clone()).tool(mark)
}

fn task() -> Task {
    Task::new("go").instructions("You mark.").allow(["mark"])
}

async fn run(builder: RuntimeBuilder) -> RunResult {
    let runtime = builder.build().await.unwrap();
    soon(runtime.run(task())).await.unwrap()
}
