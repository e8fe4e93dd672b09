use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use subagent_protocol::{Part, Sampling, Thinking};

use crate::call::{CACHE_MARK, Call, Piece, TextOrParts, Turn, Typed, valid_arguments};
use crate::names::to_wire;
use crate::preset::Dialect;
use crate::quirks::Quirk;
use crate::tool_schema;

const SMALLEST_BUDGET: u32 = 1024;
/// Later versions of Claude take an effort instead of a token budget.
const LAST_VERSION_WITH_BUDGET: (u8, u8) = (4, 5);

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: Option<u32>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<ThinkingMode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig>,
    #[serde(flatten)]
    sampling: Sampling,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Block<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ThinkingMode {
    Disabled,
    BetweenTools,
    Enabled {
        budget_tokens: u32,
    },
    Adaptive {
        #[serde(skip_serializing_if = "Option::is_none")]
        display: Option<&'static str>,
    },
}

#[derive(Serialize)]
struct OutputConfig {
    effort: &'static str,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    input_schema: Cow<'a, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Typed>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: Cow<'a, str>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: TextOrParts<'a, Content<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: String,
}

impl<'a> From<Piece<'a>> for Content<'a> {
    fn from(piece: Piece<'a>) -> Self {
        let file = match piece {
            Piece::Text(text) => return Self::Text { text },
            Piece::File(file) => file,
        };
        let source = Source { media_type: &file.attachment.media_type, data: file.base64 };
        if file.attachment.is_image() { Self::Image { source } } else { Self::Document { source } }
    }
}

pub(crate) fn encode(call: &Call<'_>) -> serde_json::Result<Vec<u8>> {
    let turns = call.turns();
    let (thinking, effort) = thinking(call, &turns);
    let mut messages = messages(turns, serde_json::from_str("{}")?);
    // One mark caches the tools and the system prompt for all runs, the other this run so far.
    let cache_control = (!call.quirks.has(Quirk::NoCacheControl)).then_some(CACHE_MARK);
    if let Some(last) = messages.last_mut().and_then(|message| message.content.last_mut()) {
        last.cache_control = cache_control;
    }
    let system = call.system().map(|text| Content::Text { text: text.into() });
    // Otherwise the server holds each argument back until it is whole, which for a file takes minutes.
    let eager_input_streaming = (call.dialect == Dialect::Anthropic || call.model.is_claude())
        && !call.quirks.has(Quirk::NoEagerInput);
    let tools = call.request.tools.iter().map(|tool| Tool {
        name: to_wire(&tool.name),
        description: &tool.description,
        input_schema: tool_schema::to_wire(&tool.parameters),
        eager_input_streaming,
    });
    call.write(&Body {
        model: call.id,
        max_tokens: call.cap,
        stream: true,
        thinking,
        output_config: effort.map(|effort| OutputConfig { effort }),
        sampling: call.sampling,
        tools: tools.collect(),
        tool_choice: call.forbids_tools().then_some(Typed { r#type: "none" }),
        system: system.map(|content| [Block { content, cache_control }]),
        messages,
    })
}

fn messages<'a>(turns: Vec<Turn<'a>>, no_arguments: &'a RawValue) -> Vec<Message<'a>> {
    let mut messages: Vec<Message> = Vec::new();
    let mut add = |role, content| {
        let block = Block { content, cache_control: None };
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.push(block),
            _ => messages.push(Message { role, content: vec![block] }),
        }
    };
    for turn in turns {
        match turn {
            Turn::User(pieces) => {
                for piece in pieces {
                    add("user", piece.into());
                }
            }
            Turn::Tool(result, files) => {
                let is_error = result.is_error;
                let content =
                    if is_error && result.content.is_empty() { "failed" } else { &result.content };
                let content = TextOrParts::of_result(content, files);
                let tool_use_id = to_wire(&result.call_id);
                add("user", Content::ToolResult { tool_use_id, content, is_error });
            }
            Turn::Assistant(parts) => {
                let contents = parts.into_iter().filter_map(|part| content(part, no_arguments));
                contents.for_each(|content| add("assistant", content));
            }
        }
    }
    messages
}

fn content<'a>(part: &'a Part, no_arguments: &'a RawValue) -> Option<Content<'a>> {
    match part {
        Part::Text(text) => Some(Content::Text { text: text.into() }),
        Part::ToolCall(call) => Some(Content::ToolUse {
            id: to_wire(&call.id),
            name: to_wire(&call.name),
            input: valid_arguments(call).unwrap_or(no_arguments),
        }),
        // A block from when this model was reached over another wire is of no use here.
        Part::ProviderBlock(block) => {
            block["type"].as_str()?.ends_with("thinking").then_some(Content::Thinking(block))
        }
        _ => None,
    }
}

fn thinking(call: &Call<'_>, turns: &[Turn<'_>]) -> (Option<ThinkingMode>, Option<&'static str>) {
    let display = call.asks_for_summary().then_some("summarized");
    let Some(level) = call.thinking else {
        // This is what such a model does anyway, but for the summaries.
        let shows_default = call.is_thinking_claude() && display.is_some();
        return (shows_default.then_some(ThinkingMode::Adaptive { display }), None);
    };
    let (effort, budget) = match level {
        Thinking::Off if call.off_is_between_tools() => {
            return (Some(ThinkingMode::BetweenTools), None);
        }
        Thinking::Off => return (Some(ThinkingMode::Disabled), None),
        Thinking::Minimal => (Some("low"), SMALLEST_BUDGET),
        Thinking::Low => (Some("low"), 2048),
        Thinking::Medium => (Some("medium"), 8192),
        Thinking::High => (Some("high"), 16_384),
        Thinking::XHigh => (Some("xhigh"), 32_768),
        Thinking::Max => (Some("max"), 65_536),
        // `adaptive` leaves the effort to the model.
        _ => (None, 8192),
    };
    let takes_budget = match call.model.claude_version() {
        Some(version) => version <= LAST_VERSION_WITH_BUDGET,
        None => !call.model.is_claude(),
    };
    if takes_budget == call.quirks.has(Quirk::OtherThinkingForm) {
        return (Some(ThinkingMode::Adaptive { display }), effort);
    }
    // The budget comes out of the cap, and a quarter is kept for the answer.
    let budget_tokens = budget.min(call.cap.unwrap_or(0) / 4 * 3).max(SMALLEST_BUDGET);
    let can_think = !began_without_thinking(turns);
    (can_think.then_some(ThinkingMode::Enabled { budget_tokens }), None)
}

/// With a budget, thinking cannot be switched on in the middle of a tool loop.
fn began_without_thinking(turns: &[Turn<'_>]) -> bool {
    let open_loop = turns.rsplit(|turn| matches!(turn, Turn::User(_))).next().unwrap_or_default();
    matches!(open_loop.first(), Some(Turn::Assistant(parts))
        if !matches!(parts.first(), Some(Part::ProviderBlock(_))))
}
