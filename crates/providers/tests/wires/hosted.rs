//! What today's hosted models need.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::*;

async fn body_for(name: &str, mut conversation: Conversation) -> Value {
    let server = polite_server();
    let (provider, id) = name.split_once('/').unwrap();
    let reply = conversation.send(&preset(&server, provider, id)).await.unwrap();
    assert_eq!((reply.warnings, server.request_count()), (vec![], 1));
    last_body(&server)
}

fn at(level: Thinking) -> Conversation {
    Conversation { thinking: Some(level), ..Conversation::new() }
}

#[tokio::test]
async fn models_that_think_by_default_are_asked_for_summaries() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (name, key, expected) in [
        ("anthropic/claude-sonnet-5-5", "thinking", adaptive.clone()),
        ("anthropic/claude-mythos-preview", "thinking", adaptive),
        ("anthropic/claude-opus-4-8", "thinking", Value::Null),
        ("openai/gpt-6-sol", "reasoning", json!({"summary": "auto"})),
        ("openai/gpt-4.1", "reasoning", Value::Null),
    ] {
        assert_eq!(body_for(name, Conversation::new()).await[key], expected, "{name}");
    }
}

#[tokio::test]
async fn a_refused_summary_does_not_cost_the_thinking_level() {
    let message = "Your organization must be verified to generate reasoning summaries.";
    let server = refusing(message, |body| body["reasoning"].get("summary").is_some());
    at(Thinking::High).send(&preset(&server, "openai", "gpt-5.2")).await.unwrap();
    assert_eq!(last_body(&server)["reasoning"], json!({"effort": "high"}));
}

/// Serves one request: `opening`, keep-alives for longer than the stall timeout, then `ending`.
async fn after_long_work(
    wire: Wire,
    id: &str,
    opening: Value,
    ending: Value,
) -> Result<ModelReply, ModelError> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await?;
        let _ = socket.read(&mut [0; 1]).await?;
        socket.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{}", sse(&[opening])).as_bytes()).await?;
        for _ in 0..60 {
            tokio::time::sleep(Duration::from_millis(50)).await;
            socket.write_all(b": ping\n\n").await?;
        }
        socket.write_all((sse(&[ending]) + "data: [DONE]\n\n").as_bytes()).await?;
        socket.read_to_end(&mut Vec::new()).await
    });
    let provider = Provider::builder("lab", wire, url).stall_timeout(Duration::from_secs(2));
    ask(&provider.build().unwrap().model(id)).await
}

#[tokio::test]
async fn a_live_connection_with_an_open_block_is_not_stalled() {
    let block = |kind| {
        let block = json!({"type": kind, "id": "a", "name": "read"});
        json!({"type": "content_block_start", "index": 0, "content_block": block})
    };
    let end_turn = || json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}});
    let item = json!({"type": "response.output_item.added", "item": {"type": "reasoning"}});
    let finish = || json!({"choices": [{"finish_reason": "stop"}]});
    let (thinking, call, reasoning, relayed, idle) = tokio::join!(
        after_long_work(Wire::Messages, "big", block("thinking"), end_turn()),
        after_long_work(Wire::Messages, "big", block("tool_use"), end_turn()),
        after_long_work(Wire::Responses, "big", item, json!({"type": "response.completed"})),
        after_long_work(Wire::ChatCompletions, "anthropic/claude-opus-5", json!({}), finish()),
        after_long_work(Wire::Messages, "big", json!({"type": "message_start"}), end_turn()),
    );
    for outcome in [thinking, call, reasoning, relayed] {
        outcome.unwrap();
    }
    assert!(idle.unwrap_err().message.contains("only keep-alives"));
}

#[tokio::test]
async fn claude_streams_arguments_eagerly_and_gets_no_temperature() {
    let body = body_for("anthropic/claude-sonnet-5", Conversation::new()).await;
    assert_eq!(body["tools"][0]["eager_input_streaming"], true);
    assert_eq!(body.get("temperature"), None);

    let message = "tools.0.custom.eager_input_streaming: Extra inputs are not permitted";
    let relay = refusing(message, |body| body["tools"][0].get("eager_input_streaming").is_some());
    ask(&lab(&relay, Wire::Messages).build().unwrap().model("claude-sonnet-5")).await.unwrap();
}

