//! Requests that are too large, in the words of many servers.

use serde_json::json;
use subagent_protocol::ModelErrorKind::{ContextOverflow, Permanent, RateLimited};

use crate::*;

async fn refusal(status: u16, message: &str) -> ModelError {
    let reply = Reply::status(status, json!({"error": {"message": message}}));
    let server = MockServer::from_fn(move |_| reply.clone());
    ask(&model(&server, Wire::ChatCompletions).with_max_tokens(8192)).await.unwrap_err()
}

#[tokio::test]
async fn an_overflow_is_known_in_many_wordings() {
    for (status, message) in [
        (
            400,
            "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 20000]",
        ),
        (400, "request (5031 tokens) exceeds the available context size (4096 tokens)"),
        (500, "Context size has been exceeded."),
        (400, "prompt too long; exceeded max context length by 12 tokens"),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        (
            400,
            "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
        ),
        (
            400,
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        ),
        (
            400,
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        ),
        (400, "Please reduce the length of the messages or completion."),
        (400, "Your request exceeded model token limit: 262144"),
        (400, "Prompt exceeds max length"),
        (400, "Prompt 超长"),
        (413, ""),
        (413, "rate_limit_exceeded: Request too large for model `m` on tokens per minute (TPM)"),
        (
            429,
            "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 41000.",
        ),
        // The input and the cap together.
        (400, "input length and `max_tokens` exceed context limit: 197000 + 8192 > 200000"),
        (
            400,
            "'max_tokens' is too large: 8192. This model's maximum context length is 9000 tokens",
        ),
        (400, "max_tokens must be at least 1, got -53."),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4097. Given: 900 and 8192"),
    ] {
        assert_eq!(refusal(status, message).await.kind, ContextOverflow, "{message}");
    }
    assert_eq!(refusal(429, "Too many tokens, please wait.").await.kind, RateLimited);
}

#[tokio::test]
async fn only_a_refusal_that_nothing_explains_may_be_an_overflow() {
    for (status, message, expected) in [
        (400, "", true),
        (400, "Eingabe zu lang", true),
        (422, "error 1261", true),
        (400, "API key not valid. Please pass a valid API key.", false),
        (400, "a/b is not a valid model ID", false),
        (400, "Your credit balance is too low", false),
        (400, "Invalid schema for function 'read'", false),
        (400, "The prompt triggered the content management policy", false),
        (400, "Input data may contain inappropriate content", false),
        (401, "", false),
        (403, "", false),
        (404, "", false),
    ] {
        let error = refusal(status, message).await;
        assert_eq!((error.kind, error.maybe_overflow), (Permanent, expected), "{error}");
    }
}
