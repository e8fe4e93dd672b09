//! Removing a model's scaffolding, in one pass from left to right.
//!
//! A tag that is left in does little harm, while a sentence that is taken out changes the answer. So in doubt it is text.

use serde::de::IgnoredAny;

use crate::code::code_length;
use crate::markers::{control_token_length, marker_length};
use crate::place::{Place, continues_sentence};
use crate::tag::{Tag, is_type_argument, outside_strings, run_length};

const THINKING: [&str; 4] = ["think", "thinking", "thought", "antthinking"];
const MEMORIES: [&str; 2] = ["relevant-memories", "relevant_memories"];
const MINIMAX: &str = "minimax:tool_call";
const TOOL_TEXT: [&str; 7] = [
    "tool_call",
    "tool_calls",
    "function_call",
    "function_calls",
    "tool_result",
    "tool_response",
    "function_results",
];
/// What stands between a pair of tags that a sentence only names.
const CONNECTIVES: [&str; 9] = ["and", "or", "...", "…", "/", ",", "和", "与", "、"];

/// What to remove.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Thinking,
    AllScaffolding,
}

pub(crate) fn strip(text: &str, scope: Scope) -> String {
    let mut stripper = Stripper {
        text,
        scope,
        kept: String::with_capacity(text.len()),
        removed_until: 0,
        may_be_in_thought: true,
        thought_ends: Vec::new(),
        is_in_final: false,
        has_minimax: text.contains(MINIMAX),
    };
    let mut at = 0;
    let mut has_started = false;
    while let Some(plain) = text[at..].find(['<', '[', '`', '~']) {
        if !has_started && !text[at..].trim_start().starts_with('<') {
            has_started = true;
            // Whatever an answer in JSON holds is data.
            if serde_json::from_str::<IgnoredAny>(&text[at..]).is_ok() {
                break;
            }
        }
        stripper.kept.push_str(&text[at..at + plain]);
        at += plain;
        at += stripper.step(at);
    }
    stripper.kept.push_str(&text[at..]);
    stripper.finish()
}

struct Stripper<'a> {
    text: &'a str,
    scope: Scope,
    kept: String,
    /// Where in `text` the last piece of scaffolding ended.
    removed_until: usize,
    /// Some templates open the thinking tag themselves, so a text may start inside a thought.
    may_be_in_thought: bool,
    /// Where in `kept` a thinking tag closed that had not opened.
    thought_ends: Vec<usize>,
    is_in_final: bool,
    /// MiniMax often omits its opening tag, which leaves bare `<invoke>` blocks.
    has_minimax: bool,
}

impl Stripper<'_> {
    /// Keeps or drops what starts at `at`, and returns its length.
    fn step(&mut self, at: usize) -> usize {
        let (before, rest) = self.text.split_at(at);
        if let Some(length) = self.scaffolding_length(&before[self.removed_until..], rest) {
            self.removed_until = at + length;
            return length;
        }
        let length = match rest.chars().next() {
            Some(mark @ ('`' | '~')) => {
                code_length(rest, mark, starts_line(&before[self.removed_until..]))
            }
            _ => 1,
        };
        self.kept.push_str(&rest[..length]);
        length
    }

    /// The length of the scaffolding that `rest` starts with.
    fn scaffolding_length(&mut self, before: &str, rest: &str) -> Option<usize> {
        let place = Place::after(before);
        let tag = Tag::parse(rest).filter(|tag| tag.closes || !is_type_argument(before, tag.name));
        if let Some(tag) = &tag
            && tag.is_any(&THINKING)
        {
            return self.thinking_length(tag, place, &rest[tag.length..]);
        }
        if self.scope == Scope::Thinking {
            return None;
        }
        if let Some(tag) = &tag {
            return Some(tag.length + self.body_length(tag, place, &rest[tag.length..])?);
        }
        if let Some(length) = control_token_length(rest) {
            return self.is_control_token(place, &rest[length..]).then_some(length);
        }
        if matches!(place, Place::InSentence | Place::Quoted) {
            return None;
        }
        marker_length(rest)
    }

    fn thinking_length(&mut self, tag: &Tag, place: Place, after: &str) -> Option<usize> {
        if tag.closes {
            return self.ends_thought(place, after).then_some(tag.length);
        }
        let body = hidden_body_length(tag, place, after, &THINKING);
        // A thought that opens another has a second closing tag to come.
        let opens = |(_, inner): (usize, Tag)| inner.is_any(&[tag.name]) && !inner.closes;
        self.may_be_in_thought = body.is_some_and(|body| Tag::all(&after[..body]).any(opens));
        Some(tag.length + body?)
    }

    /// Whether a closing tag that has no opening one ends a thought.
    fn ends_thought(&mut self, place: Place, after: &str) -> bool {
        // Chinese has no spaces to show that the tag is a word of a sentence.
        let is_wide = |c: char| c.is_alphabetic() && !c.is_ascii();
        let is_mention = match place {
            Place::Start => continues_sentence(after),
            Place::AfterSentence => self.kept.ends_with(' ') && continues_sentence(after),
            Place::AfterWord => self.kept.ends_with(is_wide) && after.starts_with(is_wide),
            Place::InSentence | Place::Quoted => true,
        };
        if is_mention || !self.may_be_in_thought {
            return false;
        }
        self.thought_ends.push(self.kept.len());
        true
    }

    /// How much of `after` belongs to a tag, if that is scaffolding.
    fn body_length(&mut self, tag: &Tag, place: Place, after: &str) -> Option<usize> {
        if tag.is_any(&["final"]) {
            return self.wraps_answer(tag, place, after).then_some(0);
        }
        if tag.is_any(&MEMORIES) && !tag.closes {
            return hidden_body_length(tag, place, after, &MEMORIES);
        }
        if matches!(place, Place::InSentence | Place::Quoted) || continues_sentence(after) {
            return None;
        }
        let has_body = !tag.closes && !tag.is_empty;
        if tag.is_any(&[MINIMAX]) || (self.has_minimax && tag.is_any(&["invoke"])) {
            return Some(if has_body { call_body_length(after, tag.name) } else { 0 });
        }
        if !tag.is_any(&TOOL_TEXT) {
            return None;
        }
        if has_body && is_payload(place, after) {
            return Some(call_body_length(after, tag.name));
        }
        tag.has_attributes.then_some(0)
    }

    fn wraps_answer(&mut self, tag: &Tag, place: Place, after: &str) -> bool {
        if tag.closes {
            return std::mem::take(&mut self.is_in_final);
        }
        let opens = place == Place::Start && !continues_sentence(after);
        self.is_in_final |= opens;
        opens
    }

    /// Whether a token such as `<|im_end|>` is more than a mention. The words around one that goes stay apart.
    fn is_control_token(&mut self, place: Place, after: &str) -> bool {
        let is_word = |c: char| !c.is_whitespace();
        let is_mention = match place {
            Place::Quoted => true,
            Place::InSentence => after.starts_with([' ', '.']) || continues_sentence(after),
            _ => false,
        };
        if !is_mention && self.kept.ends_with(is_word) && after.starts_with(is_word) {
            self.kept.push(' ');
        }
        !is_mention
    }

    /// What stands before a stray closing tag is thought, provided that an answer follows it.
    fn finish(mut self) -> String {
        let end = self.kept.trim_end().len();
        if let Some(&start) = self.thought_ends.iter().rfind(|&&at| at < end) {
            self.kept.drain(..start);
        }
        self.kept
    }
}

