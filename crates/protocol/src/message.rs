use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Attachment;

/// One message of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// Input from a person, a requester or the runtime. Several may follow each other.
    User(String),
    /// A model's reply.
    Assistant(Assistant),
    /// The answer to one tool call. A reply's results follow it directly, in the order of its calls.
    Tool(ToolResult),
    /// A file that goes with the input before it. Only a model whose [`Inputs`](crate::Inputs) allow it gets one.
    Attachment(Attachment),
}

impl Message {
    /// The files that it is, or holds.
    pub fn attachments(&self) -> &[Attachment] {
        match self {
            Self::Attachment(attachment) => std::slice::from_ref(attachment),
            Self::Tool(result) => &result.attachments,
            Self::User(_) | Self::Assistant(_) => &[],
        }
    }
}

/// What a model said in one reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assistant {
    /// The model that made it, as `provider/id`. Only that model gets its provider blocks back.
    pub model: String,
    /// The content, in the order in which it arrived.
    pub parts: Vec<Part>,
}

impl Assistant {
    /// A reply by `model`.
    pub fn new(model: impl Into<String>, parts: Vec<Part>) -> Self {
        Self { model: model.into(), parts }
    }

    /// The text parts, joined.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The tool calls, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        })
    }
}

/// A piece of a reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Visible text.
    Text(String),
    /// A request to run a tool.
    ToolCall(ToolCall),
    /// Signed thinking, encrypted reasoning or the like, which only its wire understands.
    ///
    /// A block that belongs to a call stands directly before it, since call ids can be renamed.
    ProviderBlock(Value),
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool's own name, not the one that a wire needed.
    pub name: String,
    /// The arguments as the model wrote them, which need not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// A call of the tool `name`.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

/// What a tool call came to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// The output, or what went wrong.
    pub content: String,
    /// Whether the call failed or was refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// The files that go with the output. Only a model whose [`Inputs`](crate::Inputs) allow them gets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl ToolResult {
    /// The output of a call that worked.
    pub fn ok(call_id: impl Into<String>, content: impl Into<String>) -> Self {
        Self {
            call_id: call_id.into(),
            content: content.into(),
            is_error: false,
            attachments: Vec::new(),
        }
    }

    /// Why a call failed.
    pub fn error(call_id: impl Into<String>, content: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::ok(call_id, content) }
    }
}
