//! Servers that stall, break, refuse and flood.

use std::time::Duration;

use serde_json::json;
use subagent_protocol::ModelErrorKind::{self, *};
use subagent_testkit::Gate;

use crate::*;

#[track_caller]
fn assert_fails(result: Result<ModelReply, ModelError>, kind: ModelErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind == kind && error.message.contains(words), "{error:?}");
}

#[tokio::test]
async fn a_stall_ends_by_its_deadline_and_says_what_it_waited_for() {
    let stall = async |wire, reply, words| {
        let server = MockServer::new([reply]);
        let provider = lab(&server, wire).stall_timeout(Duration::from_secs(1)).build().unwrap();
        assert_fails(ask(&provider.model("big")).await, Transient, words);
    };
    tokio::join!(
        stall(Wire::ChatCompletions, Reply::hang(), "waited 1 s for the response headers"),
        stall(Wire::ChatCompletions, Reply::silence(), "the server sent nothing"),
        stall(Wire::ChatCompletions, Reply::keep_alives(), "only keep-alives"),
        stall(Wire::Responses, Reply::keep_alives(), "only keep-alives"),
        stall(Wire::Messages, Reply::keep_alives(), "only keep-alives"),
    );
}

#[tokio::test]
async fn a_stream_closed_in_mid_sentence_is_no_answer() {
    for wire in WIRES {
        assert_fails(outcome(wire, Reply::broken("The answer i")).await, Transient, "ended before");
    }
    let early_done =
        sse(&[json!({"choices": [{"delta": {"content": "Th"}}]})]) + "data: [DONE]\n\n";
    let result = outcome(Wire::ChatCompletions, Reply::raw_sse(early_done, 9)).await;
    assert_fails(result, Transient, "ended before");
}

