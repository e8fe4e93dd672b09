use serde::Deserialize;
use serde_json::value::RawValue;
use subagent_protocol::{Stop, Usage};

use crate::draft::{Draft, Kind, Piece, extend_field};
use crate::failure::Failure;
use crate::stream::{Text, parse};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    index: Option<i64>,
    message: Option<&'a RawValue>,
    content_block: Option<&'a RawValue>,
    delta: Delta<'a>,
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Opening {
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    text: Text<'a>,
    input: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    partial_json: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    stop_reason: Text<'a>,
    stop_details: Option<StopDetails<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct StopDetails<'a> {
    category: Text<'a>,
    explanation: Text<'a>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

pub(crate) fn decode(data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let event: Event = parse(data)?;
    if event.error.is_some() || &*event.r#type == "error" {
        return Err(Failure::from_event(data));
    }
    match (&*event.r#type, event.message.or(event.content_block)) {
        ("message_start", Some(message)) => {
            update(&mut draft.usage, parse::<Opening>(message.get())?.usage);
        }
        ("content_block_start", Some(block)) => {
            draft.open_blocks += 1;
            start(block, event.index, draft)?;
        }
        ("content_block_stop", _) => draft.open_blocks = draft.open_blocks.saturating_sub(1),
        ("content_block_delta", _) => extend(&event.delta, event.index, draft)?,
        ("message_delta", _) => {
            update(&mut draft.usage, event.usage);
            draft.stop = match &*event.delta.stop_reason {
                "" => draft.stop,
                "refusal" => return Err(refusal(event.delta.stop_details.unwrap_or_default())),
                "max_tokens" | "model_context_window_exceeded" | "pause_turn" => {
                    Some(Stop::OutputCap)
                }
                _ => Some(Stop::Finished),
            };
        }
        ("message_stop", _) => draft.closed = true,
        _ => {}
    }
    Ok(())
}

fn refusal(details: StopDetails<'_>) -> Failure {
    if details.category.is_empty() {
        return Failure::refused(&details.explanation);
    }
    Failure::refused(&format!("{} [{}]", &*details.explanation, &*details.category))
}

fn start(raw: &RawValue, index: Option<i64>, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let block: Block = parse(raw.get())?;
    let mut piece = Piece { index, ..Piece::default() };
    let mut body = &*block.text;
    match &*block.r#type {
        "text" => {}
        "tool_use" => {
            piece.kind = Kind::Call;
            (piece.call_id, piece.name) = (block.id.to_owned(), block.name.to_owned());
            // Usually an empty object holds the place, but some relays send the input whole.
            body = block.input.map(RawValue::get).filter(|input| input.contains(':')).unwrap_or("");
        }
        "thinking" | "redacted_thinking" => {
            piece.kind = Kind::Block;
            piece.block = serde_json::Value::Object(parse(raw.get())?);
            draft.bytes += raw.get().len();
        }
        _ => return Ok(()),
    }
    let position = draft.open(piece);
    draft.append(position, body);
    Ok(())
}

/// Blocks can overlap, so a delta finds its own by index.
fn extend(delta: &Delta<'_>, index: Option<i64>, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let (kind, field, fragment) = match &*delta.r#type {
        "text_delta" => (Kind::Text, "", &delta.text),
        "input_json_delta" => (Kind::Call, "", &delta.partial_json),
        "thinking_delta" => (Kind::Block, "thinking", &delta.thinking),
        "signature_delta" => (Kind::Block, "signature", &delta.signature),
        _ => return Ok(()),
    };
    let position = match draft.find(kind, |piece| piece.index == index) {
        Some(position) => position,
        None if kind == Kind::Text => draft.open(Piece { index, ..Piece::default() }),
        None => return Err(Failure::transient("the stream continues a block that it never began")),
    };
    match draft.pieces.get_mut(position) {
        Some(piece) if kind == Kind::Block => {
            draft.bytes += fragment.len();
            extend_field(&mut piece.block, field, fragment);
        }
        _ => draft.append(position, fragment),
    }
    Ok(())
}

/// A later count replaces an earlier one. On this wire `input_tokens` leaves the cached ones out.
fn update(usage: &mut Usage, counts: Option<Counts>) {
    let Some(counts) = counts else { return };
    let latest = |new: Option<u64>, old| new.filter(|&count| count > 0).unwrap_or(old);
    let cached = |usage: &Usage| usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    let fresh = latest(counts.input_tokens, usage.input_tokens.saturating_sub(cached(usage)));
    usage.cache_read_tokens = latest(counts.cache_read_input_tokens, usage.cache_read_tokens);
    usage.cache_write_tokens = latest(counts.cache_creation_input_tokens, usage.cache_write_tokens);
    usage.input_tokens = fresh.saturating_add(cached(usage));
    usage.output_tokens = latest(counts.output_tokens, usage.output_tokens);
}
