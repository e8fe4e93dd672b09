#![doc = include_str!("../README.md")]

mod grammar;
mod programs;
mod reader;
mod redirections;
mod unknown_words;
mod words;
mod wrappers;

use std::path::PathBuf;

use crate::reader::Reader;

/// Stands in a word for text that is known only when the command runs: a variable, a substitution or a wildcard.
///
/// It may come to nothing, or to several words. No real word can hold this character.
pub const UNKNOWN: char = '\0';

/// All that a command line can run and open, whichever branches it takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Analysis {
    /// Each part of a list, a pipeline or a substitution.
    pub commands: Vec<Command>,
    /// Each file that the shell itself opens. `/dev/null` and the standard streams are not among them.
    pub redirections: Vec<Redirection>,
}

/// One simple command. Its words have lost their quotes, and may hold [`UNKNOWN`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Command {
    /// The assignments, the program and its arguments.
    pub words: Vec<String>,
    /// The commands that it starts, if it is a wrapper such as `timeout`, `xargs` or `find -exec`.
    pub wrapped: Vec<Vec<String>>,
    /// It and the wrapped commands without assignments or a program's folder, and for Git also without the options
    /// before the subcommand.
    pub plain: Vec<Vec<String>>,
}

/// A file that `<`, `>` or one of their kin opens.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Redirection {
    /// The word that names the file.
    pub target: String,
    /// Each path that it may be, from where the command line starts. After a `cd`, which can fail, there are several.
    /// There are none if the path is known only when the command runs.
    pub paths: Vec<PathBuf>,
    /// Whether the file is written, and not read.
    pub writes: bool,
}

/// Why it cannot be said what a command line runs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Undecidable(String);

impl Undecidable {
    fn new(reason: impl ToString) -> Self {
        Self(reason.to_string())
    }
}

type Result<T, E = Undecidable> = std::result::Result<T, E>;

/// Reads a command line as Bash would, and runs nothing.
///
/// # Errors
/// When the line has bad syntax, or could run something that it does not name.
pub fn analyse(line: &str) -> Result<Analysis> {
    if line.contains(UNKNOWN) {
        return Err(Undecidable::new("it holds a NUL character"));
    }
    if reader::continues_within_operator(line) {
        return Err(Undecidable::new("a line is continued in the middle of an operator"));
    }
    let mut found = reader::Found::default();
    Reader::new(line, &mut found, 0).script()?;
    Ok(found.finish())
}
