//! A conversation with an agent that remembers, and may delegate. It needs `ANTHROPIC_API_KEY`.

use subagent::prelude::*;

#[tokio::main]
pub(crate) async fn main() -> subagent::Result<()> {
    let app =
        Subagent::builder().model("anthropic/claude-sonnet-4-6").store("runs.db").start().await?;
    let chat = app.conversation("tour").allow(["subagent_run", "read", "glob", "grep"]).await?;
    println!("{}", chat.say("Have an explorer find out what this project is.").await?);
    println!("{}", chat.say("Now say that in three words.").await?);
    app.shutdown().await;
    Ok(())
}
