//! Images and PDFs on each wire.

use serde_json::json;
use subagent_protocol::{Assistant, Attachment, Part, ToolCall};

use crate::*;

/// A goal with an image and a PDF, then two results of which the first has both as well.
pub(crate) fn with_files() -> Conversation {
    let image = Attachment::new("a.png", "image/png", *b"img");
    let pdf = Attachment::new("in/b.pdf", "application/pdf", *b"pdf");
    let calls = ["1", "2"].map(|id| Part::ToolCall(ToolCall::new(id, "read", "{}")));
    let mut first = ToolResult::ok("1", "Here.");
    first.attachments = vec![image.clone(), pdf.clone()];
    let messages = [
        Message::User("Look.".into()),
        Message::Attachment(image),
        Message::Attachment(pdf),
        Message::Assistant(Assistant::new("other/model", calls.into())),
        Message::Tool(first),
        Message::Tool(ToolResult::ok("2", "Text.")),
    ];
    Conversation { messages: messages.into(), ..Conversation::new() }
}

async fn sent(name: &str, wire: Wire, mut conversation: Conversation) -> Value {
    let server = MockServer::from_fn(|_| Reply::text("Seen."));
    let provider = Provider::builder(name, wire, server.base_url()).build().unwrap();
    conversation.send(&provider.model("big").with_max_tokens(4000)).await.unwrap();
    server.requests().remove(0).body
}

#[tokio::test]
async fn messages_has_blocks_in_the_goal_and_in_the_result() {
    let messages = &sent("anthropic", Wire::Messages, with_files()).await["messages"];
    let source = |kind, data| json!({"type": "base64", "media_type": kind, "data": data});
    let image = json!({"type": "image", "source": source("image/png", "aW1n")});
    let pdf = json!({"type": "document", "source": source("application/pdf", "cGRm")});
    let text = |text| json!({"type": "text", "text": text});
    assert_eq!(messages[0]["content"], json!([text("Look."), image, pdf]));
    assert_eq!(messages[2]["content"][0]["content"], json!([text("Here."), image, pdf]));
    assert_eq!(messages[2]["content"][1]["content"], "Text.");
}

#[tokio::test]
async fn chat_completions_has_a_results_files_after_the_last_result() {
    let body = sent("openai", Wire::ChatCompletions, with_files()).await;
    let messages = body["messages"].as_array().unwrap();
    let roles: Vec<_> = messages.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "tool", "user"]);
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,aW1n"}});
    let file = json!({"filename": "b.pdf", "file_data": "data:application/pdf;base64,cGRm"});
    let pdf = json!({"type": "file", "file": file});
    assert_eq!(messages[1]["content"], json!([{"type": "text", "text": "Look."}, image, pdf]));
    assert_eq!([&messages[5]["content"][1], &messages[5]["content"][3]], [&image, &pdf]);
}

#[tokio::test]
async fn responses_has_a_results_files_in_its_output_only_for_openai() {
    let image =
        json!({"type": "input_image", "image_url": "data:image/png;base64,aW1n", "detail": "auto"});
    let input = &sent("openai", Wire::Responses, with_files()).await["input"];
    assert_eq!([&input[0]["content"][1], &input[3]["output"][1]], [&image; 2]);
    assert_eq!(input[0]["content"][2]["filename"], "b.pdf");

    let input = &sent("lab", Wire::Responses, with_files()).await["input"];
    assert_eq!([&input[3]["output"], &input[5]["content"][1]], [&json!("Here."), &image]);
}

#[tokio::test]
async fn an_attachment_without_its_bytes_is_named() {
    let mut image = Attachment::new("lost.png", "image/png", *b"img");
    image.bytes = None;
    let mut conversation = Conversation::new();
    conversation.messages.push(Message::Attachment(image));
    assert!(sent("lab", Wire::Messages, conversation).await.to_string().contains("lost.png"));
}
