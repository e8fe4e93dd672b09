//! Finding credentials by their shape, in one pass over the words of a text.
//!
//! Each rule either consumes what it reads or reads a bounded amount, which keeps the pass linear.

use std::ops::Range;

use crate::assignment::literal_after;
use crate::ordinary::{is_ordinary, is_placeholder};
use crate::tag::run_length;

/// Prefixes of well-known keys, each with the fewest characters that must follow.
const KEY_PREFIXES: [(&[&str], usize); 4] = [
    (&["sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_"], 8),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], 10),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-"], 16),
    (&["AIza", "gsk_", "xai-", "pplx-", "nvapi-", "tvly-", "pypi-AgE"], 20),
];
/// Prefixes that ordinary names have too, so only letters and digits may follow.
const PLAIN_KEY_PREFIXES: [&str; 4] = ["AKIA", "ASIA", "hf_", "npm_"];
/// With its dashes, and with room for a first line of the key that follows on the same line.
const LONGEST_PEM_LABEL: usize = 128;

/// Where `text` holds something that looks like a credential, in order.
pub(crate) fn credential_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(gap) = text[at..].find(in_word) {
        at += gap;
        // In JSON text, the letter of `\n` is no part of the next word.
        if text[..at].ends_with('\\') && text[at..].starts_with(['n', 'r', 't']) {
            at += 1;
        }
        let rest = &text[at..];
        let (word, after) = rest.split_at(run_length(rest, in_word));
        let found = whole_credential(word, rest).map(|length| at..at + length).or_else(|| {
            let value = value_after(&text[..at], word, after).filter(|value| !value.is_empty())?;
            Some(at + word.len() + value.start..at + word.len() + value.end)
        });
        at = found.as_ref().map_or(at + word.len(), |span| span.end);
        spans.extend(found);
    }
    spans
}

pub(crate) fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// The length of the key, JWT or PEM block that `rest` starts with.
fn whole_credential(word: &str, rest: &str) -> Option<usize> {
    if word.ends_with("-----BEGIN") {
        return private_key_length(rest, word.len());
    }
    if word.starts_with("eyJ") && word.len() >= 10 {
        let next_part =
            |at: usize| Some(at + 1 + run_length(rest[at..].strip_prefix('.')?, in_word));
        return next_part(word.len()).and_then(next_part);
    }
    let known = KEY_PREFIXES.iter().any(|(prefixes, fewest)| {
        prefixes.iter().filter_map(|p| word.strip_prefix(p)).any(|key| key.len() >= *fewest)
    });
    let plain = PLAIN_KEY_PREFIXES
        .iter()
        .filter_map(|prefix| word.strip_prefix(prefix))
        .any(|key| key.len() >= 16 && !key.contains(['_', '-']));
    // Kinds of SSH key have such names as `sk-ssh-ed25519@openssh.com`.
    let is_name = rest[word.len()..].starts_with("@openssh") || word.starts_with("sk-ssh-");
    ((known || plain) && !is_name && !is_placeholder(word)).then_some(word.len())
}

/// The length of the PEM block whose label starts at `label_start`. Code that only names the header has no block.
fn private_key_length(text: &str, label_start: usize) -> Option<usize> {
    let in_header = |c: char| matches!(c, 'A'..='Z' | ' ' | '-');
    let rest = &text[label_start..];
    let label_length = run_length(&rest[..rest.floor_char_boundary(LONGEST_PEM_LABEL)], in_header);
    let (label, body) = rest.split_at(label_length);
    let has_body = body.starts_with(|c: char| c.is_ascii_alphanumeric() || "\r\n\\".contains(c));
    if !label.contains("PRIVATE KEY") || !has_body {
        return None;
    }
    // A key that was cut off ends with its paragraph, so that the rest of the text is kept.
    let mut end = text.len() - body.len();
    let mut has_headers = false;
    for (row, line) in body.split_inclusive('\n').enumerate() {
        if let Some(footer) = line.find("-----END") {
            return Some(end + footer + run_length(&line[footer..], in_header));
        }
        // An encrypted key has a blank line after its headers.
        if row > 0 && line.trim().is_empty() && !std::mem::take(&mut has_headers) {
            break;
        }
        has_headers |= line.contains("DEK-Info:");
        end += line.len();
    }
    Some(text[..end].trim_end().len())
}

/// The part of `after` that `word` shows to be a credential. `before` is the text up to `word`.
fn value_after(before: &str, word: &str, after: &str) -> Option<Range<usize>> {
    if let Some(address) = after.strip_prefix("://") {
        let authority = run_length(address, |c| !c.is_whitespace() && !"/\"".contains(c));
        let end = address[..authority].rfind('@')?;
        let (user, password) = address[..end].split_once(':')?;
        // `postgres:postgres` and the like are defaults that everyone knows.
        let is_default = password == user && is_ordinary(password);
        let is_template = password.starts_with(['$', '{', '[']) || password == "%s";
        if is_default || is_template || is_placeholder(password) {
            return None;
        }
        return Some(3 + user.len() + 1..3 + end);
    }
    if word.eq_ignore_ascii_case("bearer") {
        let token = after.strip_prefix(' ')?;
        let token = &token[..run_length(token, |c| in_word(c) || ".~+/=".contains(c))];
        let token = token.trim_end_matches('.');
        let is_token = looks_random(token) || (token.len() >= 20 && !is_placeholder(token));
        return is_token.then_some(1..1 + token.len());
    }
    literal_after(before, word, after)
}

pub(crate) fn looks_random(value: &str) -> bool {
    value.len() >= 6 && value.contains(|c: char| c.is_ascii_digit())
}
