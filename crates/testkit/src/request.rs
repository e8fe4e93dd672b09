use std::collections::VecDeque;
use std::time::Instant;

use serde_json::Value;
use subagent_protocol::{Message, ModelRequest, Thinking, Tier, ToolResult};

/// An owned copy of one model call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The model: `provider/id` in process, the bare id over HTTP.
    pub model: String,
    /// The system prompt.
    pub system: String,
    /// The transcript. Over HTTP it has no provider blocks; look for them in `body`.
    pub messages: Vec<Message>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// False when tool use is switched off.
    pub may_call_tools: bool,
    /// The sampling tier. In process only: over HTTP, look at the numbers in `body`.
    pub tier: Tier,
    /// The thinking level. In process only.
    pub thinking: Option<Thinking>,
    /// When the request came.
    pub arrived: Instant,
    /// The URL's path. Over HTTP only.
    pub path: String,
    /// The headers, with names in lower case. Over HTTP only.
    pub headers: Vec<(String, String)>,
    /// The JSON as it was sent. Over HTTP only.
    pub body: Value,
}

impl Request {
    pub(crate) fn new(model: &str) -> Self {
        Self {
            model: model.to_owned(),
            system: String::new(),
            messages: Vec::new(),
            tools: Vec::new(),
            may_call_tools: true,
            tier: Tier::default(),
            thinking: None,
            arrived: Instant::now(),
            path: String::new(),
            headers: Vec::new(),
            body: Value::Null,
        }
    }

    pub(crate) fn snapshot(model: &str, request: &ModelRequest<'_>) -> Self {
        Self {
            system: request.system.to_owned(),
            messages: request.messages.iter().map(|message| Message::clone(message)).collect(),
            tools: request.tools.iter().map(|tool| tool.name.clone()).collect(),
            may_call_tools: request.may_call_tools,
            tier: request.tier,
            thinking: request.thinking,
            ..Self::new(model)
        }
    }

    /// The first user message, which holds a child's goal. Empty if there is none.
    pub fn first_user_text(&self) -> &str {
        let first = self.messages.iter().find_map(|message| match message {
            Message::User(text) => Some(text.as_str()),
            _ => None,
        });
        first.unwrap_or_default()
    }

    /// The text of the last message, whoever it is from.
    pub fn last_text(&self) -> String {
        self.messages.last().map(text_of).unwrap_or_default()
    }

    /// Whether the text of any message contains `needle`.
    pub fn mentions(&self, needle: &str) -> bool {
        self.messages.iter().any(|message| text_of(message).contains(needle))
    }

    /// The tool results, oldest first.
    pub fn tool_results(&self) -> Vec<&ToolResult> {
        let results = self.messages.iter().filter_map(|message| match message {
            Message::Tool(result) => Some(result),
            _ => None,
        });
        results.collect()
    }

    /// How many replies the model has given in this transcript: 0 on the first call.
    pub fn turn(&self) -> usize {
        self.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count()
    }

    /// Whether `tool` is on offer.
    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// The value of an HTTP header.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Checks that each call is followed directly by its one result, in order.
    pub(crate) fn check_pairing(&self) -> Result<(), String> {
        let mut open = VecDeque::new();
        for (index, message) in self.messages.iter().enumerate() {
            match (message, open.pop_front()) {
                (Message::Tool(result), Some(id)) if result.call_id == id => {}
                (_, Some(id)) => {
                    return Err(format!("message {index} should be the result of call {id:?}"));
                }
                (Message::Tool(result), None) => {
                    let id = &result.call_id;
                    return Err(format!("message {index} answers {id:?}, which is no open call"));
                }
                (Message::Assistant(reply), None) => {
                    open.extend(reply.tool_calls().map(|call| call.id.as_str()));
                }
                (_, None) => {}
            }
        }
        open.front().map_or(Ok(()), |id| Err(format!("call {id:?} has no result")))
    }
}

fn text_of(message: &Message) -> String {
    match message {
        Message::User(text) => text.clone(),
        Message::Assistant(reply) => reply.text(),
        Message::Tool(result) => result.content.clone(),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use subagent_protocol::{Assistant, Part, ToolCall};

    use super::*;

    #[test]
    fn only_adjacent_results_in_call_order_are_paired() {
        let call = |id| Part::ToolCall(ToolCall::new(id, "read", "{}"));
        let calls = || Message::Assistant(Assistant::new("m", vec![call("a"), call("b")]));
        let result = |id| Message::Tool(ToolResult::ok(id, ""));
        let user = || Message::User("hi".into());
        let paired = |messages| Request { messages, ..Request::new("m") }.check_pairing().is_ok();

        assert!(paired(vec![user(), calls(), result("a"), result("b"), user()]));
        assert!(!paired(vec![calls(), result("a")]));
        assert!(!paired(vec![calls(), result("b"), result("a")]));
        assert!(!paired(vec![calls(), result("a"), user(), result("b")]));
        assert!(!paired(vec![calls(), result("a"), result("b"), result("b")]));
    }
}
