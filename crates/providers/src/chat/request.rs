use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};
use subagent_protocol::{Part, Sampling, Thinking};

use crate::call::{CACHE_MARK, Call, Piece, TextOrParts, Turn, Typed, arguments_text};
use crate::preset::Dialect;
use crate::quirks::Quirk;
use crate::{names, tool_schema};

/// What Gemini accepts as the signature of a call that it did not make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(flatten)]
    sampling: Sampling,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(flatten)]
    reasoning: Reasoning,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Typed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Default, Serialize)]
struct Reasoning {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Typed>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    parameters: Cow<'a, Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System { content: &'a str },
    User { content: TextOrParts<'a, UserPart<'a>> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum UserPart<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: Value },
    File { file: Value },
}

impl<'a> From<Piece<'a>> for UserPart<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::Text { text },
            Piece::File(image) if image.attachment.is_image() => {
                Self::ImageUrl { image_url: json!({"url": image.data_url()}) }
            }
            Piece::File(pdf) => Self::File {
                file: json!({"filename": pdf.pdf_name(), "file_data": pdf.data_url()}),
            },
        }
    }
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

pub(crate) fn encode(call: &Call<'_>) -> serde_json::Result<Vec<u8>> {
    let system = call.system().map(|content| Message::System { content });
    let turns = call.turns().into_iter().map(|turn| match turn {
        Turn::User(pieces) => Message::User { content: TextOrParts::new(pieces) },
        Turn::Assistant(parts) => Message::Assistant(assistant(call, &parts)),
        Turn::Tool(result, _) => {
            Message::Tool { tool_call_id: &result.call_id, content: &result.content }
        }
    });
    let tools = call.request.tools.iter().map(|tool| Tool {
        function: Function {
            name: names::to_wire(&tool.name),
            description: &tool.description,
            parameters: tool_schema::to_wire(&tool.parameters),
        },
    });
    // Claude caches nothing unless asked, and OpenRouter takes this one mark for a whole request to it.
    let asks_for_cache = call.dialect == Dialect::OpenRouter
        && call.model.is_claude()
        && !call.quirks.has(Quirk::NoCacheControl);
    call.write(&Body {
        model: call.id,
        stream: true,
        stream_options: (!call.quirks.has(Quirk::NoStreamOptions))
            .then_some(StreamOptions { include_usage: true }),
        sampling: call.sampling,
        max_tokens: call.cap.filter(|_| !call.spells_cap_in_full()),
        max_completion_tokens: call.cap.filter(|_| call.spells_cap_in_full()),
        reasoning: reasoning(call),
        cache_control: asks_for_cache.then_some(CACHE_MARK),
        prompt_cache_key: call.cache_key(),
        tools: tools.collect(),
        tool_choice: call.forbids_tools().then_some("none"),
        messages: system.into_iter().chain(turns).collect(),
    })
}

fn reasoning(call: &Call<'_>) -> Reasoning {
    let mut keys = Reasoning::default();
    let Some(level) = call.thinking else { return keys };
    match (call.dialect, call.effort()) {
        (Dialect::OpenRouter, Some(effort)) => keys.reasoning = Some(json!({"effort": effort})),
        (Dialect::OpenRouter, None) => keys.reasoning = Some(json!({"enabled": true})),
        (Dialect::DeepSeek, _) if level == Thinking::Off => {
            keys.thinking = Some(Typed { r#type: "disabled" });
        }
        (Dialect::DeepSeek, effort) => {
            keys.thinking = Some(Typed { r#type: "enabled" });
            keys.reasoning_effort = effort;
        }
        (_, effort) => keys.reasoning_effort = effort,
    }
    keys
}

fn assistant<'a>(call: &Call<'_>, parts: &[&'a Part]) -> Assistant<'a> {
    let mut message = Assistant::default();
    let mut signature = None;
    for part in parts {
        match part {
            Part::Text(text) => match &mut message.content {
                Some(content) => content.to_mut().push_str(text),
                None => message.content = Some(Cow::Borrowed(text)),
            },
            Part::ToolCall(tool_call) => message.tool_calls.push(ToolCall {
                id: &tool_call.id,
                function: Invocation {
                    name: names::to_wire(&tool_call.name),
                    arguments: arguments_text(tool_call),
                },
                extra_content: signature.take().map(Cow::Borrowed),
            }),
            Part::ProviderBlock(block) => {
                signature = block.get("extra_content");
                let content = block["reasoning_content"].as_str();
                message.reasoning_content = message.reasoning_content.or(content);
                message.reasoning_details =
                    message.reasoning_details.or(block.get("reasoning_details"));
            }
            _ => {}
        }
    }
    // These two refuse history without their own blocks, as after a fork or a fallback.
    if call.dialect == Dialect::DeepSeek || call.quirks.has(Quirk::NeedsReasoningContent) {
        message.reasoning_content.get_or_insert(" ");
    }
    if (call.dialect == Dialect::Google || call.quirks.has(Quirk::NeedsThoughtSignature))
        && let Some(first) = message.tool_calls.first_mut()
    {
        let stand_in = || Cow::Owned(json!({"google": {"thought_signature": FOREIGN_SIGNATURE}}));
        first.extra_content.get_or_insert_with(stand_in);
    }
    message
}
