//! Quotes, variables, wildcards and substitutions.

use crate::reader::{CONTINUATION, Reader, ends_word, is_in_name, unclosed};
use crate::{Result, UNKNOWN, Undecidable};

/// What a process substitution turns into.
pub(crate) const PIPE: &str = "/dev/fd/63";
const SPECIAL_PARAMETERS: &str = "@*#?-$!";

impl Reader<'_> {
    pub(crate) fn is_at_word(&self) -> bool {
        self.is_at_process_substitution() || self.rest.starts_with(|next| !ends_word(next))
    }

    pub(crate) fn is_at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    /// Reads one word, and records the commands in its substitutions.
    pub(crate) fn word(&mut self) -> Result<String> {
        self.argument().map(|(word, _)| word)
    }

    /// Like [`word`](Self::word), and also says whether it may come to several words, of which one is an option.
    pub(crate) fn argument(&mut self) -> Result<(String, bool)> {
        if !self.is_at_word() {
            return Err(self.unexpected());
        }
        let mut word = String::new();
        // Where the first `[` or `{` is that has no quotes.
        let mut bracket = None;
        let mut splits = false;
        while self.is_at_word() {
            if self.take("<(") || self.take(">(") {
                self.substitution()?;
                word += PIPE;
                continue;
            }
            let Some(next) = self.next_char() else { break };
            match next {
                '\'' => word += self.take_until('\'')?,
                '"' => {
                    let start = self.rest;
                    self.expanded_text(Some('"'), &mut word)?;
                    // `"$@"` and `"${list[@]}"` are several words in spite of their quotes.
                    let text = &start[..start.len() - self.rest.len()];
                    splits |= text.contains('@') && text.contains('$');
                }
                '\\' => match self.next_char() {
                    // A line that is continued within a word could piece a keyword or an operator together.
                    Some('\n') if self.rest.starts_with([' ', '\t']) => {}
                    Some('\n') | None => return Err(self.unexpected()),
                    Some(escaped) => word.push(escaped),
                },
                '$' if self.take("'") => self.escaped_text(&mut word)?,
                // Braces can move a `$` in front of other text, and `$"` looks a translation up.
                '$' if self.rest.starts_with([',', '}', '"']) => return Err(self.unexpected()),
                '$' => {
                    let is_number = self.rest.starts_with(['?', '#']);
                    let expansion = self.after_dollar()?;
                    splits |= expansion == UNKNOWN && !is_number;
                    word.push(expansion);
                }
                '`' => {
                    splits = true;
                    word.push(self.backquoted()?);
                }
                '*' | '?' => {
                    splits |= may_be_option(&word);
                    word.push(UNKNOWN);
                }
                '[' | '{' => {
                    bracket.get_or_insert(word.len());
                    word.push(next);
                }
                _ => word.push(next),
            }
        }
        if let Some(start) = bracket.filter(|start| expands(&word[*start..])) {
            word.truncate(start);
            splits |= may_be_option(&word);
            word.push(UNKNOWN);
        }
        Ok((word, splits))
    }

    /// The inside of double quotes or, with no `end`, a here-document.
    pub(crate) fn expanded_text(&mut self, end: Option<char>, word: &mut String) -> Result<()> {
        loop {
            match self.next_char() {
                next if next == end => return Ok(()),
                None => return Err(unclosed('"')),
                Some('\\') if self.take("\n") => {}
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    word.extend(self.next_char());
                }
                Some('$') => word.push(self.after_dollar()?),
                Some('`') => word.push(self.backquoted()?),
                Some(next) => word.push(next),
            }
        }
    }

    /// The inside of `$'…'`.
    fn escaped_text(&mut self, word: &mut String) -> Result<()> {
        let start = word.len();
        let mut is_known = true;
        loop {
            match self.next_char().ok_or_else(|| unclosed('\''))? {
                '\'' => break,
                '\\' => match self.next_char() {
                    Some('n') => word.push('\n'),
                    Some('t') => word.push('\t'),
                    Some(escaped @ ('\\' | '\'' | '"')) => word.push(escaped),
                    _ => is_known = false,
                },
                next => word.push(next),
            }
        }
        if !is_known {
            word.truncate(start);
            word.push(UNKNOWN);
        }
        Ok(())
    }

    /// Returns what the `$` and the text that belongs to it stand for.
    fn after_dollar(&mut self) -> Result<char> {
        if self.take("((") {
            self.constant_arithmetic()?;
        } else if self.take("(") {
            self.substitution()?;
        } else if self.take("{") {
            check_parameter(self.take_until('}')?)?;
        } else if self.rest.starts_with('[') || self.rest.starts_with(CONTINUATION) {
            return Err(self.unexpected());
        } else if self.rest.starts_with(|next| SPECIAL_PARAMETERS.contains(next)) {
            self.next_char();
            // Bash's reader and its expander disagree on where `$$(` and `$${` end.
            if self.rest.trim_start_matches(CONTINUATION).starts_with(['(', '{', '[', '\'']) {
                return Err(self.unexpected());
            }
        } else if self.rest.starts_with(is_in_name) {
            while !self.take_while(is_in_name).is_empty() || self.take(CONTINUATION) {}
        } else {
            return Ok('$');
        }
        Ok(UNKNOWN)
    }

    fn constant_arithmetic(&mut self) -> Result<()> {
        self.take_while(|next| next.is_ascii_digit() || " +-*/%".contains(next));
        if self.take("))") { Ok(()) } else { Err(arithmetic()) }
    }

    /// The commands up to the closing `)`.
    fn substitution(&mut self) -> Result<()> {
        let outer = std::mem::take(&mut self.due);
        self.nested(Self::list)?;
        if !self.due.is_empty() || !self.take(")") {
            return Err(self.unexpected());
        }
        self.due = outer;
        Ok(())
    }

    fn backquoted(&mut self) -> Result<char> {
        let inner = self.take_until('`')?;
        if inner.contains('\\') {
            return Err(Undecidable::new("it has a backslash between backquotes; use $(…)"));
        }
        self.nested(|reader| Reader::new(inner, reader.found, reader.depth).script())?;
        Ok(UNKNOWN)
    }
}

