use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use subagent_protocol::{Effect, Tool, ToolContext, ToolError, ToolSpec};
use subagent_typed_tool::{parameters, tool, tool_with_context};

#[derive(Deserialize, JsonSchema)]
struct Stock {
    item: String,
}

async fn call(tool: &impl Tool, arguments: Value) -> Result<String, ToolError> {
    tool.call(ToolContext::new("shop"), arguments).await
}

#[tokio::test]
async fn a_closure_is_a_tool() {
    let stock = tool("stock", "Counts.", async |s: Stock| Ok(format!("7 {}", s.item)));
    let stock = stock.effect(Effect::Read).set("shop").timeout(Duration::from_secs(1));
    let spec = ToolSpec::new("stock", "Counts.").parameters(parameters::<Stock>());
    assert_eq!(
        *stock.spec(),
        spec.effect(Effect::Read).set("shop").timeout(Duration::from_secs(1))
    );
    assert_eq!(call(&stock, json!({"item": "pears"})).await.unwrap(), "7 pears");
    let refusal = ToolError::new("`item`: is required and must be a string");
    assert_eq!(call(&stock, json!({})).await, Err(refusal));
}

#[tokio::test]
async fn calls_share_what_the_closure_captured() {
    let basket = Arc::new(Mutex::new(Vec::new()));
    let add = tool("add", "Adds.", async move |s: Stock| {
        tokio::task::yield_now().await;
        let mut items = basket.lock().unwrap();
        items.push(s.item);
        Ok(items.join(", "))
    });
    call(&add, json!({"item": "pears"})).await.unwrap();
    assert_eq!(call(&add, json!({"item": "figs"})).await.unwrap(), "pears, figs");
}

#[tokio::test]
async fn the_model_reads_an_error_with_its_causes() {
    #[derive(Debug, thiserror::Error)]
    #[error("the shelf is unreadable")]
    struct Shelf(#[source] std::num::ParseIntError);

    let count = tool("count", "Counts.", |s: Stock| async move {
        if s.item.is_empty() {
            return Err("name an item".into());
        }
        Ok(s.item.parse::<u8>().map_err(Shelf)?.to_string())
    });
    assert_eq!(call(&count, json!({"item": ""})).await, Err(ToolError::new("name an item")));
    let expected = ToolError::new("the shelf is unreadable: invalid digit found in string");
    assert_eq!(call(&count, json!({"item": "x"})).await, Err(expected));
}

#[tokio::test]
async fn a_tool_can_take_its_context_and_no_arguments() {
    let place = tool_with_context("where", "Says where.", async |context: ToolContext, (): ()| {
        Ok(context.workspace.display().to_string())
    });
    assert_eq!(call(&place, json!({})).await.unwrap(), "shop");
}
