//! A run in the background, followed through its events. It needs `ANTHROPIC_API_KEY`.

use subagent::prelude::*;

#[tokio::main]
pub(crate) async fn main() -> subagent::Result<()> {
    let app = Subagent::builder().model("anthropic/claude-sonnet-4-6").start().await?;
    let mut run = app.ask("Read README.md and sum it up.").allow(["read"]).spawn().await?;
    println!("started {}", run.id());
    while let Some(event) = run.next_event().await {
        if let EventKind::Step { step, .. } = event.kind {
            println!("{}: {}", step.name, step.status);
        }
    }
    println!("{}", run.answer().await?);
    app.shutdown().await;
    Ok(())
}
