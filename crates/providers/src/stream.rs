//! A response body to a draft reply, without I/O.

use std::borrow::Cow;

use serde::Deserialize;

use crate::call::Call;
use crate::draft::Draft;
use crate::failure::Failure;
use crate::sse::EventSplitter;
use crate::stall::Heard;
use crate::{Wire, chat, messages, responses};

/// How much of a body is kept to explain it, should it turn out to hold no events.
const OPENING_BYTES: usize = 8192;

pub(crate) struct ReplyStream<'a> {
    wire: Wire,
    /// Whether the model may be thinking with no open block to show for it.
    thinks_unseen: bool,
    splitter: EventSplitter,
    draft: Draft<'a>,
    /// The start of the body, until the first event.
    opening: Option<Vec<u8>>,
}

impl<'a> ReplyStream<'a> {
    pub(crate) fn new(call: &Call<'a>) -> Self {
        Self {
            wire: call.wire,
            // Chat Completions has no event for the start of a block.
            thinks_unseen: call.wire == Wire::ChatCompletions && call.thinks(),
            splitter: EventSplitter::default(),
            draft: Draft::new(call.request.on_text),
            opening: Some(Vec::new()),
        }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Result<Heard, Failure> {
        let bytes_before = self.draft.bytes;
        self.splitter.feed(bytes, &mut |data| {
            self.opening = None;
            match self.wire {
                _ if self.draft.closed => {}
                _ if data == "[DONE]" => self.draft.closed = true,
                Wire::ChatCompletions => chat::decode(data, &mut self.draft)?,
                Wire::Responses => responses::decode(data, &mut self.draft)?,
                Wire::Messages => messages::decode(data, &mut self.draft)?,
            }
            self.draft.check_size()
        })?;
        if let Some(opening) = &mut self.opening {
            opening.extend(bytes.iter().take(OPENING_BYTES - opening.len()));
        }
        if self.draft.bytes > bytes_before {
            return Ok(Heard::Output);
        }
        let is_at_work = self.thinks_unseen || self.draft.has_open_block();
        Ok(if is_at_work && !self.is_whole() { Heard::UnseenWork } else { Heard::KeepAlive })
    }

    /// Whether the server has said why the reply ends.
    pub(crate) fn is_whole(&self) -> bool {
        self.draft.stop.is_some()
    }

    /// Whether the last event has come.
    pub(crate) fn is_closed(&self) -> bool {
        self.draft.closed
    }

    pub(crate) fn finish(mut self) -> Result<Draft<'a>, Failure> {
        if let Some(body) = self.opening.as_deref().map(<[u8]>::trim_ascii)
            && matches!(body.first(), Some(b'{' | b'[' | b'<'))
        {
            let body = String::from_utf8_lossy(body);
            return Err(match serde_json::from_str::<serde_json::Value>(&body) {
                Ok(json) if !json["error"].is_null() => Failure::from_event(&body),
                _ => Failure::permanent("the reply is not an event stream")
                    .quoting(body)
                    .advising("check the provider's baseUrl and api"),
            });
        }
        // Some servers leave out the blank line after their last event.
        match self.feed(b"\n\n") {
            Err(failure) if !self.is_whole() => Err(failure),
            _ => Ok(self.draft),
        }
    }
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| {
        Failure::transient("the stream has an event that cannot be read").quoting(error)
    })
}

/// A string that may be absent or null, and is borrowed unless it has escapes.
#[derive(Default, Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] Option<Borrowed<'a>>);

/// Serde borrows a `Cow` only where it is a field of its own.
#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_ref().map_or("", |text| &text.0)
    }
}
