//! The embedded model, with its real weights.

use std::borrow::Cow;
use std::sync::Mutex;

use serde_json::json;
use subagent_local_model::LocalModel;
use subagent_protocol::{Message, Model, ModelRequest, Stop, Tier, ToolResult, ToolSpec};

use crate::skip;

#[tokio::test]
async fn the_model_calls_a_tool_and_reports_a_planted_fact() {
    let model = LocalModel::new();
    if !model.is_downloaded() {
        return skip("local model", "its weights are not downloaded; `.ci/install` fetches them");
    }
    let path = json!({"type": "string", "description": "A relative path"});
    let read = ToolSpec::new("read", "Read a text file.")
        .parameters(json!({"type": "object", "properties": {"path": path}, "required": ["path"]}));
    let streamed = Mutex::new(String::new());
    let ask = async |messages: &[Message], may_call_tools| {
        let messages: Vec<_> = messages.iter().map(Cow::Borrowed).collect();
        let (tools, on_text) = ([&read], |text: &str| streamed.lock().unwrap().push_str(text));
        let mut request = ModelRequest::new("", &messages);
        request.tools = &tools;
        request.may_call_tools = may_call_tools;
        request.tier = Tier::Focused;
        request.on_text = &on_text;
        streamed.lock().unwrap().clear();
        let reply = model.complete(request).await.unwrap();
        assert_eq!(*streamed.lock().unwrap(), reply.message.text());
        reply
    };

    let mut messages = vec![Message::User("Read notes.txt and tell me the door code.".into())];
    let first = ask(&messages, true).await;
    let call = first.message.tool_calls().next().expect("a tool call").clone();
    assert_eq!(call.name, "read");
    assert!(call.arguments.contains("notes.txt"), "{call:?}");

    messages.push(Message::Assistant(first.message));
    messages.push(Message::Tool(ToolResult::ok(call.id, "The door code is 48213.")));
    let second = ask(&messages, false).await;
    assert!(second.message.text().contains("48213"), "{second:?}");
    assert_eq!(second.stop, Stop::Finished);
    assert!(second.usage.unwrap().cache_read_tokens >= first.usage.unwrap().input_tokens);
}
