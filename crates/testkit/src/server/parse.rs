//! A request body on any wire to the transcript that it stands for.

use serde_json::{Map, Value};
use subagent_protocol::{Assistant, Message, Part, ToolCall, ToolResult};

use super::Wire;
use crate::Request;

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Content is a string or a list of text blocks.
fn joined(content: &Value) -> String {
    let blocks = items(content).iter().map(|block| text(&block["text"]));
    blocks.chain(content.as_str()).collect()
}

/// Fills `request` in from its body, or says what a real provider would object to.
pub(super) fn fill(wire: Wire, request: &mut Request) -> Result<(), String> {
    let body = &request.body;
    request.model = body["model"].as_str().ok_or("the body must be JSON with a model")?.to_owned();
    let tools = items(&body["tools"]).iter().map(|tool| tool.get("function").unwrap_or(tool));
    request.tools = tools.map(|tool| text(&tool["name"]).to_owned()).collect();
    request.may_call_tools = body["tool_choice"] != "none" && body["tool_choice"]["type"] != "none";

    let mut transcript = Transcript {
        model: &request.model,
        system: joined(&body["system"]) + text(&body["instructions"]),
        messages: Vec::new(),
    };
    for entry in items(&body[if wire == Wire::Responses { "input" } else { "messages" }]) {
        match wire {
            Wire::Chat => transcript.add_chat(entry)?,
            Wire::Responses => transcript.add_item(entry)?,
            Wire::Messages => transcript.add_blocks(entry)?,
        }
    }
    (request.system, request.messages) = (transcript.system, transcript.messages);

    request.tools.iter().try_for_each(|name| check_name(name))?;
    items(&body["tools"]).iter().try_for_each(check_schema)?;
    let has_tool_keys = body.get("tools").or(body.get("tool_choice")).is_some();
    let faults = [
        (body["stream"] != true, "this server only streams"),
        (request.messages.is_empty(), "there are no messages"),
        (request.tools.is_empty() && has_tool_keys, "tools and tool_choice need at least one tool"),
        (wire == Wire::Messages && !body["max_tokens"].is_u64(), "max_tokens is required"),
    ];
    faults.iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err((*fault).into()))
}

fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let fits = is_plain && (1..=64).contains(&name.len());
    fits.then_some(()).ok_or_else(|| format!("{name:?} does not match [a-zA-Z0-9_-]{{1,64}}"))
}

fn check_schema(tool: &Value) -> Result<(), String> {
    let tool = tool.get("function").unwrap_or(tool);
    let schema = tool.get("input_schema").unwrap_or(&tool["parameters"]);
    match ["oneOf", "anyOf", "allOf"].into_iter().find(|key| schema.get(key).is_some()) {
        Some(key) => Err(format!("invalid schema for {}: {key} at the top level", tool["name"])),
        None => Ok(()),
    }
}

struct Transcript<'a> {
    model: &'a str,
    system: String,
    messages: Vec<Message>,
}

impl Transcript<'_> {
    fn add_chat(&mut self, message: &Value) -> Result<(), String> {
        let (content, calls) = (joined(&message["content"]), items(&message["tool_calls"]));
        match text(&message["role"]) {
            "tool" => self.add_result(&message["tool_call_id"], content, false),
            _ if content.is_empty() && !calls.is_empty() => {}
            role => self.add_text(role, content)?,
        }
        calls.iter().try_for_each(|call| {
            let function = &call["function"];
            self.add_call(&call["id"], &function["name"], text(&function["arguments"]))
        })
    }

    fn add_item(&mut self, item: &Value) -> Result<(), String> {
        match text(&item["type"]) {
            "function_call" => {
                self.add_call(&item["call_id"], &item["name"], text(&item["arguments"]))?;
            }
            "function_call_output" => {
                self.add_result(&item["call_id"], joined(&item["output"]), false);
            }
            "reasoning" => {}
            _ => self.add_text(text(&item["role"]), joined(&item["content"]))?,
        }
        Ok(())
    }

    fn add_blocks(&mut self, message: &Value) -> Result<(), String> {
        let (role, blocks) = (text(&message["role"]), items(&message["content"]));
        if blocks.is_empty() {
            return self.add_text(role, joined(&message["content"]));
        }
        for block in blocks {
            match text(&block["type"]) {
                "text" => self.add_text(role, text(&block["text"]).to_owned())?,
                "tool_use" => {
                    check_name(text(&block["id"]))?;
                    self.add_call(&block["id"], &block["name"], &block["input"].to_string())?;
                }
                "tool_result" => {
                    let is_error = block["is_error"] == true;
                    self.add_result(&block["tool_use_id"], joined(&block["content"]), is_error);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_text(&mut self, role: &str, content: String) -> Result<(), String> {
        match role {
            _ if content.trim().is_empty() => return Err(format!("a {role} message is empty")),
            "system" | "developer" => self.system += &content,
            "user" => self.messages.push(Message::User(content)),
            "assistant" => self.add_part(Part::Text(content)),
            _ => return Err(format!("there is no role {role:?}")),
        }
        Ok(())
    }

    fn add_call(&mut self, id: &Value, name: &Value, arguments: &str) -> Result<(), String> {
        check_name(text(name))?;
        if text(id).is_empty() || serde_json::from_str::<Map<_, _>>(arguments).is_err() {
            return Err(format!("the call {id} needs an id, and a JSON object as its arguments"));
        }
        self.add_part(Part::ToolCall(ToolCall::new(text(id), text(name), arguments)));
        Ok(())
    }

    fn add_part(&mut self, part: Part) {
        match self.messages.last_mut() {
            Some(Message::Assistant(reply)) => reply.parts.push(part),
            _ => self.messages.push(Message::Assistant(Assistant::new(self.model, vec![part]))),
        }
    }

    fn add_result(&mut self, id: &Value, content: String, is_error: bool) {
        let mut result = ToolResult::ok(text(id), content);
        result.is_error = is_error;
        self.messages.push(Message::Tool(result));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_real_providers_refuse_is_refused() {
        let check = |key: &str, value| {
            let user = json!({"role": "user", "content": "Hi."});
            let mut body = json!({"model": "m", "stream": true, "messages": [user]});
            body[key] = value;
            fill(Wire::Chat, &mut Request { body, ..Request::new("") })
        };
        let broken_call = json!({"id": "a", "function": {"name": "read", "arguments": "{"}});
        assert_eq!(check("tools", json!([{"function": {"name": "a_b"}}])), Ok(()));
        for (key, value) in [
            ("tools", json!([{"function": {"name": "a.b"}}])),
            ("tools", json!([{"function": {"name": "a", "parameters": {"oneOf": []}}}])),
            ("tools", json!([])),
            ("tool_choice", json!("none")),
            ("messages", json!([{"role": "assistant", "content": ""}])),
            ("messages", json!([{"role": "assistant", "tool_calls": [broken_call]}])),
        ] {
            assert!(check(key, value.clone()).is_err(), "{key}: {value}");
        }
    }
}
