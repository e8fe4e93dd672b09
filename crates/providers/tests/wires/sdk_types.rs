//! Every kind of request, checked against the request types of the official `anthropic` and `openai` SDKs.

use std::process::Command;

use serde_json::json;
use subagent_providers::Preset;

use crate::attachments::with_files;
use crate::requests::awkward_history;
use crate::*;

const CHECKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/tools/check_requests.py");

const LEVELS: [Option<Thinking>; 9] = [
    None,
    Some(Thinking::Off),
    Some(Thinking::Minimal),
    Some(Thinking::Low),
    Some(Thinking::Medium),
    Some(Thinking::High),
    Some(Thinking::XHigh),
    Some(Thinking::Max),
    Some(Thinking::Adaptive),
];

/// The mock signs its reasoning on Chat Completions as DeepSeek and Gemini do, and it goes back as it came.
const ECHOED: &str = "reasoning_content extra_content";

/// Each provider, wire and model, with the keys in which its requests may depart from the SDK's types.
const CASES: &[(&str, Wire, &str, &str)] = &[
    ("anthropic", Wire::Messages, "claude-sonnet-5-5", ""),
    ("anthropic", Wire::Messages, "claude-opus-5", ""),
    ("anthropic", Wire::Messages, "claude-opus-4-8", ""),
    // The SDK has dropped what only the older models take.
    ("anthropic", Wire::Messages, "claude-haiku-4-5", "temperature"),
    ("openai", Wire::Responses, "gpt-6-sol", ""),
    ("openai", Wire::Responses, "gpt-5.2", ""),
    ("openai", Wire::Responses, "gpt-4.1", ""),
    ("openai", Wire::ChatCompletions, "gpt-6-sol", ""),
    ("openrouter", Wire::ChatCompletions, "anthropic/claude-opus-5", "reasoning cache_control"),
    ("google", Wire::ChatCompletions, "gemini-3.5-flash", ""),
    ("deepseek", Wire::ChatCompletions, "deepseek-flash", "thinking"),
    ("lab", Wire::ChatCompletions, "big", ""),
    ("lab", Wire::Messages, "big", "temperature"),
    // An earlier reply goes back in parts, without the keys of a stored message.
    ("lab", Wire::Responses, "big", "id status annotations"),
];

/// The checker's complaints, or `None` if the SDKs are not installed.
fn complaints(requests: &[Value]) -> Option<Vec<String>> {
    let python = subagent_tests::cache().join("python/bin/python");
    let probe = Command::new(&python).args([CHECKER, "--probe"]).output();
    if !probe.is_ok_and(|probe| probe.status.success()) {
        let reason = "the anthropic and openai SDKs are missing; `.ci/install` installs them";
        subagent_tests::skip("the SDKs' request types", reason);
        return None;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(std::io::BufWriter::new(&file), requests).unwrap();
    let output = Command::new(python).arg(CHECKER).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

/// A first call, a tool loop with reasoning, another model's history, images and PDFs, and a call with no tools or system prompt.
async fn requests_of(name: &str, wire: Wire, id: &str) -> Vec<subagent_testkit::Request> {
    let reply = Reply::text("Looking.").and_call("read", "{}").thinking("Let me see.");
    let server = MockServer::from_fn(move |_| reply.clone());
    let provider = Provider::builder(name, wire, server.base_url()).build().unwrap();
    let model = provider.model(id).with_max_tokens(16_000);
    for thinking in LEVELS {
        let mut conversation = Conversation { thinking, ..Conversation::new() };
        let choice = json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]});
        conversation.tools.push(ToolSpec::new("odd.name", "Chooses.").parameters(choice));
        for _ in 0..2 {
            conversation.send(&model).await.unwrap();
        }
    }
    awkward_history().send(&model).await.unwrap();
    with_files().send(&model).await.unwrap();
    Conversation { system: "", tools: Vec::new(), ..Conversation::new() }
        .send(&model)
        .await
        .unwrap();
    server.requests()
}

#[tokio::test]
async fn every_request_fits_the_types_of_its_sdk() {
    let mut cases = CASES.to_vec();
    for preset in Preset::ALL {
        if !CASES.iter().any(|(name, ..)| *name == preset.name) {
            cases.push((preset.name, preset.wire, "big", ""));
        }
    }
    let mut requests = Vec::new();
    for (name, wire, id, departures) in cases {
        let mut departures = Vec::from_iter(departures.split_whitespace());
        if wire == Wire::ChatCompletions {
            departures.extend(ECHOED.split_whitespace());
        }
        for sent in requests_of(name, wire, id).await {
            let name = format!("{name}/{id}");
            requests.push(json!({"name": name, "path": sent.path, "body": sent.body, "departures": departures}));
        }
    }
    let Some(complaints) = complaints(&requests) else { return };
    assert_eq!(complaints, [""; 0]);
}

#[tokio::test]
async fn the_check_finds_wrong_unknown_and_missing_keys() {
    let mut requests = Vec::new();
    let mut faults = Vec::new();
    for (name, wire, id, nested) in [
        ("anthropic", Wire::Messages, "claude-opus-5", "/messages/0/content/0"),
        ("openai", Wire::Responses, "gpt-6-sol", "/input/0/content/0"),
        ("openai", Wire::ChatCompletions, "gpt-6-sol", "/tools/0/function"),
    ] {
        let sent = requests_of(name, wire, id).await.remove(0);
        let mut spoil = |fault: &'static str, change: &dyn Fn(&mut Value)| {
            let mut body = sent.body.clone();
            change(&mut body);
            requests.push(json!({"name": name, "path": sent.path, "body": body, "departures": []}));
            faults.push(fault);
        };
        spoil("body.made_up: unknown key", &|body| body["made_up"] = 1.into());
        spoil(".deep: unknown key", &|body| body.pointer_mut(nested).unwrap()["deep"] = 1.into());
        spoil("body.model: 7", &|body| body["model"] = 7.into());
        spoil("body.tool_choice: 'never'", &|body| body["tool_choice"] = "never".into());
        spoil("body.stream: missing", &|body| drop(body.as_object_mut().unwrap().remove("stream")));
    }
    let Some(complaints) = complaints(&requests) else { return };
    assert_eq!(complaints.len(), faults.len(), "{complaints:#?}");
    for (complaint, fault) in complaints.iter().zip(faults) {
        assert!(complaint.contains(fault), "{complaint} lacks {fault}");
    }
}