#[tokio::test]
async fn errors_and_refusals_in_mid_stream_are_no_answer() {
    let [chat, responses, messages] = WIRES;
    let finish = |reason| json!({"choices": [{"finish_reason": reason}]});
    let refusal = json!({"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]});
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    let failed = json!({"error": {"code": "context_length_exceeded", "message": "Long"}});
    let details = json!({"type": "refusal", "category": "cyber", "explanation": "Why."});
    let explained = json!({"stop_reason": "refusal", "stop_details": details});
    let filtered = json!({"incomplete_details": {"reason": "content_filter"}});
    for (wire, event, kind, words) in [
        (chat, json!({"error": {"code": 429, "message": "Slow"}}), RateLimited, "Slow"),
        (chat, finish("content_filter"), Permanent, "refused"),
        (chat, finish("insufficient_system_resource"), Transient, "gave up"),
        (chat, refusal, Permanent, "No."),
        (messages, overloaded, Transient, "Busy"),
        (messages, json!({"type": "message_delta", "delta": explained}), Permanent, "Why. [cyber]"),
        (
            messages,
            json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
            Permanent,
            "refused",
        ),
        (
            responses,
            json!({"type": "error", "code": "server_error", "message": "Oops"}),
            Transient,
            "Oops",
        ),
        (
            responses,
            json!({"type": "response.failed", "response": failed}),
            ContextOverflow,
            "Long",
        ),
        (
            responses,
            json!({"type": "response.incomplete", "response": filtered}),
            Permanent,
            "refused",
        ),
        (responses, json!({"type": "response.refusal.delta", "delta": "No."}), Permanent, "No."),
    ] {
        assert_fails(outcome(wire, Reply::raw_sse(sse(&[event]), 5)).await, kind, words);
    }
}

#[tokio::test]
async fn statuses_are_sorted_by_what_a_retry_can_mend() {
    let quota = json!({"error": {"code": "insufficient_quota", "message": "Pay"}});
    let details = json!({"error_code": "enforced_spend_limit_reached"});
    let monthly_cap =
        json!({"error": {"type": "rate_limit_error", "message": "Limit", "details": details}});
    for (reply, kind, words) in [
        (Reply::status(500, "oops"), Transient, "HTTP 500"),
        (Reply::status(500, "no template").header("server", "llama.cpp"), Permanent, "template"),
        (Reply::status(503, "Loading model").header("server", "llama.cpp"), Transient, "Loading"),
        (Reply::status(529, ""), Transient, "HTTP 529"),
        (Reply::status(429, quota), Permanent, "Pay"),
        (Reply::status(429, monthly_cap), Permanent, "spending limit"),
        (Reply::status(402, "No credit"), Permanent, "No credit"),
        (Reply::status(402, "In flight").header("retry-after", "3"), RateLimited, "In flight"),
        (Reply::status(409, "Lock timeout"), Transient, "HTTP 409"),
        (Reply::status(400, "Again").header("x-should-retry", "true"), Transient, "Again"),
        (Reply::status(503, "Never").header("x-should-retry", "false"), Permanent, "Never"),
        (Reply::status(429, "Never").header("x-should-retry", "false"), Permanent, "Never"),
        (Reply::status(404, "\u{1b}[2Jgone"), Permanent, ":  [2Jgone (check the model id"),
        (Reply::status(400, "prompt is too long: 9 > 8"), ContextOverflow, "too long"),
        (Reply::status(307, "").header("location", "/v2/messages"), Permanent, "not followed"),
        (Reply::status(200, "<html>Sign in</html>"), Permanent, "not an event stream"),
        (Reply::status(200, json!({"error": "Busy"})), Transient, "Busy"),
    ] {
        assert_fails(outcome(Wire::Messages, reply).await, kind, words);
    }
    for kind in [RateLimited, Transient, ContextOverflow, RejectedSignature, Permanent] {
        assert_fails(outcome(Wire::Responses, Reply::error(kind, "Why")).await, kind, "Why");
    }
}

#[tokio::test]
async fn a_rate_limit_carries_its_wait_in_every_form() {
    let limited = || Reply::status(429, "");
    let in_body = json!([{"error": {"message": "Slow", "details": [{"retryDelay": "2s"}]}}]);
    for reply in [
        limited().header("Retry-After", "2"),
        limited().header("retry-after-ms", "2000"),
        limited()
            .header("Date", "Sun, 06 Nov 1994 08:49:35 GMT")
            .header("Retry-After", "Sun, 06 Nov 1994 08:49:37 GMT"),
        Reply::status(429, in_body),
    ] {
        let error = outcome(Wire::ChatCompletions, reply).await.unwrap_err();
        assert_eq!((error.kind, error.retry_after), (RateLimited, Some(Duration::from_secs(2))));
    }
}

#[tokio::test]
async fn no_credential_reaches_an_error() {
    let server = MockServer::from_fn(|request| {
        Reply::status(401, format!("{:?} hidden-query", request.headers))
    });
    for wire in WIRES {
        let builder = lab(&server, wire).base_url(server.base_url() + "?key=hidden-query");
        let provider = builder.api_key("hidden-key\n").header("x-team", "Token hidden-header");
        let provider = provider.build().unwrap();
        for provider in [provider.with_api_key("hidden\nbroken"), provider] {
            let error = ask(&provider.model("big")).await.unwrap_err();
            assert!(error.message.contains("API key"), "{error}");
            assert!(!format!("{error:?} {provider:?}").contains("hidden"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused() {
    let mebibyte = "x".repeat(1 << 20);
    let one_line = format!("data: {}", mebibyte.repeat(33));
    let many_events = sse(&[json!({"choices": [{"delta": {"content": mebibyte}}]})]).repeat(33);
    for stream in [one_line, many_events] {
        let result = outcome(Wire::ChatCompletions, Reply::raw_sse(stream, 1 << 16)).await;
        assert_fails(result, Permanent, "32 MiB");
    }
    let error = outcome(Wire::Messages, Reply::status(500, mebibyte)).await.unwrap_err();
    assert!(error.message.len() < 1000);
}

#[tokio::test]
async fn keys_share_the_limit_and_the_connections() {
    let gate = Gate::new();
    let held = Reply::text("Hi.").when(&gate).after(Duration::from_millis(20));
    let server = MockServer::from_fn(move |_| held.clone());
    let provider = lab(&server, Wire::Responses).api_key("one").max_concurrent(1).build().unwrap();
    let models = [provider.model("a"), provider.with_api_key("two").model("b")];
    let release = async {
        gate.reached_by(1).await;
        gate.open();
    };
    let (first, second, ()) = tokio::join!(ask(&models[0]), ask(&models[1]), release);
    assert!(first.is_ok() && second.is_ok());
    assert_eq!(server.peak_concurrency(), 1);
    let requests = server.requests();
    let keys: Vec<_> = requests.iter().filter_map(|sent| sent.header("authorization")).collect();
    assert_eq!(keys, ["Bearer one", "Bearer two"]);

    for _ in 0..10 {
        ask(&models[0]).await.unwrap();
    }
    assert!(server.connection_count() <= 3, "{} connections", server.connection_count());
}
