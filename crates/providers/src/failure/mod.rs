//! What went wrong, sorted by what the runtime can do about it.

mod phrases;

use std::error::Error;
use std::time::Duration;

use serde_json::Value;
use subagent_protocol::ModelError;
use subagent_protocol::ModelErrorKind::{
    self, ContextOverflow, Permanent, RateLimited, RejectedSignature, Transient,
};

const LONGEST_QUOTE: usize = 600;
/// A shorter value is a placeholder, and masking it would shred the message.
const SHORTEST_SECRET: usize = 4;

/// What the status line and the headers of a refusal say. An error in mid-stream has none of it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Head {
    pub(crate) status: Option<u16>,
    pub(crate) retry_after: Option<Duration>,
    /// The header `x-should-retry`.
    pub(crate) should_retry: Option<bool>,
    pub(crate) is_llama_server: bool,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) kind: ModelErrorKind,
    pub(crate) status: Option<u16>,
    pub(crate) retry_after: Option<Duration>,
    /// Words that are not ours, and so may hold a credential or control characters.
    pub(crate) quote: String,
    maybe_overflow: bool,
    about_account: bool,
    what: String,
    advice: &'static str,
}

impl Failure {
    fn new(kind: ModelErrorKind, what: String) -> Self {
        Self {
            kind,
            status: None,
            retry_after: None,
            quote: String::new(),
            maybe_overflow: false,
            about_account: false,
            what,
            advice: "",
        }
    }

    pub(crate) fn transient(what: impl Into<String>) -> Self {
        Self::new(Transient, what.into())
    }

    pub(crate) fn permanent(what: impl Into<String>) -> Self {
        Self::new(Permanent, what.into())
    }

    pub(crate) fn too_large() -> Self {
        Self::permanent("the reply is over the limit of 32 MiB")
    }

    pub(crate) fn stalled(waited: Duration, awaited: &str) -> Self {
        let seconds = waited.as_millis() as f64 / 1000.0;
        Self::transient(format!("stalled: waited {seconds} s for {awaited}"))
            .advising("if the model is just slow, raise the provider's timeoutSeconds")
    }

    pub(crate) fn refused(reason: &str) -> Self {
        Self::permanent("the model or its content filter refused to answer").quoting(reason)
    }

    pub(crate) fn quoting(self, quote: impl ToString) -> Self {
        Self { quote: quote.to_string(), ..self }
    }

    pub(crate) fn advising(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }

    /// An error event in a stream that began well.
    pub(crate) fn from_event(json: &str) -> Self {
        Self::from_body("the server reported an error".into(), Head::default(), json.as_bytes())
    }

    pub(crate) fn from_body(what: String, mut head: Head, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        // Google wraps its error in an array.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let quote = wording(error).unwrap_or_else(|| String::from_utf8_lossy(body).into_owned());
        let labels = [
            &error["type"],
            &error["code"],
            &error["details"]["error_code"],
            &error["metadata"]["reason"],
        ];
        let words = Words::new(&quote, labels);
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        head.status = head.status.or(code.filter(|code| (400..600).contains(code)));
        head.retry_after = head.retry_after.or(retry_delay(error));

        let kind = match (classify(head, &words), head.should_retry) {
            (Permanent, Some(true)) => Transient,
            (RateLimited | Transient, Some(false)) => Permanent,
            (kind, _) => kind,
        };
        Self {
            kind,
            status: head.status,
            retry_after: head.retry_after,
            quote,
            maybe_overflow: kind == Permanent && is_unexplained_refusal(head.status, &words),
            about_account: kind == Permanent && is_about_account(head.status, &words),
            what,
            advice: advice(head.status, &words),
        }
    }

    pub(crate) fn into_error(self, model: &str, mut secrets: Vec<String>) -> ModelError {
        // Longest first, in case one secret contains another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let secrets = secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
        let masked = secrets.fold(self.quote, |quote, secret| quote.replace(secret, "[redacted]"));
        let printable = masked.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
        let quote: String = printable.take(LONGEST_QUOTE).collect();

        let mut message = format!("{model}: {}", self.what);
        if !quote.is_empty() {
            message = format!("{message}: {quote}");
        }
        if !self.advice.is_empty() {
            message = format!("{message} ({})", self.advice);
        }
        let mut error = ModelError::new(self.kind, message);
        error.retry_after = self.retry_after;
        error.maybe_overflow = self.maybe_overflow;
        error.about_account = self.about_account;
        error
    }
}

