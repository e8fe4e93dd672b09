//! An answer as a value of your own type. It needs `ANTHROPIC_API_KEY`.

use subagent::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Order {
    item: String,
    /// How many pieces, as a number.
    count: u32,
}

#[tokio::main]
pub(crate) async fn main() -> subagent::Result<()> {
    let app = Subagent::builder().model("anthropic/claude-sonnet-4-6").start().await?;
    let ask = app.ask("What does this customer order?").context("A dozen pears, please.");
    let order = ask.typed::<Order>().await?;
    println!("{} × {}", order.count, order.item);
    app.shutdown().await;
    Ok(())
}