/// Whether a word that starts so can be an option.
pub(crate) fn may_be_option(start: &str) -> bool {
    start.is_empty() || start.starts_with(['-', UNKNOWN])
}

/// Whether a word's end, from its first bracket, may be a class of characters or a list in braces.
fn expands(text: &str) -> bool {
    let is_class = text.contains('[') && text.contains(']');
    let is_list = text.contains('}') && (text.contains(',') || text.contains(".."));
    is_class || is_list
}

/// Accepts the inside of `${…}` if it only reads a variable, and trims or replaces plain text.
fn check_parameter(text: &str) -> Result<()> {
    let named = text.strip_prefix('#').filter(|name| !name.is_empty()).unwrap_or(text);
    let mut rest = match named {
        "@" | "*" | "#" | "?" => "",
        _ => named.trim_start_matches(is_in_name),
    };
    let has_name = rest.len() < named.len();
    if let Some((index, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        && index.chars().all(|next| next.is_ascii_digit() || next == '@' || next == '*')
    {
        rest = after;
    }
    let is_slice = rest.chars().all(|next| next.is_ascii_digit() || next == ':');
    let operators = [":-", ":+", ":?", "-", "+", "?", "#", "%", "/", "^", ","];
    let is_plain_change = operators.iter().any(|operator| rest.starts_with(operator))
        && !rest.contains(['\'', '"', '\\', '`', '(', '{', '[', '\n']);
    if has_name && (is_slice || is_plain_change) {
        return Ok(());
    }
    let start: String = text.chars().take(20).collect();
    Err(Undecidable::new(format_args!("the expansion ${{{start}}} can run commands")))
}

pub(crate) fn arithmetic() -> Undecidable {
    Undecidable::new("arithmetic on variables can run commands")
}
