//! What goes out on each wire.

use serde_json::json;
use subagent_protocol::{Assistant, Part, Stop, ToolCall, Usage};

use crate::*;

/// A history from another model, with everything in it that a wire could refuse.
pub(crate) fn awkward_history() -> Conversation {
    let reply = |parts| Message::Assistant(Assistant::new("other/model", parts));
    let block = Part::ProviderBlock(json!({"type": "thinking", "reasoning_content": "theirs"}));
    let call = Part::ToolCall(ToolCall::new("c1", "read", r#"{"path": ""#));
    let messages = vec![
        Message::User("Go.".into()),
        reply(vec![Part::Text(" \n".into())]),
        Message::User("Again.".into()),
        reply(vec![block, Part::Text("Looking.".into()), call]),
        Message::Tool(ToolResult::error("c1", "bad JSON")),
        Message::User("Sum up.".into()),
    ];
    Conversation { messages, may_call_tools: false, ..Conversation::new() }
}

async fn body_on(wire: Wire) -> Value {
    let server = polite_server();
    awkward_history().send(&model(&server, wire).with_max_tokens(500)).await.unwrap();
    last_body(&server)
}

fn schema() -> Value {
    json!({"type": "object", "properties": {}})
}

#[tokio::test]
async fn the_chat_body() {
    let function = json!({"name": "read", "description": "Reads a file.", "parameters": schema()});
    let call =
        json!({"type": "function", "id": "c1", "function": {"name": "read", "arguments": "{}"}});
    let expected = json!({
        "model": "big", "stream": true, "stream_options": {"include_usage": true},
        "temperature": 0.6, "top_p": 0.9, "max_tokens": 500,
        "tools": [{"type": "function", "function": function}], "tool_choice": "none",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Go.\n\nAgain."},
            {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "bad JSON"},
            {"role": "user", "content": "Sum up."},
        ],
    });
    assert_eq!(body_on(Wire::ChatCompletions).await, expected);
}

#[tokio::test]
async fn the_responses_body() {
    let text = json!([{"type": "output_text", "text": "Looking."}]);
    let expected = json!({
        "model": "big", "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
        "temperature": 0.6, "top_p": 0.9, "max_output_tokens": 500,
        "instructions": "Be brief.", "tool_choice": "none",
        "tools": [{
            "type": "function", "name": "read", "description": "Reads a file.",
            "parameters": schema(), "strict": false,
        }],
        "input": [
            {"role": "user", "content": "Go.\n\nAgain."},
            {"type": "message", "role": "assistant", "content": text},
            {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": "bad JSON"},
            {"role": "user", "content": "Sum up."},
        ],
    });
    assert_eq!(body_on(Wire::Responses).await, expected);
}

#[tokio::test]
async fn the_messages_body() {
    let cached =
        |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let expected = json!({
        "model": "big", "stream": true, "temperature": 0.6, "max_tokens": 500,
        "system": [cached("Be brief.")], "tool_choice": {"type": "none"},
        "tools": [{"name": "read", "description": "Reads a file.", "input_schema": schema()}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Go.\n\nAgain."}]},
            {"role": "assistant", "content": [
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "c1", "name": "read", "input": {}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "c1", "content": "bad JSON", "is_error": true},
                cached("Sum up."),
            ]},
        ],
    });
    assert_eq!(body_on(Wire::Messages).await, expected);
}

#[tokio::test]
async fn anthropic_gets_its_version_and_key_headers() {
    let server = polite_server();
    ask(&lab(&server, Wire::Messages).api_key("k").build().unwrap().model("big")).await.unwrap();
    let request = server.requests().remove(0);
    let headers = ["anthropic-version", "x-api-key"].map(|name| request.header(name));
    assert_eq!((&*request.path, headers), ("/v1/messages", [Some("2023-06-01"), Some("k")]));
}

#[tokio::test]
async fn a_login_in_the_base_url_is_sent_unless_a_key_takes_its_header() {
    let server = polite_server();
    let url = server.base_url().replace("://", "://me:word@");
    let provider = lab(&server, Wire::ChatCompletions).base_url(url).build().unwrap();
    for (key, expected) in [("", "Basic bWU6d29yZA=="), ("k", "Bearer k")] {
        ask(&provider.with_api_key(key).model("big")).await.unwrap();
        assert_eq!(server.requests().pop().unwrap().header("authorization"), Some(expected));
    }
}

#[tokio::test]
async fn without_tools_the_body_has_neither_key() {
    let server = polite_server();
    for wire in WIRES {
        let mut conversation = Conversation { tools: Vec::new(), ..awkward_history() };
        conversation.send(&model(&server, wire)).await.unwrap();
        let body = last_body(&server);
        assert_eq!((body.get("tools"), body.get("tool_choice")), (None, None));
    }
}

#[tokio::test]
async fn odd_tool_names_fit_the_wire_and_map_back() {
    let names =
        ["a.b".into(), "a_b".into(), "x".repeat(79) + "1", "x".repeat(79) + "2", "读".into()];
    let server = MockServer::from_fn(|request| {
        request.tools.iter().fold(Reply::text(""), |reply, name| reply.and_call(name, "{}"))
    });
    for wire in WIRES {
        let tools = names.iter().map(|name| ToolSpec::new(name, "")).collect();
        let mut conversation = Conversation { tools, ..Conversation::new() };
        for _ in 0..2 {
            let reply = conversation.send(&model(&server, wire)).await.unwrap();
            assert_eq!(Vec::from_iter(calls(&reply).iter().map(|call| call.0)), names);
        }
    }

    let taken = server.requests()[0].tools[0].clone();
    let tools = vec![ToolSpec::new("a.b", ""), ToolSpec::new(taken, "")];
    let mut clashing = Conversation { tools, ..Conversation::new() };
    let error = clashing.send(&model(&server, Wire::Messages)).await.unwrap_err();
    assert!(error.message.contains("the same name"), "{error}");
}

#[tokio::test]
async fn usage_and_cuts_read_the_same_on_every_wire() {
    let mut usage = Usage::new(100, 7);
    (usage.cache_read_tokens, usage.cache_write_tokens) = (60, 30);
    for wire in WIRES {
        let reply = outcome(wire, Reply::cut_off("你好").usage(usage)).await.unwrap();
        assert_eq!((reply.usage, reply.stop), (Some(usage), Stop::OutputCap));
        assert_eq!(outcome(wire, Reply::text("Hi.").usage(None)).await.unwrap().usage, None);
    }
}

#[tokio::test]
async fn ollama_is_asked_once_for_its_real_context_size() {
    let server = MockServer::new([
        Reply::status(200, json!({"models": [{"name": "other:latest", "context_length": 9}]})),
        Reply::status(200, json!({"done": true})),
        Reply::status(200, json!({"models": [{"name": "tiny:latest", "context_length": 2048}]})),
    ]);
    let model = preset(&server, "ollama", "tiny");
    assert_eq!(model.context_window().await, Some(2048));
    assert_eq!(model.with_context_window(128_000).context_window().await, Some(2048));
    let paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/api/ps", "/api/generate", "/api/ps"]);
    assert_eq!(preset(&server, "ollama", "unknown").context_window().await, Some(4096));
}
