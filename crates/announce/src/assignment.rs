//! Finding the literal value that is given to a name such as `password`.
//!
//! Source code gives such names variables, calls and types far more often than secrets, and those must stay as they are.

use std::ops::Range;

use crate::ordinary::{is_path, is_placeholder, is_word};
use crate::shapes::{in_word, looks_random};
use crate::tag::{after_prefix, run_length};

const SECRET_ENDINGS: [&str; 5] = ["password", "passwd", "passphrase", "secret", "authorization"];
const KEY_KINDS: [&str; 7] =
    ["api", "access", "secret", "private", "signing", "encryption", "account"];
const TOKEN_KINDS: [&str; 8] =
    ["api", "access", "auth", "bearer", "bot", "refresh", "session", "security"];
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "bot "];
/// Types and constants, which stand after a colon as a setting's value does.
const KEYWORDS: &str = "any bool boolean bytes false float int nil number object optional required self str string \
    text true undefined unknown";
/// A value without quotes is judged by this much of its start, which keeps the search linear.
const JUDGED_BYTES: usize = 128;

/// How surely a name stands for a credential.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    /// As `password` does.
    Telling,
    /// As `token` and `CACHE_KEY` do, which parsers and maps have too.
    Doubtful,
}

/// How a value is given to its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    /// `?name=value` or `Authorization: Basic value`, which no programming language has.
    Wire,
    /// `NAME=value` or `--name=value`.
    Shell,
    /// `name: value`, as in YAML, but also in a type or a sentence.
    Colon,
    /// `name = value`, `name=value` or `--name value`, as in code or a sentence.
    Loose,
}

/// The part of `after` that is a literal credential, if `word` names one. `before` is the text up to `word`.
pub(crate) fn literal_after(before: &str, word: &str, after: &str) -> Option<Range<usize>> {
    let mut name = secret_name(word)?;
    let (value, syntax) = assigned_value(before, word, after)?;
    if syntax == Syntax::Shell && word.ends_with("TOKEN") {
        name = Name::Telling;
    }
    let start = after.len() - value.len();
    if let Some(quote) = ["\"", "'", "\\\""].into_iter().find(|quote| value.starts_with(quote)) {
        let inside = &value[quote.len()..];
        // In `input("Password: ")`, the quote closes the string that the name is in.
        if inside.starts_with([' ', ')', ',', ';', '"', '\'']) {
            return None;
        }
        let start = start + quote.len();
        let judged = &inside[..inside.floor_char_boundary(JUDGED_BYTES)];
        let judged = &judged[..quoted_length(judged, quote)];
        return is_quoted_secret(judged, name).then(|| start..start + quoted_length(inside, quote));
    }
    let judged = &value[..value.floor_char_boundary(JUDGED_BYTES)];
    let (bare, rest) = judged.split_at(bare_length(judged));
    is_bare_secret(bare, rest, name, syntax).then(|| start..start + bare_length(value))
}

fn secret_name(word: &str) -> Option<Name> {
    let is_kind = |ending: &str, kinds: &[&str]| {
        let start = without_ending(word, ending).unwrap_or_default().trim_end_matches(['_', '-']);
        kinds.iter().any(|kind| without_ending(start, kind).is_some())
    };
    let is_telling = is_kind("key", &KEY_KINDS)
        || is_kind("token", &TOKEN_KINDS)
        || SECRET_ENDINGS.iter().any(|ending| without_ending(word, ending).is_some());
    if is_telling || word.ends_with("_PASS") {
        return Some(Name::Telling);
    }
    if word.eq_ignore_ascii_case("PublicKeyToken") {
        return None;
    }
    let is_doubtful = word.ends_with("_KEY") || without_ending(word, "token").is_some();
    is_doubtful.then_some(Name::Doubtful)
}

/// The text from the value on.
fn assigned_value<'a>(before: &str, word: &str, after: &'a str) -> Option<(&'a str, Syntax)> {
    let is_flag = word.starts_with("--");
    if let Some(value) = after.strip_prefix('=') {
        let syntax = if before.ends_with(['?', '&']) {
            Syntax::Wire
        } else if is_flag || !word.contains(char::is_lowercase) || before.ends_with(';') {
            Syntax::Shell
        } else {
            Syntax::Loose
        };
        return (!value.starts_with(['=', '>'])).then_some((value, syntax));
    }
    if is_flag {
        let value = after.strip_prefix(' ')?;
        return (!value.starts_with('-')).then_some((value, Syntax::Loose));
    }
    let sign = after.trim_start_matches(['\\', '"', '\'', ']', ' ']);
    let value = sign.strip_prefix([':', '='])?;
    if value.starts_with([':', '=', '>']) {
        return None;
    }
    let value = value.trim_start_matches([' ', '\t']);
    if without_ending(word, "authorization").is_some()
        && let Some(value) = SCHEMES.iter().find_map(|scheme| after_prefix(value, scheme))
    {
        return Some((value.trim_start_matches(' '), Syntax::Wire));
    }
    // After a key in quotes, a literal has quotes too.
    let is_setting = after.starts_with(": ") && !before.ends_with('.');
    Some((value, if is_setting { Syntax::Colon } else { Syntax::Loose }))
}

