//! Ollama cuts a long prompt silently, and says how much it keeps only for a loaded model.

use serde_json::{Value, json};
use subagent_protocol::Inputs;
use tokio::time::timeout;

use super::{PATIENCE, fetch, items, tokens};
use crate::Provider;
use crate::facts::{self, Facts};
use crate::failure::Failure;

/// Ollama's smallest default. Its cloud models are never loaded locally, and get their full window.
pub(crate) fn assumed_window(id: &str) -> u32 {
    if id.ends_with("cloud") { 128_000 } else { 4096 }
}

pub(super) async fn context_window(provider: &Provider, id: &str) -> Result<Facts, Failure> {
    let mut context_window = window_if_loaded(provider, id).await?;
    if context_window.is_none() {
        // A request with no prompt only loads the model, which the coming call needs anyway.
        ask(provider, "generate", Some(json!({"model": id, "stream": false}))).await?;
        context_window = window_if_loaded(provider, id).await?;
    }
    Ok(Facts { context_window, ..Facts::default() })
}

pub(crate) async fn inputs(provider: &Provider, id: &str) -> Result<Inputs, Failure> {
    let asking = timeout(PATIENCE, ask(provider, "show", Some(json!({"model": id}))));
    let shown = asking.await.map_err(|_| Failure::stalled(PATIENCE, "the model's details"))??;
    let sees = items(&shown["capabilities"]).iter().any(|capability| capability == "vision");
    Ok(facts::inputs(sees, false))
}

async fn window_if_loaded(provider: &Provider, id: &str) -> Result<Option<u32>, Failure> {
    let loaded = ask(provider, "ps", None).await?;
    let untagged = |name: &str| name.trim_end_matches(":latest").to_ascii_lowercase();
    let is_wanted = |model: &&Value| model["name"].as_str().map(untagged) == Some(untagged(id));
    let model = items(&loaded["models"]).iter().find(is_wanted);
    Ok(model.and_then(|model| tokens(&model["context_length"])))
}

async fn ask(provider: &Provider, route: &str, body: Option<Value>) -> Result<Value, Failure> {
    fetch(provider, provider.server.endpoint.below_root(&format!("api/{route}")), body).await
}
