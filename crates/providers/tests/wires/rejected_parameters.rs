//! Servers that answer 400 to a parameter.

use serde_json::json;

use crate::*;

fn refusing_the_pair() -> MockServer {
    refusing("`temperature` and `top_p` cannot both be specified for this model", |body| {
        body.get("temperature").and(body.get("top_p")).is_some()
    })
}

#[tokio::test]
async fn claude_never_gets_the_pair_natively_or_through_a_relay() {
    let server = refusing_the_pair();
    for wire in [Wire::Messages, Wire::ChatCompletions] {
        let model = lab(&server, wire).build().unwrap().model("claude-sonnet-4-5");
        for (tier, sent) in [(Tier::Focused, 0.2), (Tier::Balanced, 0.6), (Tier::Creative, 1.0)] {
            let reply = Conversation { tier, ..Conversation::new() }.send(&model).await.unwrap();
            assert_eq!(reply.sampling.temperature, Some(sent));
        }
    }
    assert_eq!(server.request_count(), 6);
}

#[tokio::test]
async fn a_rejected_key_is_dropped_remembered_and_warned_of_in_each_run() {
    let server = refusing_the_pair();
    let provider = lab(&server, Wire::ChatCompletions).build().unwrap();
    for (model, requests) in
        [(provider.model("big"), 2), (provider.with_api_key("k").model("big"), 3)]
    {
        let reply = ask(&model).await.unwrap();
        assert_eq!((reply.sampling.temperature, reply.sampling.top_p), (Some(0.6), None));
        assert_eq!(reply.warnings, ["lab/big rejected top_p, so it is left out"]);
        assert_eq!(server.request_count(), requests);
    }
}

#[tokio::test]
async fn the_cap_is_respelled_or_lowered() {
    let server = refusing("'max_tokens' is not supported. Use 'max_completion_tokens'.", |body| {
        body.get("max_tokens").is_some()
    });
    let reply = ask(&model(&server, Wire::ChatCompletions).with_max_tokens(99)).await.unwrap();
    assert_eq!(last_body(&server)["max_completion_tokens"], 99);
    assert_eq!(reply.warnings, ["lab/big rejected max_tokens, so max_completion_tokens is sent"]);

    let server =
        refusing("max_tokens: 32000 > 4096, the most for claude-3-haiku-20240307", |body| {
            body["max_tokens"] != 4096
        });
    let reply = ask(&preset(&server, "anthropic", "old")).await.unwrap();
    assert!(reply.warnings[0].ends_with("so 4096 is sent"));
}

#[tokio::test]
async fn a_rejected_level_steps_to_the_nearest_one() {
    let server = refusing("Unsupported value for reasoning.effort", |body| {
        !matches!(body["reasoning"]["effort"].as_str(), Some("low" | "medium" | "high"))
    });
    let model = model(&server, Wire::Responses);
    for (level, sent) in [(Thinking::Max, "high"), (Thinking::Off, "low")] {
        let mut conversation = Conversation { thinking: Some(level), ..Conversation::new() };
        let warning = format!("lab/big rejected the thinking level {level}, so {sent} is sent");
        assert_eq!(conversation.send(&model).await.unwrap().warnings, [warning]);
    }
}

#[tokio::test]
async fn a_model_that_refuses_a_budget_gets_an_effort() {
    let server = refusing("\"thinking.type.enabled\" is not supported for this model", |body| {
        body["thinking"]["type"] == "enabled"
    });
    let mut conversation = Conversation { thinking: Some(Thinking::High), ..Conversation::new() };
    conversation.send(&model(&server, Wire::Messages)).await.unwrap();
    assert_eq!(last_body(&server)["output_config"], json!({"effort": "high"}));
}

#[tokio::test]
async fn a_change_that_did_not_help_is_forgotten() {
    let echo = || Reply::status(400, "no such model in {\"temperature\": 0.6}");
    let server = MockServer::new([echo(), echo(), Reply::text("Hi.")]);
    let model = model(&server, Wire::Messages);
    assert!(ask(&model).await.unwrap_err().message.contains("no such model"));
    assert_eq!(ask(&model).await.unwrap().sampling.temperature, Some(0.6));
}