fn is_quoted_secret(value: &str, name: Name) -> bool {
    let value = SCHEMES.iter().find_map(|scheme| after_prefix(value, scheme)).unwrap_or(value);
    let is_sentence = value.split(' ').count() > 3 || value.ends_with([' ', ':']);
    if is_stand_in(value) || is_sentence || value.contains("://") {
        return false;
    }
    match name {
        Name::Telling => !names_secret(value),
        Name::Doubtful => is_opaque(value),
    }
}

/// `rest` is what follows the value.
fn is_bare_secret(value: &str, rest: &str, name: Name, syntax: Syntax) -> bool {
    let is_expression =
        value.contains(['(', '[', '<', '{']) || value.starts_with(['&', '*', '!', '#', '@']);
    if is_expression || is_stand_in(value) || is_reference(value) {
        return false;
    }
    let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(value));
    let ends_line = rest.trim_start_matches(' ').chars().next().is_none_or(|c| "\r\n".contains(c));
    match (syntax, name) {
        (Syntax::Wire, _) => !is_keyword,
        (Syntax::Shell, Name::Telling) if !rest.starts_with([',', ')']) => !is_keyword,
        (Syntax::Colon, Name::Telling) if ends_line && !is_capitalised(value) => !is_keyword,
        _ => is_opaque(value),
    }
}

/// Whether `value` is a placeholder, a template or a file, in place of the secret itself.
fn is_stand_in(value: &str) -> bool {
    let is_template =
        value.starts_with(['$', '%', '<', '[']) || (value.contains('{') && value.contains('}'));
    // A hash such as `$2b$12$…` is no variable.
    let is_hash = value.starts_with('$')
        && value[1..].starts_with(|c: char| c.is_ascii_digit())
        && value.len() > 20;
    let is_elided = value.ends_with("...") || value.ends_with("***") || value.ends_with('…');
    (is_template && !is_hash) || is_elided || is_placeholder(value) || is_path(value)
}

/// Whether `value` names a variable or a field, as `settings.api_key` and `userPassword` do.
fn is_reference(value: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !is_opaque(part)
    };
    let path = value.replace("::", ".").replace("->", ".").replace("?.", ".");
    let is_key_type = value.contains("PrivateKey");
    is_key_type
        || names_secret(value)
        || (path.contains(['.', '_']) && path.split('.').all(is_name))
}

/// Whether `value` is the name of a secret, as `OPENAI_API_KEY` is, and not a secret.
fn names_secret(value: &str) -> bool {
    let is_name = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    is_name && secret_name(value).is_some()
}

fn is_capitalised(value: &str) -> bool {
    value.starts_with(char::is_uppercase) && value.chars().all(char::is_alphabetic)
}

/// Whether `value` is like no name that a programmer would choose.
fn is_opaque(value: &str) -> bool {
    if value.contains(' ') || value.starts_with('#') || value.parse::<f64>().is_ok() {
        return false;
    }
    let parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    let is_one_part = parts.clone().count() == 1;
    parts.into_iter().any(|part| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        // `plum42` alone is a password, while `sha256_digest` is a name.
        let is_numbered_word = letters.chars().all(|c| c.is_ascii_alphabetic());
        let has_digits = looks_random(part)
            && (!is_numbered_word || (is_one_part && part.len() > letters.len() + 1));
        let is_unspeakable =
            part.len() >= 16 && is_one_part && !camel_words(part).all(is_short_or_word);
        has_digits || is_unspeakable
    })
}

fn camel_words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_lowercase())
}

fn is_short_or_word(letters: &str) -> bool {
    letters.len() <= 4 || is_word(letters)
}

/// How far a quoted value runs: to its closing quote, else to the end of the line.
fn quoted_length(inside: &str, quote: &str) -> usize {
    let mut escaped = false;
    for (at, c) in inside.char_indices() {
        if c == '\n' || c == '\r' || (!escaped && inside[at..].starts_with(quote)) {
            return at;
        }
        escaped = !escaped && c == '\\';
    }
    inside.len()
}

/// How far a value without quotes runs. The punctuation after it is not part of it.
fn bare_length(value: &str) -> usize {
    let mut end = value.len();
    for (at, c) in value.char_indices() {
        // These end a value only where another parameter follows.
        let next = &value[at + c.len_utf8()..];
        let separates = "&;,".contains(c) && next[run_length(next, in_word)..].starts_with('=');
        if separates || !c.is_ascii_graphic() || "\"'`\\".contains(c) {
            end = at;
            break;
        }
    }
    value[..end].trim_end_matches([',', ';', ':', '.', ')', ']', '}']).len()
}

fn without_ending<'a>(word: &'a str, ending: &str) -> Option<&'a str> {
    let (start, end) = word.split_at_checked(word.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(start)
}
