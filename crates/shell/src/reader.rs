//! The place in the text, and what has been found so far.

use std::path::{Path, PathBuf};

use crate::redirections::HereDocument;
use crate::{Analysis, Result, UNKNOWN, Undecidable};

/// Keeps the stack small, since each level of nesting is a level of recursion.
const MAX_DEPTH: usize = 32;
/// Each `cd` doubles the folders that the shell may be in.
const MAX_FOLDERS: usize = 8;
/// Each later redirection holds a copy of the folder.
const MAX_FOLDER_BYTES: usize = 1024;
/// Bash takes this out of the text before it looks for keywords and operators.
pub(crate) const CONTINUATION: &str = "\\\n";

pub(crate) struct Found {
    pub(crate) analysis: Analysis,
    /// The folders that the shell may be in by now. There are none once that cannot be said.
    folders: Vec<PathBuf>,
    /// How many loops and functions are open. Their commands do not run once and in order.
    pub(crate) repeats: usize,
    has_moved: bool,
    /// The positions of the redirections in loops and functions.
    repeated_redirections: Vec<usize>,
}

impl Default for Found {
    fn default() -> Self {
        Self {
            analysis: Analysis::default(),
            folders: vec![PathBuf::new()],
            repeats: 0,
            has_moved: false,
            repeated_redirections: Vec::new(),
        }
    }
}

impl Found {
    /// Notes a `cd` to `folder`, or to one that is not known.
    pub(crate) fn change_folder(&mut self, folder: Option<&str>) {
        self.has_moved = true;
        // Bash takes `..` by the name that it came by, and the file system by the real one.
        let folder = folder.filter(|folder| is_literal(folder) && !folder.contains(".."));
        match folder.filter(|folder| folder.len() <= MAX_FOLDER_BYTES) {
            Some(folder) if self.repeats == 0 && self.folders.len() < MAX_FOLDERS => {
                let moved: Vec<_> = self.folders.iter().map(|from| from.join(folder)).collect();
                self.folders.extend(moved);
            }
            _ => self.folders.clear(),
        }
    }

    pub(crate) fn redirect(&mut self, target: &str, writes: bool) {
        let paths = if !is_literal(target) {
            Vec::new()
        } else if Path::new(target).is_absolute() {
            vec![target.into()]
        } else {
            if self.repeats > 0 {
                self.repeated_redirections.push(self.analysis.redirections.len());
            }
            self.folders.iter().map(|folder| folder.join(target)).collect()
        };
        let redirection = crate::Redirection { target: target.to_owned(), paths, writes };
        self.analysis.redirections.push(redirection);
    }

    pub(crate) fn finish(mut self) -> Analysis {
        if self.has_moved {
            for position in self.repeated_redirections {
                self.analysis.redirections[position].paths.clear();
            }
        }
        self.analysis
    }
}

fn is_literal(path: &str) -> bool {
    !path.contains(UNKNOWN) && !path.starts_with('~')
}

/// Reads a text once, from left to right.
pub(crate) struct Reader<'a> {
    pub(crate) rest: &'a str,
    pub(crate) found: &'a mut Found,
    /// The here-documents whose text starts after the next line end.
    pub(crate) due: Vec<HereDocument>,
    pub(crate) depth: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str, found: &'a mut Found, depth: usize) -> Self {
        Self { rest: text, found, due: Vec::new(), depth }
    }

    pub(crate) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Undecidable::new(format_args!("it nests more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub(crate) fn next_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub(crate) fn take(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    pub(crate) fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|next| !fits(next)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Takes the text before the next `end`, and `end` too.
    pub(crate) fn take_until(&mut self, end: char) -> Result<&'a str> {
        let (taken, rest) = self.rest.split_once(end).ok_or_else(|| unclosed(end))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Whether the next word is exactly `keyword`, with no quotes.
    pub(crate) fn is_at_keyword(&self, keyword: &str) -> bool {
        let Some(after) = self.rest.strip_prefix(keyword) else { return false };
        after.trim_start_matches(CONTINUATION).chars().next().is_none_or(ends_word)
    }

    pub(crate) fn take_keyword(&mut self, keyword: &str) -> bool {
        self.is_at_keyword(keyword) && self.take(keyword)
    }

    /// Skips to the next word, operator or line end.
    pub(crate) fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take(CONTINUATION) {}
        if self.rest.starts_with('#') {
            self.take_while(|next| next != '\n');
        }
    }

    pub(crate) fn skip_lines(&mut self) -> Result<()> {
        self.skip_blanks();
        while self.take("\n") {
            self.here_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    pub(crate) fn unexpected(&self) -> Undecidable {
        if self.rest.is_empty() {
            return Undecidable::new("it ends too early");
        }
        let near: String = self.rest.chars().take(20).collect();
        Undecidable::new(format_args!("its syntax is not understood at {near:?}"))
    }
}

/// Whether a continued line splits `&>`, `<<-` or `((`. The halves of any other operator are bad syntax already.
pub(crate) fn continues_within_operator(text: &str) -> bool {
    let pieces = text.split(CONTINUATION).filter(|piece| !piece.is_empty());
    pieces.clone().zip(pieces.skip(1)).any(|(before, after)| {
        let halves = (before.chars().next_back(), after.chars().next());
        matches!(halves, (Some('&'), Some('>')) | (Some('<'), Some('-')) | (Some('('), Some('(')))
    })
}

pub(crate) fn ends_word(next: char) -> bool {
    " \t\n;&|()<>".contains(next)
}

pub(crate) fn is_in_name(next: char) -> bool {
    next.is_ascii_alphanumeric() || next == '_'
}

/// Whether `text` can name a variable.
pub(crate) fn is_name(text: &str) -> bool {
    text.chars().all(is_in_name) && text.starts_with(|first: char| !first.is_ascii_digit())
}

/// The variable that `text` starts by assigning to.
pub(crate) fn assigned_name(text: &str) -> Option<&str> {
    let (name, rest) = text.split_at(text.find(|next| !is_in_name(next))?);
    (is_name(name) && (rest.starts_with('=') || rest.starts_with("+="))).then_some(name)
}

pub(crate) fn unclosed(end: char) -> Undecidable {
    Undecidable::new(format_args!("a closing {end} is missing"))
}