fn wording(error: &Value) -> Option<String> {
    let mut text = error.as_str().or(error["message"].as_str())?.to_owned();
    // OpenRouter keeps the words of the provider behind it apart.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        text = format!("{text}: {upstream}");
    }
    if let Some(parameter) = error["param"].as_str().filter(|name| !text.contains(name)) {
        text = format!("{text} [{parameter}]");
    }
    Some(text)
}

/// Google asks for its wait in the body.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|item| item["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// An error's message and codes, in lower case.
struct Words(String);

impl Words {
    fn new(message: &str, labels: [&Value; 4]) -> Self {
        let mut words = vec![message];
        words.extend(labels.into_iter().filter_map(Value::as_str));
        Self(words.join(" ").to_lowercase())
    }

    fn say(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }
}

fn classify(head: Head, words: &Words) -> ModelErrorKind {
    let names_a_block = words.say(phrases::BAD_BLOCK) && !words.say(phrases::BAD_THINKING_TYPE);
    match head.status {
        _ if words.say(phrases::SPENT) => Permanent,
        Some(413) => ContextOverflow,
        Some(429) if words.say(phrases::OVER_THE_ALLOWANCE) => ContextOverflow,
        Some(429) => RateLimited,
        // OpenRouter holds credit for each call in flight, and gives it back when the call ends.
        Some(402) if head.retry_after.is_some() || words.say(phrases::RATE_LIMIT) => RateLimited,
        Some(401..=403) => Permanent,
        _ if words.say(phrases::RATE_LIMIT) => RateLimited,
        _ if words.say(phrases::OVERFLOW) => ContextOverflow,
        Some(400 | 422) | None if names_a_block => RejectedSignature,
        // A reply of its own that llama-server cannot parse may well come out right next time.
        Some(500) if head.is_llama_server && !words.say(&["failed to parse input"]) => Permanent,
        Some(500) if words.say(phrases::BAD_REQUEST_AS_500) => Permanent,
        Some(501 | 505) => Permanent,
        Some(408 | 409 | 500..) => Transient,
        Some(_) => Permanent,
        None if words.say(phrases::LASTING) => Permanent,
        None => Transient,
    }
}

/// Whether the request itself was refused, for no cause that is known here.
fn is_unexplained_refusal(status: Option<u16>, words: &Words) -> bool {
    let is_about_the_request = match status {
        Some(status) => matches!(status, 400 | 422),
        None => words.say(&["invalid_request", "invalid_parameter"]),
    };
    let causes =
        [phrases::BAD_KEY, phrases::UNKNOWN_MODEL, phrases::SPENT, phrases::NOT_ABOUT_SIZE];
    is_about_the_request && !causes.iter().any(|cause| words.say(cause))
}

/// Whether any other request would be refused as well.
fn is_about_account(status: Option<u16>, words: &Words) -> bool {
    let causes = [phrases::BAD_KEY, phrases::UNKNOWN_MODEL, phrases::SPENT];
    // Some providers answer 403 to content that their moderation has flagged.
    let is_forbidden = status == Some(403) && !words.say(&["moderation", "flagged"]);
    is_forbidden
        || matches!(status, Some(300..=399 | 401 | 402 | 404 | 405 | 407))
        || causes.iter().any(|cause| words.say(cause))
}

fn advice(status: Option<u16>, words: &Words) -> &'static str {
    const CHECK_KEY: &str = "check the provider's API key";
    match status {
        _ if words.say(phrases::SPENT) => "raise the account's spending limit, or add credit",
        Some(401 | 403) => CHECK_KEY,
        Some(400) if words.say(phrases::BAD_KEY) => CHECK_KEY,
        Some(400) if words.say(phrases::UNKNOWN_MODEL) => "check the model id",
        Some(404 | 405) => "check the model id, and the provider's baseUrl and api",
        Some(300..=399) => "redirects are not followed, so set baseUrl to the final address",
        _ => "",
    }
}

/// An HTTP error with its causes, and without its URL, which can hold a credential.
pub(crate) fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
