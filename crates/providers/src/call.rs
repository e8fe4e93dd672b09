//! One request as it will be sent, and the transcript in a shape that every wire accepts.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use subagent_protocol::{
    Attachment, Message, ModelInfo, ModelRequest, Part, Sampling, Thinking, ToolCall, ToolResult,
};
use subagent_sampling::{Family, ModelId};
use uuid::Uuid;

use crate::Wire;
use crate::files::File;
use crate::preset::Dialect;
use crate::quirks::{Quirk, Quirks};

const BYTES_AROUND_AN_ITEM: usize = 256;

pub(crate) struct Call<'a> {
    pub(crate) request: ModelRequest<'a>,
    pub(crate) wire: Wire,
    pub(crate) dialect: Dialect,
    pub(crate) id: &'a str,
    pub(crate) model: &'a ModelId,
    pub(crate) info: &'a ModelInfo,
    pub(crate) quirks: Quirks,
    pub(crate) thinking: Option<Thinking>,
    pub(crate) sampling: Sampling,
    pub(crate) cap: Option<u32>,
}

pub(crate) enum Turn<'a> {
    /// Never empty, and never next to another.
    User(Vec<Piece<'a>>),
    /// Ends in text or a call. Any provider blocks in it are this model's own.
    Assistant(Vec<&'a Part>),
    /// With those of its files that the wire takes inside a result.
    Tool(&'a ToolResult, Vec<File<'a>>),
}

pub(crate) enum Piece<'a> {
    /// Never blank, and never next to another.
    Text(Cow<'a, str>),
    File(File<'a>),
}

impl<'a> Piece<'a> {
    fn of(attachment: &'a Attachment) -> Self {
        match File::new(attachment) {
            Some(file) => Self::File(file),
            None => Self::Text(format!("[{attachment} is left out: it cannot be sent]").into()),
        }
    }
}

/// What a message holds: a string if it is only text, which every server takes, and else a list.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum TextOrParts<'a, P> {
    Text(Cow<'a, str>),
    Parts(Vec<P>),
}

impl<'a, P: From<Piece<'a>>> TextOrParts<'a, P> {
    pub(crate) fn new(pieces: Vec<Piece<'a>>) -> Self {
        match pieces.as_slice() {
            [Piece::Text(text)] => Self::Text(text.clone()),
            _ => Self::Parts(pieces.into_iter().map(P::from).collect()),
        }
    }

    pub(crate) fn of_result(text: &'a str, files: Vec<File<'a>>) -> Self {
        let mut pieces = Vec::new();
        if files.is_empty() || !is_blank(text) {
            pieces.push(Piece::Text(text.into()));
        }
        pieces.extend(files.into_iter().map(Piece::File));
        Self::new(pieces)
    }
}

fn add_piece<'a>(turns: &mut Vec<Turn<'a>>, piece: Piece<'a>) {
    let Some(Turn::User(pieces)) = turns.last_mut() else {
        turns.push(Turn::User(vec![piece]));
        return;
    };
    match (pieces.last_mut(), piece) {
        (Some(Piece::Text(earlier)), Piece::Text(text)) => earlier.to_mut().extend(["\n\n", &text]),
        (_, piece) => pieces.push(piece),
    }
}

