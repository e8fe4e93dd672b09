//! Estimating how many tokens a text takes, and cutting it to a number of them.

use std::borrow::Cow;

use subagent_protocol::{Attachment, Message, Part, ToolContext};

const TOKENS_AROUND_A_MESSAGE: u64 = 4;

/// A rough count for any tokenizer: four ASCII bytes a token, or three other bytes, which is one Chinese character.
pub fn estimate_tokens(text: &str) -> u64 {
    let ascii =
        if text.is_ascii() { text.len() } else { text.bytes().filter(u8::is_ascii).count() };
    (ascii.div_ceil(4) + (text.len() - ascii).div_ceil(3)) as u64
}

/// The most bytes of one tool result for a model with this window: about a quarter of it.
pub fn output_limit(window: Option<u32>) -> usize {
    match window {
        Some(tokens) => (tokens as usize).clamp(1024, ToolContext::MAX_OUTPUT),
        None => ToolContext::MAX_OUTPUT,
    }
}

/// How many bytes of any text are sure to fit in this many tokens.
pub fn bytes_within(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(3)).unwrap_or(usize::MAX)
}

/// `text` within about `tokens`: its start and its end, with a mark for what is left out between them.
pub fn cut_middle(text: &str, tokens: u64) -> Cow<'_, str> {
    let size = estimate_tokens(text);
    if size <= tokens {
        return text.into();
    }
    let bytes = (text.len() as u64 * tokens / size) as usize;
    let (start, rest) = text.split_at(text.floor_char_boundary(bytes / 3 * 2));
    let (middle, end) =
        rest.split_at(rest.ceil_char_boundary(rest.len().saturating_sub(bytes / 3)));
    format!("{start}\n[{} bytes are left out here]\n{end}", middle.len()).into()
}

pub(crate) fn message_tokens(message: &Message) -> u64 {
    let content = match message {
        Message::User(text) => estimate_tokens(text),
        Message::Assistant(assistant) => assistant.parts.iter().map(part_tokens).sum(),
        Message::Tool(result) => estimate_tokens(&result.content),
        _ => 0,
    };
    TOKENS_AROUND_A_MESSAGE + content + attachment_tokens(message.attachments())
}

pub(crate) fn attachment_tokens(attachments: &[Attachment]) -> u64 {
    attachments.iter().map(|attachment| attachment.tokens + estimate_tokens(&attachment.text)).sum()
}

fn part_tokens(part: &Part) -> u64 {
    match part {
        Part::Text(text) => estimate_tokens(text),
        Part::ToolCall(call) => estimate_tokens(&call.name) + estimate_tokens(&call.arguments),
        _ => 0,
    }
}
