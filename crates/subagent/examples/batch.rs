//! Many tasks, a few at a time, with their results in order. It needs `ANTHROPIC_API_KEY`.

use subagent::prelude::*;

#[tokio::main]
pub(crate) async fn main() -> subagent::Result<()> {
    let app =
        Subagent::builder().model("anthropic/claude-sonnet-4-6").store("runs.db").start().await?;
    let tasks = ["pear", "plum", "quince"].map(|fruit| Task::new(format!("Describe a {fruit}.")));
    let batch = app.batch(tasks).await?;
    println!("if this is cut short, `find_batch` finds {}", batch.id());
    let mut results = app.run_batch(batch)?;
    while let Some(task) = results.next().await? {
        println!("{}. {}: {}", task.line, task.result.status, task.result.output);
    }
    app.shutdown().await;
    Ok(())
}