fn starts_line(before: &str) -> bool {
    before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n')
}

/// Tells a call from prose that mentions its tag.
fn is_payload(place: Place, body: &str) -> bool {
    let name = run_length(body, |c| c.is_ascii_alphanumeric() || c == '_');
    body[name..].trim_start().chars().next().is_none_or(|c| "{[<".contains(c))
        || (name > 0 && body[name..].starts_with('('))
        || (place == Place::Start && body.starts_with(['\r', '\n']))
}

/// How much of `after` an opening tag of `names` hides, or `None` if the tag is only mentioned.
fn hidden_body_length(tag: &Tag, place: Place, after: &str, names: &[&str]) -> Option<usize> {
    let is_between_sentences = matches!(place, Place::Start | Place::AfterSentence);
    if place == Place::Quoted {
        return None;
    }
    if tag.is_empty {
        return is_between_sentences.then_some(0);
    }
    if is_between_sentences && !continues_sentence(after) {
        return Some(block_length(tag, after, names));
    }
    // In a sentence, only a pair counts. The search stops at the next such tag, which keeps it linear.
    let (at, next) = tags_outside_code(after).find(|(_, next)| next.is_any(&[tag.name]))?;
    let body = &after[..at];
    let end = at + next.length;
    let ends_in_sentence = body.ends_with(' ') && continues_sentence(&after[end..]);
    if !next.closes || ends_in_sentence || CONNECTIVES.contains(&body.trim()) {
        return None;
    }
    let interrupts = after[end..].starts_with(|c: char| c.is_ascii_alphanumeric());
    (is_between_sentences || interrupts).then_some(end)
}

/// Up to and including the tag that closes `opening`, else all of `body`.
fn block_length(opening: &Tag, body: &str, names: &[&str]) -> usize {
    // Models close one spelling with another, unless they have opened that one too.
    let mut has_inner_block = false;
    for (at, tag) in tags_outside_code(body).filter(|(_, tag)| tag.is_any(names)) {
        if tag.closes && (tag.is_any(&[opening.name]) || !has_inner_block) {
            return at + tag.length;
        }
        has_inner_block |= !tag.closes;
    }
    body.len()
}

/// The tags of `text`, but for those that stand between backticks.
fn tags_outside_code(text: &str) -> impl Iterator<Item = (usize, Tag<'_>)> {
    Tag::all(text).filter(|(at, tag)| {
        !text[..*at].ends_with('`') || !text[at + tag.length..].starts_with('`')
    })
}

/// Up to and including the tag that closes a call, else all of `body`. A tag inside a JSON string does not count.
fn call_body_length(body: &str, name: &str) -> usize {
    let closing_end = |(at, _): (usize, char)| {
        let tag = Tag::parse(&body[at..])?;
        (tag.closes && tag.is_any(&[name])).then_some(at + tag.length)
    };
    let end = if body.trim_start().starts_with(['{', '[']) {
        outside_strings(body).find_map(closing_end)
    } else {
        body.char_indices().find_map(closing_end)
    };
    end.unwrap_or(body.len())
}
