//! One request as it will be sent, and the transcript in a shape that every wire accepts.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use subagent_protocol::{
    Message, ModelInfo, ModelRequest, Part, Sampling, Thinking, ToolCall, ToolResult,
};

use crate::Wire;
use crate::preset::Dialect;
use crate::quirks::{Quirk, Quirks};

pub(crate) struct Call<'a> {
    pub(crate) request: ModelRequest<'a>,
    pub(crate) wire: Wire,
    pub(crate) dialect: Dialect,
    pub(crate) id: &'a str,
    pub(crate) info: &'a ModelInfo,
    pub(crate) quirks: Quirks,
    pub(crate) thinking: Option<Thinking>,
    pub(crate) sampling: Sampling,
    pub(crate) cap: Option<u32>,
}

pub(crate) enum Turn<'a> {
    /// Never blank, and never next to another.
    User(Cow<'a, str>),
    /// Ends in text or a call. Any provider blocks in it are this model's own.
    Assistant(Vec<&'a Part>),
    Tool(&'a ToolResult),
}

impl<'a> Call<'a> {
    pub(crate) fn turns(&self) -> Vec<Turn<'a>> {
        let mut turns = Vec::with_capacity(self.request.messages.len());
        for message in self.request.messages {
            match &**message {
                Message::User(text) => {
                    let text = if is_blank(text) { "(empty message)" } else { text };
                    match turns.last_mut() {
                        Some(Turn::User(earlier)) => earlier.to_mut().extend(["\n\n", text]),
                        _ => turns.push(Turn::User(Cow::Borrowed(text))),
                    }
                }
                Message::Assistant(reply) => {
                    let parts = sendable(&reply.parts, reply.model == self.info.name);
                    turns.extend((!parts.is_empty()).then_some(Turn::Assistant(parts)));
                }
                Message::Tool(result) => turns.push(Turn::Tool(result)),
                _ => {}
            }
        }
        turns
    }

    pub(crate) fn system(&self) -> Option<&'a str> {
        Some(self.request.system).filter(|text| !is_blank(text))
    }

    /// Whether to send `tool_choice`, which servers refuse without tools.
    pub(crate) fn forbids_tools(&self) -> bool {
        !self.request.may_call_tools && !self.request.tools.is_empty()
    }

    /// The level in the words of OpenAI's wires, where no word leaves it to the model.
    pub(crate) fn effort(&self) -> Option<&'static str> {
        match self.thinking? {
            Thinking::Off => Some("none"),
            Thinking::Adaptive => None,
            level => Some(level.as_str()),
        }
    }

    /// Whether Chat Completions gets `max_completion_tokens` rather than `max_tokens`.
    pub(crate) fn spells_cap_in_full(&self) -> bool {
        (self.dialect == Dialect::OpenAi) != self.quirks.has(Quirk::OtherCapSpelling)
    }

    pub(crate) fn is_first_for_model(&self) -> bool {
        !self.request.messages.iter().any(
            |message| matches!(&**message, Message::Assistant(reply) if reply.model == self.info.name),
        )
    }

    pub(crate) fn has_call_with_id(&self, id: &str) -> bool {
        let mut messages = self.request.messages.iter();
        messages.any(|message| matches!(&**message, Message::Tool(result) if result.call_id == id))
    }
}

fn sendable(parts: &[Part], is_own: bool) -> Vec<&Part> {
    let wanted = parts.iter().filter(|part| match part {
        Part::Text(text) => !is_blank(text),
        Part::ToolCall(_) => true,
        Part::ProviderBlock(_) => is_own,
        _ => false,
    });
    let mut parts: Vec<_> = wanted.collect();
    // Servers refuse reasoning that leads to nothing.
    while parts.pop_if(|part| matches!(part, Part::ProviderBlock(_))).is_some() {}
    parts
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

/// The call's arguments if they are a JSON object. Anything else would fail every later request.
pub(crate) fn valid_arguments(call: &ToolCall) -> Option<&RawValue> {
    serde_json::from_str(&call.arguments).ok().filter(|raw: &&RawValue| raw.get().starts_with('{'))
}

pub(crate) fn arguments_text(call: &ToolCall) -> &str {
    valid_arguments(call).map_or("{}", RawValue::get)
}

/// `{"type": …}`, which all wires use for switches.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Typed {
    pub(crate) r#type: &'static str,
}

pub(crate) const CACHE_MARK: Typed = Typed { r#type: "ephemeral" };
