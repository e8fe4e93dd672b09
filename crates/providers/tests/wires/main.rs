//! The three wires against a mock server and recorded replies.
#![allow(clippy::unwrap_used)]

mod assembly;
mod attachments;
mod captures;
mod catalogue;
mod faults;
mod hosted;
mod overflow;
mod reasoning;
mod rejected_parameters;
mod requests;
mod sdk_types;

use std::borrow::Cow;

use serde_json::Value;
use subagent_protocol::{
    Message, Model, ModelError, ModelReply, ModelRequest, Thinking, Tier, ToolResult, ToolSpec,
};
use subagent_providers::{Provider, ProviderBuilder, ProviderModel, Wire};
use subagent_testkit::{MockServer, Reply};

const WIRES: [Wire; 3] = [Wire::ChatCompletions, Wire::Responses, Wire::Messages];

fn lab(server: &MockServer, wire: Wire) -> ProviderBuilder {
    Provider::builder("lab", wire, server.base_url())
}

fn model(server: &MockServer, wire: Wire) -> ProviderModel {
    lab(server, wire).build().unwrap().model("big")
}

fn preset(server: &MockServer, name: &str, id: &str) -> ProviderModel {
    Provider::preset(name).unwrap().base_url(server.base_url()).build().unwrap().model(id)
}

fn polite_server() -> MockServer {
    MockServer::from_fn(|_| Reply::text("Done."))
}

fn refusing(message: &'static str, objects: fn(&Value) -> bool) -> MockServer {
    MockServer::from_fn(move |request| {
        if objects(&request.body) {
            return Reply::status(400, serde_json::json!({"error": {"message": message}}));
        }
        Reply::text("Hi.")
    })
}

fn last_body(server: &MockServer) -> Value {
    server.requests().pop().unwrap().body
}

fn calls(reply: &ModelReply) -> Vec<(&str, &str)> {
    reply.message.tool_calls().map(|call| (&*call.name, &*call.arguments)).collect()
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

async fn ask(model: &ProviderModel) -> Result<ModelReply, ModelError> {
    Conversation::new().send(model).await
}

async fn outcome(wire: Wire, reply: Reply) -> Result<ModelReply, ModelError> {
    ask(&model(&MockServer::new([reply]), wire)).await
}

struct Conversation {
    system: &'static str,
    messages: Vec<Message>,
    tools: Vec<ToolSpec>,
    may_call_tools: bool,
    tier: Tier,
    thinking: Option<Thinking>,
}

impl Conversation {
    fn new() -> Self {
        Self {
            system: "Be brief.",
            messages: vec![Message::User("Go.".into())],
            tools: vec![ToolSpec::new("read", "Reads a file.")],
            may_call_tools: true,
            tier: Tier::Balanced,
            thinking: None,
        }
    }

    /// Sends the transcript, then adds the reply to it, by way of JSON, and answers its calls.
    async fn send(&mut self, model: &ProviderModel) -> Result<ModelReply, ModelError> {
        let messages: Vec<_> = self.messages.iter().map(Cow::Borrowed).collect();
        let tools: Vec<_> = self.tools.iter().collect();
        let streamed = parking_lot::Mutex::new(String::new());
        let on_text = |text: &str| streamed.lock().push_str(text);
        let mut request = ModelRequest::new(self.system, &messages);
        (request.tools, request.may_call_tools) = (&tools, self.may_call_tools);
        (request.tier, request.thinking, request.on_text) = (self.tier, self.thinking, &on_text);
        let reply = model.complete(request).await?;
        assert_eq!(*streamed.lock(), reply.message.text());

        let stored = serde_json::to_string(&reply.message).unwrap();
        self.messages.push(Message::Assistant(serde_json::from_str(&stored).unwrap()));
        let results = reply.message.tool_calls().map(|call| ToolResult::ok(&call.id, "done"));
        self.messages.extend(results.map(Message::Tool));
        Ok(reply)
    }
}
