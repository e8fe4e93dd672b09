//! Masking the credentials that a program holds.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use crate::shapes::credential_spans;

const SHORTEST: usize = 6;
/// What people set where a local server wants a key but checks none.
const PLACEHOLDERS: [&str; 5] = ["ollama", "lm-studio", "lmstudio", "not-needed", "unused"];

/// The secrets to mask wherever they appear. The default holds none. `Debug` shows only a count.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// What takes the place of a secret.
    pub const MASK: &str = "[redacted]";

    /// Holds `secrets`, trimmed, both as they are and as a JSON string would spell them.
    ///
    /// Values under six bytes and placeholder keys such as `ollama` are ignored, since masking
    /// them would mangle ordinary text.
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut held = Vec::new();
        for secret in secrets {
            let secret = secret.as_ref().trim();
            if secret.len() >= SHORTEST && !PLACEHOLDERS.contains(&secret) {
                let quoted = serde_json::Value::from(secret).to_string();
                held.extend([secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
            }
        }
        held.sort_unstable();
        held.dedup();
        Self(held)
    }

    /// Replaces each held secret with `[redacted]`. Text without one is not copied.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        redact(text, self.spans(text).collect())
    }

    /// Like [`mask`](Self::mask), and also masks whatever has the usual shape of a credential.
    pub fn mask_all<'a>(&self, text: &'a str) -> Cow<'a, str> {
        redact(text, self.spans(text).chain(credential_spans(text)).collect())
    }

    fn spans(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let present = self.0.iter().filter(|secret| text.contains(secret.as_str()));
        let found = present.flat_map(|secret| text.match_indices(secret.as_str()));
        found.map(|(at, secret)| at..at + secret.len())
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Secrets({} held)", self.0.len())
    }
}

/// Spans that overlap become one mask, so that no part of either is left.
fn redact(text: &str, mut spans: Vec<Range<usize>>) -> Cow<'_, str> {
    if spans.is_empty() {
        return text.into();
    }
    spans.sort_by_key(|span| span.start);
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if span.start >= done {
            masked.extend([&text[done..span.start], Secrets::MASK]);
        }
        done = done.max(span.end);
    }
    (masked + &text[done..]).into()
}
