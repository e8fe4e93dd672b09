//! A transcript as sanitised rows of a bounded size.

use serde::Serialize;
use subagent_protocol::Message;

use crate::cut::split_at_char;
use crate::{Secrets, sanitise};

const FIELD_CHARS: usize = 4_000;
/// 80 KiB of JSON, less room for the fields beside the rows.
const ROWS_BYTES: usize = 80 * 1_024 - 512;
const FIELD_CUT: &str = "… [cut]";
const TOO_LARGE: &str = "[sessions_history omitted: message too large]";

/// What [`history`] shows. The default is the text of every message that fits.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct HistoryOptions {
    tools: bool,
    limit: Option<usize>,
}

impl HistoryOptions {
    /// Whether to show tool calls and their results.
    pub fn tools(self, tools: bool) -> Self {
        Self { tools, ..self }
    }

    /// Shows only the newest `limit` rows.
    pub fn limit(self, limit: impl Into<Option<usize>>) -> Self {
        Self { limit: limit.into(), ..self }
    }
}

/// A transcript that is safe to show. As compact JSON it takes at most 80 KiB.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct History {
    /// The rows, oldest first.
    pub messages: Vec<HistoryRow>,
    /// How many older rows the limit or the size left out.
    pub dropped: usize,
    /// What was cut, in words, if anything was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Who a row is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A person, a requester or the runtime.
    User,
    /// The model.
    Assistant,
    /// A tool.
    Tool,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HistoryRow {
    /// Who it is from.
    pub role: Role,
    /// Its sanitised text.
    pub text: String,
    /// The calls that the model made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<HistoryCall>,
    /// The call that a tool's row answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// Whether that call failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// Whether a field was cut, or the row was too large to show.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// One tool call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HistoryCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments as the model wrote them, with credentials masked.
    pub arguments: String,
}

/// The newest part of a transcript, sanitised, with each field cut at 4,000 characters.
///
/// Provider blocks never appear, nor do messages with nothing left to show.
pub fn history(messages: &[Message], options: HistoryOptions, secrets: &Secrets) -> History {
    let mut rows = messages.iter().rev().filter_map(|message| row(message, options.tools, secrets));
    let mut view = History::default();
    let (mut room, mut is_full, mut too_large) = (ROWS_BYTES, false, 0);
    for mut row in rows.by_ref().take(options.limit.unwrap_or(usize::MAX)) {
        let is_too_large = json_bytes(&row) > ROWS_BYTES;
        if is_too_large {
            row = HistoryRow { truncated: true, ..HistoryRow::new(row.role, TOO_LARGE.into()) };
        }
        let Some(rest) = room.checked_sub(json_bytes(&row)) else {
            is_full = true;
            break;
        };
        room = rest;
        too_large += usize::from(is_too_large);
        view.messages.push(row);
    }
    view.messages.reverse();
    view.dropped = usize::from(is_full) + rows.count();

    let cut = view.messages.iter().filter(|row| row.truncated).count() - too_large;
    let why = if is_full { "to fit 80 KiB" } else { "by the limit" };
    let notes = [
        (view.dropped > 0).then(|| format!("Older messages left out {why}: {}.", view.dropped)),
        (cut > 0).then(|| format!("Messages cut at {FIELD_CHARS} characters a field: {cut}.")),
        (too_large > 0).then(|| format!("Messages too large to show: {too_large}.")),
    ];
    view.note = notes.into_iter().flatten().reduce(|all, note| all + " " + &note);
    view
}

impl HistoryRow {
    fn new(role: Role, text: String) -> Self {
        let tool_calls = Vec::new();
        Self { role, text, tool_calls, call_id: None, is_error: false, truncated: false }
    }
}

fn row(message: &Message, tools: bool, secrets: &Secrets) -> Option<HistoryRow> {
    let mut truncated = false;
    // Masking comes first, so that a cut cannot leave half of a credential.
    let mut field = |masked: &str| {
        if split_at_char(masked, FIELD_CHARS).1.is_empty() {
            return masked.to_owned();
        }
        truncated = true;
        split_at_char(masked, FIELD_CHARS - FIELD_CUT.chars().count()).0.to_owned() + FIELD_CUT
    };
    let row = match message {
        Message::User(text) => HistoryRow::new(Role::User, field(&sanitise(text, secrets))),
        Message::Assistant(reply) => {
            let text = field(&sanitise(&reply.text(), secrets));
            let calls = reply.tool_calls().filter(|_| tools).map(|call| HistoryCall {
                id: field(&secrets.mask(&call.id)),
                name: field(&secrets.mask(&call.name)),
                arguments: field(&secrets.mask_all(&call.arguments)),
            });
            HistoryRow { tool_calls: calls.collect(), ..HistoryRow::new(Role::Assistant, text) }
        }
        Message::Attachment(file) => {
            HistoryRow::new(Role::User, field(&secrets.mask(&format!("[{file}]"))))
        }
        Message::Tool(result) if tools => HistoryRow {
            call_id: Some(field(&secrets.mask(&result.call_id))),
            is_error: result.is_error,
            ..HistoryRow::new(Role::Tool, field(&secrets.mask_all(&result.content)))
        },
        _ => return None,
    };
    let has_content = !row.text.is_empty() || !row.tool_calls.is_empty() || row.call_id.is_some();
    has_content.then_some(HistoryRow { truncated, ..row })
}

/// The row's size in a JSON array, with its comma.
fn json_bytes(row: &HistoryRow) -> usize {
    serde_json::to_vec(row).map_or(usize::MAX, |json| json.len() + 1)
}
