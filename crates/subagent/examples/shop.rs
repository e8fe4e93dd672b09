//! A model that answers with a tool of your own. It needs `ANTHROPIC_API_KEY`.

use subagent::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Stock {
    item: String,
}

#[tokio::main]
pub(crate) async fn main() -> subagent::Result<()> {
    let app = Subagent::builder()
        .model("anthropic/claude-sonnet-4-6")
        .store("runs.db")
        .tool(tool("stock", "Counts an item in stock.", async |s: Stock| {
            Ok(format!("7 {}", s.item))
        }))
        .start()
        .await?;
    let answer = app.ask("How many pears are left?").allow(["stock"]).await?;
    println!("{answer}");
    app.shutdown().await;
    Ok(())
}
