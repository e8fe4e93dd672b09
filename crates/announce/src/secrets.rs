//! Masking the credentials that a program holds.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use crate::ordinary::is_ordinary;
use crate::shapes::credential_spans;

/// The secrets to mask wherever they appear. The default holds none. `Debug` shows only a count.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// What takes the place of a secret.
    pub const MASK: &str = "[redacted]";

    /// Holds `secrets`, trimmed, both as they are and as a JSON string would spell them.
    ///
    /// A value that [is ordinary](Self::is_ordinary) is left out.
    pub fn new(secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut held = Vec::new();
        for secret in secrets {
            let secret = secret.as_ref().trim();
            if !is_ordinary(secret) {
                let quoted = serde_json::Value::from(secret).to_string();
                held.extend([secret.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
            }
        }
        held.sort_unstable();
        held.dedup();
        Self(held)
    }

    /// Whether `value` is too ordinary to be masked, since text that has nothing to do with it holds it too.
    ///
    /// That is a value under six bytes, a single word such as `postgres`, a number of up to nine digits, a file's path,
    /// or a placeholder such as `sk-no-key-required`.
    pub fn is_ordinary(value: &str) -> bool {
        is_ordinary(value.trim())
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
