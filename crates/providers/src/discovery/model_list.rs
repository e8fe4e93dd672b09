//! `GET /models`, to which each kind of server adds keys of its own.

use serde_json::Value;
use subagent_protocol::{Inputs, Prices};

use super::{fetch, items, tokens};
use crate::Provider;
use crate::facts::{self, Facts};
use crate::failure::Failure;
use crate::preset::Dialect;

const WINDOW_POINTERS: [&str; 6] = [
    // llama-server. `n_ctx_train` beside it is what the weights allow, not what the server holds.
    "/meta/n_ctx",
    // vLLM.
    "/max_model_len",
    // OpenRouter.
    "/context_length",
    // Groq.
    "/context_window",
    // Mistral.
    "/max_context_length",
    // Anthropic.
    "/max_input_tokens",
];

pub(super) async fn ask(provider: &Provider, id: &str) -> Result<Facts, Failure> {
    let endpoint = &provider.server.endpoint;
    let list = fetch(provider, endpoint.beside_calls("models"), None).await?;
    let Some(entry) = find(items(&list["data"]), id) else { return Ok(Facts::default()) };
    let mut facts = Facts {
        context_window: WINDOW_POINTERS.iter().find_map(|pointer| tokens(entry.pointer(pointer)?)),
        inputs: inputs(entry),
        ..Facts::default()
    };
    // Other servers have a `pricing` in other units.
    if provider.server.dialect() == Dialect::OpenRouter {
        facts.prices = prices(&entry["pricing"]);
    }
    if is_llama_server(entry) {
        let mut url = endpoint.below_root("props");
        url.query_pairs_mut().append_pair("model", id);
        // A proxy in front of it may pass on only the routes under `/v1`.
        let properties = fetch(provider, url, None).await.unwrap_or_default();
        let window = tokens(&properties["default_generation_settings"]["n_ctx"]);
        facts.context_window = facts.context_window.or(window);
        let sees = properties["modalities"]["vision"].as_bool();
        facts.inputs = sees.map(|sees| facts::inputs(sees, false)).or(facts.inputs);
    }
    Ok(facts)
}

fn find<'a>(entries: &'a [Value], id: &str) -> Option<&'a Value> {
    match entries {
        // With one model loaded, it answers to any id.
        [only] if is_llama_server(only) => Some(only),
        _ => entries.iter().find(|entry| {
            entry["id"] == id || items(&entry["aliases"]).iter().any(|alias| alias == id)
        }),
    }
}

fn is_llama_server(entry: &Value) -> bool {
    entry["owned_by"] == "llamacpp"
}

fn inputs(entry: &Value) -> Option<Inputs> {
    if let Some(kinds) = entry["architecture"]["input_modalities"].as_array() {
        let has = |kind: &str| kinds.iter().any(|listed| listed == kind);
        return Some(facts::inputs(has("image"), has("file")));
    }
    // Mistral's key.
    entry["capabilities"]["vision"].as_bool().map(|sees| facts::inputs(sees, false))
}

/// OpenRouter gives dollars per token, as text. A router such as `openrouter/auto` has negative ones.
fn prices(pricing: &Value) -> Option<Prices> {
    let price = |key: &str| {
        let per_token: f64 = pricing[key].as_str()?.parse().ok()?;
        (per_token >= 0.0).then(|| (per_token * 1e15).round() / 1e9)
    };
    let mut prices = Prices::new(price("prompt")?, price("completion")?);
    prices.cache_read = price("input_cache_read").unwrap_or(prices.input);
    prices.cache_write = price("input_cache_write").unwrap_or(prices.input);
    Some(prices)
}
