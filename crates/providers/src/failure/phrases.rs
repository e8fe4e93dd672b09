//! How servers word the faults that a status does not tell apart. All are in lower case.

/// The input, alone or with the output cap, is more than the model can hold.
pub(super) const OVERFLOW: &[&str] = &[
    // OpenAI, OpenRouter, vLLM, Mistral, Ollama, llama-server and most that copy them.
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size",
    "context size",
    "context length",
    "context window",
    "context limit",
    // Anthropic, Bedrock, Z.ai.
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "prompt exceeds max",
    "request_too_large",
    // Gemini.
    "maximum number of tokens allowed",
    "input token count",
    // xAI.
    "maximum prompt length",
    // Groq and Cerebras.
    "reduce the length of the messages",
    // Moonshot.
    "exceeded model token limit",
    // DashScope.
    "range of input length",
    // vLLM, which may take the room that is left for the cap.
    "maximum model length",
    "max_tokens must be at least 1, got -",
    // Text Generation Inference and Together.
    "`inputs` tokens + `max_new_tokens`",
    "`inputs` must have less than",
    // Relays.
    "maximum allowed input length",
    "input length exceeds",
    "input tokens exceed",
    "prompt token count of",
    "token limit exceeded",
    "too many tokens",
    "too many input tokens",
    "entity too large",
    "payload too large",
    "上下文长度",
    "prompt 超长",
    "输入过长",
];

/// OpenAI and Groq report a request that is larger than a whole minute's allowance as a rate limit. No wait mends it.
pub(super) const OVER_THE_ALLOWANCE: &[&str] = &["request too large for"];

/// The account has spent all that it may. These come with status 429.
pub(super) const SPENT: &[&str] = &["insufficient_quota", "enforced_spend_limit_reached"];

pub(super) const RATE_LIMIT: &[&str] = &["rate_limit", "throttl", "in_flight_budget_exhausted"];

/// A provider block was altered, or is missing.
pub(super) const BAD_BLOCK: &[&str] = &[
    "`signature`",
    "invalid signature",
    "thinking.signature",
    "thought_signature",
    "thought signature",
    "redacted_thinking",
    "thinking block",
    "`thinking` block",
    "invalid_encrypted_content",
    "could not be decrypted",
    "required following item",
    "reasoning_content",
    "reasoning_details",
];

/// The `thinking` parameter is refused. The advice that follows may well mention blocks.
pub(super) const BAD_THINKING_TYPE: &[&str] = &["thinking.type", "between_tools"];

/// How llama-server words a fault of the request, which it reports with status 500.
pub(super) const BAD_REQUEST_AS_500: &[&str] =
    &["json.exception", "' is required", "failed to parse tool call arguments", "jinja"];

/// The types of error in mid-stream, where there is no status, that another try would meet again.
pub(super) const LASTING: &[&str] =
    &["invalid_", "authentication", "permission", "not_found", "_policy"];

/// Gemini and xAI answer 400 to a wrong key.
pub(super) const BAD_KEY: &[&str] = &["api key", "api_key", "apikey", "authentication"];

/// Several servers answer 400 to a wrong id.
pub(super) const UNKNOWN_MODEL: &[&str] = &[
    "model_not_found",
    "model not found",
    "model not exist",
    "model does not exist",
    "not a valid model",
    "invalid model",
    "invalid_model",
    "unknown model",
    "no such model",
    "decommissioned",
];

/// Other causes that a shorter request would not remove.
pub(super) const NOT_ABOUT_SIZE: &[&str] = &[
    "credit balance",
    "billing",
    "arrearage",
    "usage limits",
    "content_filter",
    "_policy",
    "content management policy",
    "content policy",
    "usage policy",
    "flagged",
    "moderation",
    "inappropriate",
    "sensitive content",
    "data_inspection_failed",
    "unsupported",
    "not support",
    "unrecognized",
    "unknown parameter",
    "extra inputs",
    "invalid schema",
    "input_schema",
];
