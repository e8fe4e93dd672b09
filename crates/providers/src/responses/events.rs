use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use subagent_protocol::{Stop, Usage};

use crate::draft::{Draft, Kind, Piece};
use crate::failure::Failure;
use crate::stream::{Text, parse};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    output_index: Option<i64>,
    item_id: Text<'a>,
    delta: Text<'a>,
    arguments: Text<'a>,
    item: Option<&'a RawValue>,
    response: Option<Response<'a>>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Response<'a> {
    status: Text<'a>,
    output: Option<Vec<&'a RawValue>>,
    incomplete_details: Option<Value>,
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    call_id: Text<'a>,
    name: Text<'a>,
    arguments: Text<'a>,
    phase: Text<'a>,
    encrypted_content: Text<'a>,
    content: Option<Vec<Content<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Content<'a> {
    text: Text<'a>,
    refusal: Text<'a>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<InputCounts>,
}

#[derive(Deserialize)]
struct InputCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

pub(crate) fn decode(data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let event: Event = parse(data)?;
    if event.error.is_some() || &*event.r#type == "error" {
        return Err(Failure::from_event(data));
    }
    let (id, index) = (&*event.item_id, event.output_index);
    match (event.r#type.trim_start_matches("response."), event.item) {
        ("output_item.added", Some(item)) => {
            draft.open_blocks += 1;
            take_item(item, index, Stage::Added, draft)?;
        }
        ("output_item.done", Some(item)) => {
            draft.open_blocks = draft.open_blocks.saturating_sub(1);
            take_item(item, index, Stage::Done, draft)?;
        }
        ("output_text.delta", _) => {
            let position = locate_or_open(draft, Kind::Text, id, index);
            draft.append(position, &event.delta);
        }
        ("function_call_arguments.delta", _) => {
            let position = locate_or_open(draft, Kind::Call, id, index);
            draft.append(position, &event.delta);
        }
        ("function_call_arguments.done", _) => {
            let position = locate_or_open(draft, Kind::Call, id, index);
            complete(draft, position, &event.arguments);
        }
        ("refusal.delta", _) => draft.refuse(&event.delta),
        (ending @ ("completed" | "incomplete" | "failed"), _) => {
            end(ending, event.response.unwrap_or_default(), draft)?;
        }
        // Reasoning deltas only show that the model is at work; the item comes whole later.
        _ => draft.bytes += event.delta.len(),
    }
    Ok(())
}

#[derive(PartialEq)]
enum Stage {
    Added,
    Done,
}

/// llama-server sends no `output_index`, and labels a call's deltas with its `call_id`.
fn locate_or_open(draft: &mut Draft<'_>, kind: Kind, id: &str, index: Option<i64>) -> usize {
    let by_id = |piece: &Piece| !id.is_empty() && (piece.item_id == id || piece.call_id == id);
    let by_index = |piece: &Piece| index.is_some() && piece.index == index;
    let unlabelled = |piece: &Piece| {
        (id.is_empty() || piece.item_id.is_empty()) && (index.is_none() || piece.index.is_none())
    };
    let found = draft.find(kind, |piece| by_id(piece) && by_index(piece));
    let found = found.or_else(|| draft.find(kind, by_id)).or_else(|| draft.find(kind, by_index));
    let found = found.or_else(|| draft.find(kind, unlabelled));
    found.unwrap_or_else(|| open(draft, kind, id, index))
}

fn open(draft: &mut Draft<'_>, kind: Kind, id: &str, index: Option<i64>) -> usize {
    draft.open(Piece { kind, index, item_id: id.to_owned(), ..Piece::default() })
}

/// Adds what the deltas left out of `whole`.
fn complete(draft: &mut Draft<'_>, position: usize, whole: &str) {
    let rest = draft.pieces.get(position).and_then(|piece| whole.strip_prefix(&piece.body));
    draft.append(position, rest.unwrap_or_default());
}

fn take_item(
    raw: &RawValue,
    index: Option<i64>,
    stage: Stage,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    let item: Item = parse(raw.get())?;
    let kind = match &*item.r#type {
        "message" => Kind::Text,
        "function_call" => Kind::Call,
        "reasoning" => Kind::Block,
        _ => return Ok(()),
    };
    let id = if item.id.is_empty() { &item.call_id } else { &item.id };
    let position = match stage {
        Stage::Added => open(draft, kind, id, index),
        Stage::Done => locate_or_open(draft, kind, id, index),
    };
    let content = item.content.unwrap_or_default();
    let Some(piece) = draft.pieces.get_mut(position) else { return Ok(()) };
    if !item.name.is_empty() && piece.name.is_empty() {
        draft.bytes += item.name.len() + item.call_id.len();
        (piece.call_id, piece.name) = (item.call_id.to_owned(), item.name.to_owned());
    }
    match kind {
        _ if stage == Stage::Added => {}
        Kind::Call => complete(draft, position, &item.arguments),
        Kind::Text => {
            if !item.phase.is_empty() {
                draft.bytes += item.phase.len();
                piece.block = json!({"phase": &*item.phase});
            }
            complete(draft, position, &content.iter().map(|part| &*part.text).collect::<String>());
            if draft.refusal.is_empty() {
                content.iter().for_each(|part| draft.refuse(&part.refusal));
            }
        }
        // Nothing is stored on the server, so an item that is only an id cannot be sent back.
        Kind::Block if item.encrypted_content.is_empty() && content.is_empty() => {}
        Kind::Block => {
            draft.bytes += raw.get().len();
            piece.block = parse(raw.get())?;
        }
    }
    Ok(())
}

fn end(ending: &str, response: Response<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if response.error.is_some() || ending == "failed" || &*response.status == "failed" {
        return Err(Failure::from_event(response.error.map_or("", RawValue::get)));
    }
    if draft.pieces.is_empty() {
        for (item, index) in response.output.into_iter().flatten().zip(0..) {
            take_item(item, Some(index), Stage::Done, draft)?;
            draft.check_size()?;
        }
    }
    if let Some(counts) = response.usage {
        draft.usage =
            Usage::new(counts.input_tokens.unwrap_or(0), counts.output_tokens.unwrap_or(0));
        if let Some(input) = counts.input_tokens_details {
            draft.usage.cache_read_tokens = input.cached_tokens.unwrap_or(0);
            draft.usage.cache_write_tokens = input.cache_write_tokens.unwrap_or(0);
        }
    }
    if response.incomplete_details.is_some_and(|details| details["reason"] == "content_filter") {
        return Err(Failure::refused("content_filter"));
    }
    let is_cut = ending == "incomplete" || &*response.status == "incomplete";
    draft.stop = Some(if is_cut { Stop::OutputCap } else { Stop::Finished });
    draft.closed = true;
    Ok(())
}
