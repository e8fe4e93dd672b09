//! Setting one key in a JSON5 text, and leaving every other byte as it is.

use std::ops::Range;

use crate::document::is_blank;

const INDENT: &str = "  ";

/// One step on the way to a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Key(String),
    /// The item of a list that has this `id`, in lower case.
    Item(String),
}

/// Returns `text` with the string `value` at `path`. It is `None` if an item on the way is not in this text.
///
/// The text must be blank, or JSON5 that has been loaded, which also bounds its nesting.
pub(crate) fn set(text: &str, path: &[Step], value: &str) -> Option<String> {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if is_blank(text) {
        return set(&format!("{text}{{{line_end}}}{line_end}"), path, value);
    }
    let root = Scanner { text, at: 0 }.value()?;
    // A file that quotes its keys may be read as plain JSON too.
    let quotes_keys =
        root.members.first().is_some_and(|first| text[first.start..].starts_with('"'));
    let editor = Editor { text, value, quotes_keys, line_end };
    editor.set(&root, path)
}

/// Where a value is, and where the values inside it are.
struct Span {
    range: Range<usize>,
    members: Vec<Member>,
}

/// A member of an object, or an item of a list, which has no key.
struct Member {
    start: usize,
    key: Option<String>,
    value: Span,
    has_comma: bool,
}

impl Span {
    /// Of a repeated key, the last one wins.
    fn get(&self, key: &str) -> Option<&Self> {
        let member = self.members.iter().rfind(|member| member.key.as_deref() == Some(key))?;
        Some(&member.value)
    }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_spaces_and_comments(&mut self) -> Option<()> {
        loop {
            self.at = self.text.len() - self.rest().trim_start_matches(is_space).len();
            let rest = self.rest();
            if rest.starts_with("//") {
                self.at += rest.find(['\n', '\r', '\u{2028}', '\u{2029}'])?;
            } else if let Some(comment) = rest.strip_prefix("/*") {
                self.at += comment.find("*/")? + "/**/".len();
            } else {
                return Some(());
            }
        }
    }

    /// Passes `mark` if it comes next.
    fn take(&mut self, mark: char) -> Option<bool> {
        self.skip_spaces_and_comments()?;
        let is_next = self.rest().starts_with(mark);
        if is_next {
            self.at += mark.len_utf8();
        }
        Some(is_next)
    }

    fn value(&mut self) -> Option<Span> {
        self.skip_spaces_and_comments()?;
        let start = self.at;
        let mut members = Vec::new();
        if self.take('{')? {
            members = self.members('}')?;
        } else if self.take('[')? {
            members = self.members(']')?;
        } else {
            self.word()?;
        }
        Some(Span { range: start..self.at, members })
    }

    fn members(&mut self, closing: char) -> Option<Vec<Member>> {
        let mut members = Vec::new();
        while !self.take(closing)? {
            let start = self.at;
            let mut key = None;
            if closing == '}' {
                key = Some(unquoted(self.word()?)?);
                self.take(':')?;
            }
            let value = self.value()?;
            members.push(Member { start, key, value, has_comma: self.take(',')? });
        }
        Some(members)
    }

    /// Passes a string with its quotes, a number or a name.
    fn word(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let length = if rest.starts_with(['"', '\'']) {
            string_length(rest)?
        } else {
            rest.find(|c| is_space(c) || ",:]}/".contains(c))?
        };
        self.at += length;
        (length > 0).then(|| &rest[..length])
    }
}

fn is_space(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

fn string_length(text: &str) -> Option<usize> {
    let mut characters = text.char_indices();
    let (_, quote) = characters.next()?;
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return Some(index + 1);
        }
        if character == '\\' {
            characters.next();
        }
    }
    None
}

fn unquoted(word: &str) -> Option<String> {
    if word.starts_with(['"', '\'']) {
        json5::from_str(word).ok()
    } else {
        json5::from_str(&format!("'{word}'")).ok()
    }
}

struct Editor<'a> {
    text: &'a str,
    value: &'a str,
    quotes_keys: bool,
    line_end: &'static str,
}