#[tokio::test]
async fn off_becomes_the_least_thinking_that_the_model_allows() {
    for (id, form) in [("claude-sonnet-5-5", "between_tools"), ("claude-haiku-5-5", "disabled")] {
        let body = body_for(&format!("anthropic/{id}"), at(Thinking::Off)).await;
        assert_eq!(body["thinking"], json!({"type": form}));
    }

    let is_disabled = |body: &Value| body["thinking"]["type"] == "disabled";
    let message = r#"Send {"type": "between_tools"}. Its notes come back as thinking blocks."#;
    let server = refusing(message, is_disabled);
    at(Thinking::Off).send(&preset(&server, "anthropic", "claude-haiku-9")).await.unwrap();
    assert_eq!(last_body(&server)["thinking"], json!({"type": "between_tools"}));

    let message =
        r#""thinking.type.disabled" is not supported. Use adaptive, and skip thinking blocks."#;
    let server = refusing(message, is_disabled);
    let reply = at(Thinking::Off).send(&preset(&server, "anthropic", "claude-opus-5-5")).await;
    assert!(reply.unwrap().warnings[0].ends_with("level off, so minimal is sent"));
    assert_eq!(last_body(&server)["output_config"], json!({"effort": "low"}));
}

#[tokio::test]
async fn a_tool_with_a_combinator_at_its_root_is_accepted_on_every_wire() {
    let server = polite_server();
    for wire in WIRES {
        for key in ["oneOf", "anyOf", "allOf"] {
            let schema = json!({key: [{"properties": {"page_id": {"type": "string"}}}]});
            let tools = vec![ToolSpec::new("move", "Moves a page.").parameters(schema)];
            Conversation { tools, ..Conversation::new() }
                .send(&model(&server, wire))
                .await
                .unwrap();
            assert!(last_body(&server)["tools"].to_string().contains("page_id"));
        }
    }
}

#[tokio::test]
async fn content_may_be_a_list_of_parts() {
    let delta = |content| json!({"choices": [{"delta": {"content": content}}]});
    let text = |text| json!({"type": "text", "text": text});
    let stream = sse(&[
        delta(json!([{"type": "thinking", "thinking": [text("Let me see.")]}])),
        delta(json!([{"type": "thinking", "thinking": []}, text("Par")])),
        delta(json!("is.")),
        delta(Value::Null),
        json!({"choices": [{"finish_reason": "stop"}]}),
    ]);
    let reply = outcome(Wire::ChatCompletions, Reply::raw_sse(stream, 7)).await.unwrap();
    assert_eq!(reply.message.text(), "Paris.");
}

#[tokio::test]
async fn siblings_share_a_cache_key_and_a_breakpoint() {
    let key = async |conversation| {
        body_for("openai/gpt-5.2", conversation).await["prompt_cache_key"].take()
    };
    let first = key(Conversation::new()).await;
    assert!(first.as_str().is_some_and(|key| key.len() <= 64));
    let messages = vec![Message::User("Another goal.".into())];
    assert_eq!(key(Conversation { messages, ..Conversation::new() }).await, first);
    assert_ne!(key(Conversation { system: "Be thorough.", ..Conversation::new() }).await, first);
    assert_ne!(key(Conversation { tools: Vec::new(), ..Conversation::new() }).await, first);

    let body = body_for("openai/gpt-5.6", Conversation::new()).await;
    let marked = json!({"type": "input_text", "text": "Be brief.", "prompt_cache_breakpoint": {"mode": "explicit"}});
    assert_eq!(body["input"][0], json!({"role": "developer", "content": [marked]}));
    assert_eq!(body.get("instructions"), None);

    let relay = refusing("Unknown parameters: prompt_cache_key, prompt_cache_breakpoint", |body| {
        body.to_string().contains("prompt_cache")
    });
    ask(&preset(&relay, "openai", "gpt-5.6")).await.unwrap();
    assert_eq!(last_body(&relay)["instructions"], "Be brief.");
}
