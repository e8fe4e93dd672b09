use std::time::Duration;

use subagent_protocol::{ModelErrorKind, ToolCall, Usage};

use crate::Gate;

/// What a [`ScriptedModel`](crate::ScriptedModel) or a [`MockServer`](crate::MockServer) does with one request.
///
/// In process, an HTTP fault becomes the error or the hang that a client would make of it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    pub(crate) action: Action,
    pub(crate) answer: Answer,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) retry_after: Option<Duration>,
    delay: Duration,
    gate: Option<Gate>,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Answer,
    Error(ModelErrorKind, String),
    Hang,
    HangUp,
    Status(u16, String),
    Silence,
    KeepAlives,
    Break,
    Raw(Vec<u8>, usize),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Answer {
    pub(crate) text: String,
    pub(crate) thinking: Option<String>,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) cut_off: bool,
    pub(crate) usage: Option<Usage>,
}

impl Reply {
    fn new(action: Action) -> Self {
        Self {
            action,
            answer: Answer { usage: Some(Usage::new(10, 5)), ..Answer::default() },
            headers: Vec::new(),
            retry_after: None,
            delay: Duration::ZERO,
            gate: None,
        }
    }

    /// A finished answer.
    pub fn text(text: impl Into<String>) -> Self {
        let mut reply = Self::new(Action::Answer);
        reply.answer.text = text.into();
        reply
    }

    /// One tool call. The arguments are a `serde_json::Value`, or any text, valid JSON or not.
    pub fn call(tool: impl Into<String>, arguments: impl ToString) -> Self {
        Self::text("").and_call(tool, arguments)
    }

    /// Text that the output cap cut off.
    pub fn cut_off(text: impl Into<String>) -> Self {
        let mut reply = Self::text(text);
        reply.answer.cut_off = true;
        reply
    }

    /// A failed attempt. A mock server sends the status and body that stand for `kind`.
    pub fn error(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self::new(Action::Error(kind, message.into()))
    }

    /// Nothing, ever: not even headers.
    pub fn hang() -> Self {
        Self::new(Action::Hang)
    }

    /// A connection that is closed before any answer.
    pub fn hang_up() -> Self {
        Self::new(Action::HangUp)
    }

    /// An HTTP reply with this status and body.
    pub fn status(status: u16, body: impl ToString) -> Self {
        Self::new(Action::Status(status, body.to_string()))
    }

    /// Headers, and then nothing.
    pub fn silence() -> Self {
        Self::new(Action::Silence)
    }

    /// Headers, and then only keep-alives, one every 20 ms.
    pub fn keep_alives() -> Self {
        Self::new(Action::KeepAlives)
    }

    /// A stream that ends after `text`, with no closing event.
    pub fn broken(text: impl Into<String>) -> Self {
        Self { action: Action::Break, ..Self::text(text) }
    }

    /// These bytes as the event stream, in HTTP chunks of `chunk_size` bytes.
    pub fn raw_sse(bytes: impl Into<Vec<u8>>, chunk_size: usize) -> Self {
        Self::new(Action::Raw(bytes.into(), chunk_size.max(1)))
    }

    /// Adds a tool call after the text and the earlier calls.
    pub fn and_call(mut self, tool: impl Into<String>, arguments: impl ToString) -> Self {
        self.answer.calls.push(ToolCall::new("", tool, arguments.to_string()));
        self
    }

    /// Puts reasoning before the answer, as a provider block.
    pub fn thinking(mut self, thought: impl Into<String>) -> Self {
        self.answer.thinking = Some(thought.into());
        self
    }

    /// Sets the token counts, which are otherwise 10 in and 5 out. `None` reports none.
    pub fn usage(mut self, usage: impl Into<Option<Usage>>) -> Self {
        self.answer.usage = usage.into();
        self
    }

    /// Makes an error ask the caller to wait.
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// Adds an HTTP header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Waits this long first.
    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Waits until `gate` is open first.
    pub fn when(mut self, gate: &Gate) -> Self {
        self.gate = Some(gate.clone());
        self
    }

    pub(crate) async fn wait(&self) {
        if let Some(gate) = &self.gate {
            gate.pass().await;
        }
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
    }
}