impl Editor<'_> {
    fn set(&self, span: &Span, path: &[Step]) -> Option<String> {
        let is_object = self.text[span.range.clone()].starts_with('{');
        match path {
            [Step::Item(id), rest @ ..] => {
                let item = span.members.iter().find(|item| self.has_id(&item.value, id))?;
                self.set(&item.value, rest)
            }
            [Step::Key(key), rest @ ..] if is_object => match span.get(key) {
                Some(inner) => self.set(inner, rest),
                None => Some(self.append(span, &self.member(key, rest)?)),
            },
            _ => {
                let mut text = self.text.to_owned();
                text.replace_range(span.range.clone(), &self.nested(path)?);
                Some(text)
            }
        }
    }

    fn has_id(&self, item: &Span, id: &str) -> bool {
        let own = item.get("id").and_then(|own| unquoted(&self.text[own.range.clone()]));
        own.is_some_and(|own| own.trim().to_lowercase() == id)
    }

    /// The value, inside one object for each step of `path`.
    fn nested(&self, path: &[Step]) -> Option<String> {
        match path {
            [] => serde_json::to_string(self.value).ok(),
            [Step::Key(key), rest @ ..] => Some(format!("{{ {} }}", self.member(key, rest)?)),
            [Step::Item(_), ..] => None,
        }
    }

    fn member(&self, key: &str, rest: &[Step]) -> Option<String> {
        let value = self.nested(rest)?;
        if self.quotes_keys || !key.chars().all(|c| c.is_ascii_alphabetic()) {
            return Some(format!("{}: {value}", serde_json::to_string(key).ok()?));
        }
        Some(format!("{key}: {value}"))
    }

    /// Adds a last member: on a line of its own if the closing brace has one, and else beside the others.
    fn append(&self, object: &Span, member: &str) -> String {
        let mut text = self.text.to_owned();
        let closing = object.range.end - 1;
        let last = object.members.last();
        let Some(outer_indent) = self.indent_at(closing) else {
            match last {
                Some(last) => text.insert_str(last.value.range.end, &format!(", {member}")),
                None => text.insert_str(closing, &format!(" {member} ")),
            }
            return text;
        };
        let indent = match last.and_then(|last| self.indent_at(last.start)) {
            Some(indent) => indent.to_owned(),
            None => format!("{outer_indent}{INDENT}"),
        };
        let comma = if last.is_some_and(|last| last.has_comma) { "," } else { "" };
        let line = format!("{indent}{member}{comma}{}", self.line_end);
        text.insert_str(closing - outer_indent.len(), &line);
        if let Some(last) = last
            && !last.has_comma
        {
            text.insert(last.value.range.end, ',');
        }
        text
    }

    /// What comes before `position` on its line, if that is only space.
    fn indent_at(&self, position: usize) -> Option<&str> {
        let (_, before) = self.text[..position].rsplit_once('\n')?;
        before.trim().is_empty().then_some(before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_value(text: &str) -> String {
        set(text, &["a", "m"].map(|key| Step::Key(key.into())), "x/y").unwrap()
    }

    #[test]
    fn only_the_key_changes() {
        for (before, after) in [
            ("", "{\n  a: { m: \"x/y\" }\n}\n"),
            ("{}", "{ a: { m: \"x/y\" } }"),
            ("{a:null}", "{a:{ m: \"x/y\" }}"),
            ("{\"b\": 1}", "{\"b\": 1, \"a\": { \"m\": \"x/y\" }}"),
            ("{a:{b:[1,{m:2}],}}// end", "{a:{b:[1,{m:2}], m: \"x/y\",}}// end"),
            ("{a:{m:1},'a':{\\u006d:'}\\'//'/*/ m */}}", "{a:{m:1},'a':{\\u006d:\"x/y\"/*/ m */}}"),
            (
                "\u{feff}// a: {\r\n{\r\n\ta: {\r\n\t\tb: 1 // 模型 }\r\n\t},\r\n}",
                "\u{feff}// a: {\r\n{\r\n\ta: {\r\n\t\tb: 1, // 模型 }\r\n\t\tm: \"x/y\"\r\n\t},\r\n}",
            ),
            ("{\n    b: 1,\n    // c\n}", "{\n    b: 1,\n    // c\n    a: { m: \"x/y\" },\n}"),
        ] {
            assert_eq!(with_value(before), after);
            assert_eq!(with_value(after), after);
        }
    }
}
