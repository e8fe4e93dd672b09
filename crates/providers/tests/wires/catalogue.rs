//! Windows, prices and input kinds: stated, catalogued, or reported by the server.

use serde_json::json;
use subagent_protocol::{Prices, Usage};
use subagent_providers::Preset;

use crate::*;

fn hosted(name: &str) -> Provider {
    Provider::preset(name).unwrap().build().unwrap()
}

fn listing(entry: Value) -> MockServer {
    polite_server()
        .describing("/v1/models", json!({"data": [{"id": "other", "max_model_len": 9}, entry]}))
}

fn as_list(prices: Option<Prices>) -> Option<[f64; 4]> {
    prices.map(|prices| [prices.input, prices.output, prices.cache_read, prices.cache_write])
}

#[test]
fn hosted_models_have_their_windows_prices_and_inputs() {
    for (name, window, prices, image, pdf) in [
        ("anthropic/claude-sonnet-5", 1_000_000, Some([2.0, 10.0, 0.2, 2.5]), true, true),
        ("anthropic/claude-haiku-4-5-20251001", 200_000, Some([1.0, 5.0, 0.1, 1.25]), true, true),
        ("anthropic/claude-opus-9", 1_000_000, None, true, true),
        ("openai/gpt-6-sol", 922_000, Some([2.0, 10.0, 0.2, 2.5]), true, true),
        ("openai/gpt-5.2", 272_000, Some([1.75, 14.0, 0.175, 1.75]), true, true),
        ("dashscope/qwen3-vl-plus", 128_000, None, true, false),
        ("groq/unheard-of", 128_000, None, false, false),
    ] {
        let (provider, id) = name.split_once('/').unwrap();
        let info = hosted(provider).model(id).info().clone();
        assert_eq!((info.context_window, as_list(info.prices)), (Some(window), prices), "{name}");
        assert_eq!((info.inputs.image, info.inputs.pdf), (image, pdf), "{name}");
    }
    assert_eq!(hosted("deepseek").model("deepseek-flash").info().context_window, Some(1_000_000));
}

#[test]
fn a_service_with_no_preset_is_known_by_its_address() {
    let info = |url| {
        let provider = Provider::builder("work", Wire::Responses, url).build().unwrap();
        provider.model("gpt-5.2").info().clone()
    };
    let azure = info("https://example.openai.azure.com/openai/v1");
    assert_eq!((azure.context_window, azure.prices.unwrap().output), (Some(272_000), 14.0));
    assert_eq!(info("https://relay.test/v1").prices, None);
}

#[test]
fn every_listed_model_has_prices_and_a_line_means_its_newest() {
    for preset in Preset::ALL {
        let provider = hosted(preset.name);
        let ids = provider.known_ids();
        assert_eq!(
            ids.is_empty(),
            ["ollama", "dashscope"].contains(&preset.name),
            "{}",
            preset.name
        );
        for id in ids {
            assert!(provider.model(&id).info().prices.is_some(), "{}/{id}", preset.name);
        }
    }
    assert_eq!(hosted("anthropic").find_id("Sonnet").unwrap(), "claude-sonnet-5-5");
    assert_eq!(hosted("openrouter").find_id("opus").unwrap(), "anthropic/claude-opus-5.5");
    assert_eq!(hosted("openai").find_id("gpt-5.2").unwrap(), "gpt-5.2");
    assert_eq!(["haiku", "claude-opus-5"].map(|name| hosted("google").find_id(name)), [None, None]);
}

#[tokio::test]
async fn a_reply_is_priced_with_its_cache_use_and_its_length() {
    // Haiku 5.5 costs five times as much above 100,000 tokens.
    for (input, expected) in [(100_000, 0.004), (200_000, 0.07)] {
        let mut usage = Usage::new(input, 1000);
        usage.cache_read_tokens = 75_000;
        usage.cache_write_tokens = 10_000;
        let server = MockServer::from_fn(move |_| Reply::text("Hi.").usage(usage));
        let model = preset(&server, "anthropic", "claude-haiku-5-5");
        let cost = ask(&model).await.unwrap().usage.unwrap().cost_usd.unwrap();
        assert!((cost - expected).abs() < 1e-9, "{cost}");

        // Stated prices are the runtime's to apply.
        let stated = model.with_prices(Prices::new(7.0, 8.0));
        assert_eq!(ask(&stated).await.unwrap().usage.unwrap().cost_usd, None);
        assert_eq!(stated.info().prices, Some(Prices::new(7.0, 8.0)));
    }
}

