//! A reply while it arrives, in a form that the three wires share.

use serde::de::IgnoredAny;
use serde_json::Value;
use subagent_protocol::{Part, Stop, ToolCall, Usage};

use crate::call::Call;
use crate::failure::Failure;
use crate::sse::MAX_REPLY_BYTES;
use crate::{Wire, names};

/// Deltas search the pieces, so their number is bounded too.
const MAX_PIECES: usize = 4096;

pub(crate) struct Draft<'a> {
    on_text: &'a (dyn Fn(&str) + Send + Sync),
    pub(crate) pieces: Vec<Piece>,
    /// A provider block for the whole reply.
    pub(crate) leading_block: Value,
    pub(crate) refusal: String,
    pub(crate) usage: Usage,
    pub(crate) stop: Option<Stop>,
    pub(crate) closed: bool,
    /// Grows with everything that the model generates, and with nothing else.
    pub(crate) bytes: usize,
    /// How many blocks or items the server has begun and not yet ended.
    pub(crate) open_blocks: usize,
}

/// Text, a call or a provider block, with the labels by which later deltas find it.
#[derive(Default)]
pub(crate) struct Piece {
    pub(crate) kind: Kind,
    pub(crate) index: Option<i64>,
    pub(crate) item_id: String,
    pub(crate) call_id: String,
    pub(crate) name: String,
    /// The text, or the arguments.
    pub(crate) body: String,
    /// A provider block, which stands before the text or call.
    pub(crate) block: Value,
    pub(crate) nesting: Nesting,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Text,
    Call,
    Block,
}

/// Follows JSON as it arrives, to tell in constant time whether an object has closed.
#[derive(Default)]
pub(crate) struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
    pub(crate) closed: bool,
}

impl Nesting {
    fn advance(&mut self, fragment: &str) {
        for byte in fragment.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => {
                    self.depth = self.depth.saturating_sub(1);
                    self.closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}

impl<'a> Draft<'a> {
    pub(crate) fn new(on_text: &'a (dyn Fn(&str) + Send + Sync)) -> Self {
        Self {
            on_text,
            pieces: Vec::new(),
            leading_block: Value::Null,
            refusal: String::new(),
            usage: Usage::default(),
            stop: None,
            closed: false,
            bytes: 0,
            open_blocks: 0,
        }
    }

    /// Adds a piece, and returns its position.
    pub(crate) fn open(&mut self, piece: Piece) -> usize {
        self.bytes += 1 + piece.item_id.len() + piece.call_id.len() + piece.name.len();
        self.pieces.push(piece);
        self.pieces.len() - 1
    }

    /// The position of the latest piece of this kind that `matches`.
    pub(crate) fn find(&self, kind: Kind, matches: impl Fn(&Piece) -> bool) -> Option<usize> {
        self.pieces.iter().rposition(|piece| piece.kind == kind && matches(piece))
    }

    pub(crate) fn append(&mut self, position: usize, fragment: &str) {
        let Some(piece) = self.pieces.get_mut(position) else { return };
        self.bytes += fragment.len();
        piece.body.push_str(fragment);
        match piece.kind {
            Kind::Text if !fragment.is_empty() => (self.on_text)(fragment),
            Kind::Call => piece.nesting.advance(fragment),
            _ => {}
        }
    }

    /// Whether the model is in the middle of a block, or of a call's arguments.
    pub(crate) fn has_open_block(&self) -> bool {
        let is_open_call = |piece: &Piece| piece.kind == Kind::Call && !piece.nesting.closed;
        self.open_blocks > 0 || self.pieces.last().is_some_and(is_open_call)
    }

    pub(crate) fn refuse(&mut self, fragment: &str) {
        self.bytes += fragment.len();
        self.refusal.push_str(fragment);
    }

    pub(crate) fn check_size(&self) -> Result<(), Failure> {
        if self.pieces.len() > MAX_PIECES {
            let what = format!("the reply is over the limit of {MAX_PIECES} calls and blocks");
            return Err(Failure::permanent(what));
        }
        if self.bytes > MAX_REPLY_BYTES { Err(Failure::too_large()) } else { Ok(()) }
    }

    pub(crate) fn into_reply(
        self,
        call: &Call<'_>,
    ) -> Result<(Vec<Part>, Stop, Option<Usage>), Failure> {
        if !self.refusal.is_empty() {
            return Err(Failure::refused(&self.refusal));
        }
        let broken = || Failure::transient("the stream ended before the reply was complete");
        let mut stop = self.stop.ok_or_else(broken)?;
        if call.wire == Wire::Responses && self.looks_cut_off(call) {
            stop = Stop::OutputCap;
        }
        let block = |value: Value| (!value.is_null()).then_some(Part::ProviderBlock(value));
        let mut parts = Vec::from_iter(block(self.leading_block));
        let count = self.pieces.len();
        for (position, mut piece) in self.pieces.into_iter().enumerate() {
            let was_cut = stop == Stop::OutputCap && position + 1 == count;
            let has_arguments = !piece.body.trim().is_empty();
            let provider_block = block(piece.block.take());
            let content = match piece.kind {
                Kind::Block => None,
                Kind::Text if piece.body.is_empty() => continue,
                Kind::Text => Some(Part::Text(piece.body)),
                // Cut off before its arguments, it would pass for a call that takes none.
                Kind::Call if !has_arguments && (was_cut || piece.name.is_empty()) => continue,
                Kind::Call if piece.name.is_empty() => {
                    return Err(Failure::transient("the reply has a tool call with no name"));
                }
                Kind::Call => {
                    let id = unique_id(piece.call_id, &parts, call);
                    let name = names::from_wire(piece.name, call.request.tools);
                    let arguments = if has_arguments { piece.body } else { "{}".into() };
                    Some(Part::ToolCall(ToolCall::new(id, name, arguments)))
                }
            };
            parts.extend(provider_block.into_iter().chain(content));
        }
        Ok((parts, stop, Some(self.usage).filter(|usage| *usage != Usage::default())))
    }

    /// On the Responses wire, llama-server and Ollama call a cut reply `completed`.
    fn looks_cut_off(&self, call: &Call<'_>) -> bool {
        let reached = |tokens, limit: Option<u32>| limit.is_some_and(|n| tokens >= u64::from(n));
        let total = self.usage.input_tokens.saturating_add(self.usage.output_tokens);
        // A prompt larger than the window shows that the window is only a low guess.
        let window = call.info.context_window.filter(|&n| total <= u64::from(n) + 1);
        match self.pieces.last() {
            Some(last) if last.kind == Kind::Call && !last.body.is_empty() => {
                serde_json::from_str::<IgnoredAny>(&last.body).is_err_and(|error| error.is_eof())
            }
            _ => reached(self.usage.output_tokens, call.cap) || reached(total, window),
        }
    }
}

fn unique_id(id: String, earlier: &[Part], call: &Call<'_>) -> String {
    let repeats =
        earlier.iter().any(|part| matches!(part, Part::ToolCall(other) if other.id == id));
    if id.is_empty() || repeats || call.has_call_with_id(&id) {
        return format!("call_{}", uuid::Uuid::new_v4().simple());
    }
    id
}

/// Adds `fragment` to the string at `key` of a block that this crate made.
pub(crate) fn extend_field(block: &mut Value, key: &str, fragment: &str) {
    match block.get_mut(key) {
        Some(Value::String(text)) => text.push_str(fragment),
        _ => block[key] = fragment.into(),
    }
}