impl<'a> Call<'a> {
    pub(crate) fn turns(&self) -> Vec<Turn<'a>> {
        let mut turns = Vec::with_capacity(self.request.messages.len());
        // Nothing may stand between the results of one reply, so files that cannot be in them wait for the last.
        let mut waiting = Vec::new();
        let mut messages = self.request.messages.iter().map(|message| &**message).peekable();
        while let Some(message) = messages.next() {
            match message {
                Message::User(text) => {
                    let text = if is_blank(text) { "(empty message)" } else { text };
                    add_piece(&mut turns, Piece::Text(text.into()));
                }
                Message::Attachment(attachment) => add_piece(&mut turns, Piece::of(attachment)),
                Message::Assistant(reply) => {
                    let parts = sendable(&reply.parts, reply.model == self.info.name);
                    turns.extend((!parts.is_empty()).then_some(Turn::Assistant(parts)));
                }
                Message::Tool(result) => turns.push(self.result_turn(result, &mut waiting)),
                _ => {}
            }
            if !matches!(messages.peek(), Some(Message::Tool(_))) {
                for piece in waiting.drain(..) {
                    add_piece(&mut turns, piece);
                }
            }
        }
        turns
    }

    fn result_turn(&self, result: &'a ToolResult, waiting: &mut Vec<Piece<'a>>) -> Turn<'a> {
        let takes_files = match self.wire {
            Wire::Messages => true,
            Wire::Responses => self.dialect == Dialect::OpenAi,
            Wire::ChatCompletions => false,
        };
        let mut files = Vec::new();
        for attachment in &result.attachments {
            match Piece::of(attachment) {
                Piece::File(file) if takes_files => files.push(file),
                piece => {
                    let label = format!(
                        "This is {attachment} from a tool's result, and not from the user:"
                    );
                    waiting.extend([Piece::Text(label.into()), piece]);
                }
            }
        }
        Turn::Tool(result, files)
    }

    /// The request's `body` as JSON, in a buffer that seldom has to grow.
    pub(crate) fn write(&self, body: &impl Serialize) -> serde_json::Result<Vec<u8>> {
        let texts = self.request.messages.iter().map(|message| match &**message {
            Message::User(text) => text.len(),
            Message::Tool(result) => result.content.len(),
            _ => 0,
        });
        let text_bytes = self.request.system.len() + texts.sum::<usize>();
        let items = self.request.messages.len() + 2 * self.request.tools.len() + 1;
        let mut json =
            Vec::with_capacity(text_bytes + text_bytes / 16 + items * BYTES_AROUND_AN_ITEM);
        serde_json::to_writer(&mut json, body)?;
        Ok(json)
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

    /// Whether it is a Claude model that thinks when no level is set.
    pub(crate) fn is_thinking_claude(&self) -> bool {
        let is_mythos = self.model.is_claude() && self.model.name().contains("mythos");
        is_mythos || self.model.claude_version() >= Some((5, 0))
    }

    /// Whether the model is expected to think before it answers.
    pub(crate) fn thinks(&self) -> bool {
        match self.thinking {
            Some(level) => level != Thinking::Off,
            None => {
                self.is_thinking_claude()
                    || self.model.is_openai_reasoner()
                    || self.model.name().starts_with("gemini-")
            }
        }
    }

    /// Whether to ask for summaries of thinking, without which these models stream nothing while they think.
    pub(crate) fn asks_for_summary(&self) -> bool {
        let hides_thinking = match self.wire {
            Wire::Messages => self.dialect == Dialect::Anthropic || self.is_thinking_claude(),
            Wire::Responses => self.model.is_openai_reasoner(),
            Wire::ChatCompletions => false,
        };
        hides_thinking && self.thinks() && !self.quirks.has(Quirk::NoSummary)
    }

    /// Whether `off` is sent as `between_tools`, the least thinking that Sonnet allows from 5.5 on.
    pub(crate) fn off_is_between_tools(&self) -> bool {
        let is_sonnet = self.model.name().contains("sonnet");
        let is_known = is_sonnet && self.model.claude_version() >= Some((5, 5));
        is_known || self.quirks.has(Quirk::OffIsBetweenTools)
    }

    /// What OpenAI routes by to find a cached prefix. Runs that share their system prompt and tools share it.
    pub(crate) fn cache_key(&self) -> Option<String> {
        let is_openai = match self.dialect {
            Dialect::OpenAi => true,
            // Such as Azure.
            Dialect::Plain => self.model.family() == Family::OpenAi,
            _ => false,
        };
        if !is_openai || self.quirks.has(Quirk::NoCacheKey) {
            return None;
        }
        let tools = self.request.tools.iter();
        let tools =
            Vec::from_iter(tools.map(|tool| (&tool.name, &tool.description, &tool.parameters)));
        let prefix = serde_json::to_vec(&(self.request.system, tools)).ok()?;
        Some(Uuid::new_v5(&Uuid::NAMESPACE_OID, &prefix).simple().to_string())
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