#[tokio::test]
async fn only_openrouter_is_believed_about_its_cost() {
    let upstream = json!({"upstream_inference_cost": 2.0});
    for (name, mut usage, expected) in [
        ("openrouter", json!({"cost": 0.25, "cost_details": upstream}), Some(0.25)),
        (
            "openrouter",
            json!({"cost": 0.25, "cost_details": upstream, "is_byok": true}),
            Some(2.25),
        ),
        ("groq", json!({"cost": 0.25}), None),
        ("groq", json!({"cost": {"total_cost": 0.25}}), None),
    ] {
        usage["prompt_tokens"] = 10.into();
        let stream = sse(&[json!({"choices": [{"finish_reason": "stop"}], "usage": usage})]);
        let server = MockServer::new([Reply::raw_sse(stream, 64)]);
        let model = preset(&server, name, "a/b").with_prices(Prices::new(1.0, 1.0));
        assert_eq!(ask(&model).await.unwrap().usage.unwrap().cost_usd, expected, "{usage}");
    }
}

#[tokio::test]
async fn llama_server_tells_its_window_and_whether_it_sees() {
    let list = serde_json::from_str(include_str!("fixtures/llama-server/models.json")).unwrap();
    let server = polite_server()
        .describing("/v1/models", list)
        .describing("/props", json!({"modalities": {"vision": true}}));
    for wire in WIRES {
        let info = model(&server, wire).describe().await;
        assert_eq!((info.context_window, info.inputs.image), (Some(1024), true));
    }
}

#[tokio::test]
async fn what_is_stated_wins_over_the_catalogue_which_wins_over_the_server() {
    let server = listing(json!({"id": "gpt-4o", "max_model_len": 5000}));
    let catalogued = preset(&server, "openai", "gpt-4o");
    assert_eq!(catalogued.context_window().await, Some(128_000));
    assert_eq!(catalogued.with_context_window(7000).describe().await.context_window, Some(7000));
    assert_eq!(server.connection_count(), 0);

    let own = lab(&server, Wire::ChatCompletions).build().unwrap();
    assert_eq!(own.model("gpt-4o").context_window().await, Some(5000));
    assert_eq!(own.model("unlisted").context_window().await, None);
    assert_eq!(model(&polite_server(), Wire::Responses).context_window().await, None);
}

#[tokio::test]
async fn openrouter_describes_a_model_that_is_newer_than_the_catalogue() {
    let server = listing(json!({
        "id": "acme/new", "context_length": 64_000,
        "architecture": {"input_modalities": ["text", "image", "file"]},
        "pricing": {"prompt": "0.000003", "completion": "0.000015", "input_cache_read": "0.0000003"},
    }));
    let info = preset(&server, "openrouter", "acme/new").describe().await;
    assert_eq!(
        (info.context_window, as_list(info.prices)),
        (Some(64_000), Some([3.0, 15.0, 0.3, 3.0]))
    );
    assert!(info.inputs.image && info.inputs.pdf);
}

#[tokio::test]
async fn ollama_tells_whether_a_model_sees() {
    let server = polite_server()
        .describing("/api/ps", json!({"models": [{"name": "tiny", "context_length": 2048}]}))
        .describing("/api/show", json!({"capabilities": ["completion", "vision"]}));
    let info = preset(&server, "ollama", "tiny").describe().await;
    assert_eq!((info.context_window, info.inputs.image), (Some(2048), true));
}

#[test]
fn retired_models_are_not_listed_and_gemma_has_its_own_window() {
    let ids = ["openai", "anthropic", "google"].map(|name| hosted(name).known_ids()).concat();
    for id in ["ada", "curie", "text-davinci-003", "claude-v1", "gemma-2-27b-it"] {
        assert!(!ids.contains(&id.into()), "{id}");
    }
    assert!(ids.contains(&"gpt-5.2".into()));
    assert_eq!(hosted("google").model("gemma-2-27b-it").info().context_window, Some(8192));
}
