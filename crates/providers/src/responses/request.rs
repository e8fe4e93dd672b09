use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use subagent_protocol::{Part, Sampling};

use crate::call::{Call, Piece, TextOrParts, Turn, arguments_text};
use crate::names::to_wire;
use crate::preset::Dialect;
use crate::quirks::Quirk;
use crate::tool_schema;

/// From this version on, GPT caches a prefix only where a breakpoint or the latest message ends.
const FIRST_VERSION_WITH_BREAKPOINTS: (u8, u8) = (5, 6);

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(flatten)]
    sampling: Sampling,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct Reasoning {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    parameters: Cow<'a, Value>,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: ReplyText<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: TextOrParts<'a, InputPart<'a>>,
    },
    #[serde(untagged)]
    User {
        role: &'static str,
        content: TextOrParts<'a, InputPart<'a>>,
    },
    #[serde(untagged)]
    Developer {
        role: &'static str,
        content: [CachedText<'a>; 1],
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum InputPart<'a> {
    #[serde(rename = "input_text")]
    Text { text: Cow<'a, str> },
    #[serde(rename = "input_image")]
    Image { image_url: String, detail: &'static str },
    #[serde(rename = "input_file")]
    File { filename: String, file_data: String },
}

impl<'a> From<Piece<'a>> for InputPart<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::Text { text },
            Piece::File(image) if image.attachment.is_image() => {
                Self::Image { image_url: image.data_url(), detail: "auto" }
            }
            Piece::File(pdf) => Self::File { filename: pdf.pdf_name(), file_data: pdf.data_url() },
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum ReplyText<'a> {
    /// OpenAI's types allow parts only in a message that has the id under which it was stored.
    Plain(&'a str),
    /// The form that the other servers take.
    Parts([OutputText<'a>; 1]),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "input_text")]
struct CachedText<'a> {
    text: &'a str,
    prompt_cache_breakpoint: Breakpoint,
}

#[derive(Serialize)]
struct Breakpoint {
    mode: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "output_text")]
struct OutputText<'a> {
    text: &'a str,
}

pub(crate) fn encode(call: &Call<'_>) -> serde_json::Result<Vec<u8>> {
    let mut input = Vec::new();
    let mut instructions = call.system();
    // `instructions` cannot carry a breakpoint.
    if takes_breakpoint(call)
        && let Some(text) = instructions.take()
    {
        let text = CachedText { text, prompt_cache_breakpoint: Breakpoint { mode: "explicit" } };
        input.push(Item::Developer { role: "developer", content: [text] });
    }
    for turn in call.turns() {
        match turn {
            Turn::User(pieces) => {
                input.push(Item::User { role: "user", content: TextOrParts::new(pieces) })
            }
            Turn::Assistant(parts) => add_reply(&parts, call.dialect, &mut input),
            Turn::Tool(result, files) => input.push(Item::FunctionCallOutput {
                call_id: to_wire(&result.call_id),
                output: TextOrParts::of_result(&result.content, files),
            }),
        }
    }
    let tools = call.request.tools.iter().map(|tool| Tool {
        name: to_wire(&tool.name),
        description: &tool.description,
        parameters: tool_schema::to_wire(&tool.parameters),
        // Strict mode, the default, makes every optional field mandatory.
        strict: false,
    });
    call.write(&Body {
        model: call.id,
        stream: true,
        store: false,
        include: (!call.quirks.has(Quirk::NoEncryptedReasoning))
            .then_some(["reasoning.encrypted_content"]),
        reasoning: reasoning(call),
        max_output_tokens: call.cap,
        sampling: call.sampling,
        instructions,
        prompt_cache_key: call.cache_key(),
        tool_choice: call.forbids_tools().then_some("none"),
        tools: tools.collect(),
        input,
    })
}

fn takes_breakpoint(call: &Call<'_>) -> bool {
    call.dialect == Dialect::OpenAi
        && call.model.gpt_version() >= Some(FIRST_VERSION_WITH_BREAKPOINTS)
        && !call.quirks.has(Quirk::NoCacheBreakpoint)
}

fn reasoning(call: &Call<'_>) -> Option<Reasoning> {
    let effort = call.effort();
    let summary = call.asks_for_summary().then_some("auto");
    (effort.is_some() || summary.is_some()).then_some(Reasoning { effort, summary })
}

fn add_reply<'a>(parts: &[&'a Part], dialect: Dialect, input: &mut Vec<Item<'a>>) {
    let mut phase = None;
    for part in parts {
        match part {
            Part::Text(text) => input.push(Item::Message {
                role: "assistant",
                content: match dialect {
                    Dialect::OpenAi => ReplyText::Plain(text),
                    _ => ReplyText::Parts([OutputText { text }]),
                },
                phase: phase.take(),
            }),
            Part::ToolCall(call) => input.push(Item::FunctionCall {
                call_id: to_wire(&call.id),
                name: to_wire(&call.name),
                arguments: arguments_text(call),
            }),
            Part::ProviderBlock(block) if block["type"] == "reasoning" => {
                input.push(Item::Reasoning(block));
            }
            Part::ProviderBlock(block) => phase = block.get("phase"),
            _ => {}
        }
    }
}
