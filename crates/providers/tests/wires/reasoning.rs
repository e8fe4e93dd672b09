//! Thinking levels, and the provider blocks that come of them.

use serde_json::json;
use subagent_protocol::{ModelErrorKind, Part};

use crate::*;

fn thinking_server() -> MockServer {
    let reply = Reply::call("read", "{}").and_call("read", "{}").thinking("Let me see.");
    MockServer::from_fn(move |_| reply.clone())
}

#[tokio::test]
async fn blocks_go_back_to_their_model_and_to_no_other() {
    for wire in WIRES {
        let (server, mut conversation) =
            (thinking_server().demanding_reasoning(), Conversation::new());
        for _ in 0..3 {
            conversation.send(&model(&server, wire)).await.unwrap();
        }
        assert_eq!(server.rejections(), [""; 0]);
        assert_eq!(last_body(&server).to_string().matches("Let me see.").count(), 2);

        let other = thinking_server();
        conversation.send(&lab(&other, wire).build().unwrap().model("small")).await.unwrap();
        let body = last_body(&other).to_string();
        assert!(!body.contains("Let me see.") && !body.contains("signed-"), "{body}");
    }
}

#[tokio::test]
async fn an_altered_block_is_a_rejected_signature() {
    for wire in WIRES {
        let (server, mut conversation) = (thinking_server(), Conversation::new());
        conversation.send(&model(&server, wire)).await.unwrap();
        let altered = serde_json::to_string(&conversation.messages).unwrap().replace("see", "be");
        conversation.messages = serde_json::from_str(&altered).unwrap();
        let error = conversation.send(&model(&server, wire)).await.unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::RejectedSignature);
    }
}

#[tokio::test]
async fn foreign_history_gets_stand_ins_where_blocks_are_demanded() {
    let foreign = async || {
        let mut conversation = Conversation::new();
        conversation.send(&model(&thinking_server(), Wire::Messages)).await.unwrap();
        conversation
    };
    let server = thinking_server();
    foreign().await.send(&preset(&server, "deepseek", "deepseek-flash")).await.unwrap();
    assert_eq!(last_body(&server)["messages"][2]["reasoning_content"], " ");
    foreign().await.send(&preset(&server, "google", "gemini-3-pro")).await.unwrap();
    assert_eq!(
        last_body(&server)["messages"][2]["tool_calls"][0]["extra_content"],
        json!({"google": {"thought_signature": "skip_thought_signature_validator"}})
    );

    // Behind a relay, the demand is learned from the refusals.
    let relay = thinking_server().demanding_reasoning();
    foreign().await.send(&model(&relay, Wire::ChatCompletions)).await.unwrap();
    assert_eq!(relay.rejections().len(), 2);
}

#[tokio::test]
async fn openrouter_reasoning_fragments_are_joined() {
    let detail = |detail| json!({"choices": [{"delta": {"reasoning_details": [detail]}}]});
    let encrypted = json!({"type": "reasoning.encrypted", "index": 0, "data": "xyz"});
    let stream = sse(&[
        detail(json!({"type": "reasoning.text", "index": 0, "text": "Let "})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "me.", "signature": "s"})),
        json!({"choices": [{"delta": {"content": "Hi."}}]}),
        detail(encrypted.clone()),
        json!({"choices": [{"finish_reason": "stop"}]}),
    ]);
    let server = MockServer::new([Reply::raw_sse(stream, 1), Reply::text("Bye.")]);
    let (model, mut conversation) = (preset(&server, "openrouter", "a/b"), Conversation::new());
    let reply = conversation.send(&model).await.unwrap();
    assert!(matches!(reply.message.parts[..], [Part::ProviderBlock(_), Part::Text(_)]));
    conversation.messages.push(Message::User("More.".into()));
    conversation.send(&model).await.unwrap();
    let text = json!({"type": "reasoning.text", "index": 0, "text": "Let me.", "signature": "s"});
    assert_eq!(last_body(&server)["messages"][2]["reasoning_details"], json!([text, encrypted]));
}

#[tokio::test]
async fn levels_are_put_in_each_providers_words() {
    use Thinking::*;
    let server = MockServer::from_fn(|_| Reply::text("Hi."));
    let budget = |tokens| json!({"thinking": {"type": "enabled", "budget_tokens": tokens}});
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (name, level, expected) in [
        ("anthropic/claude-haiku-4-5", Low, budget(2048)),
        ("anthropic/claude-haiku-4-5", Max, budget(24_000)),
        ("anthropic/claude-opus-4-7", Adaptive, json!({"thinking": adaptive})),
        (
            "anthropic/claude-opus-4-7",
            Max,
            json!({"thinking": adaptive, "output_config": {"effort": "max"}}),
        ),
        ("openai/gpt-5.2", Off, json!({"reasoning": {"effort": "none"}})),
        ("openai/gpt-5.2", Adaptive, json!({"reasoning": {"summary": "auto"}})),
        ("openrouter/a/b", XHigh, json!({"reasoning": {"effort": "xhigh"}})),
        ("google/gemini-3-pro", Medium, json!({"reasoning_effort": "medium"})),
        ("deepseek/deepseek-flash", Off, json!({"thinking": {"type": "disabled"}})),
        (
            "deepseek/deepseek-flash",
            Max,
            json!({"thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ),
    ] {
        let (provider, id) = name.split_once('/').unwrap();
        let mut conversation = Conversation { thinking: Some(level), ..Conversation::new() };
        conversation.send(&preset(&server, provider, id)).await.unwrap();
        let mut body = last_body(&server);
        let keys = ["thinking", "output_config", "reasoning", "reasoning_effort"];
        body.as_object_mut().unwrap().retain(|key, _| keys.contains(&key.as_str()));
        assert_eq!(body, expected, "{name} at {level}");
    }
}
