//! All that reaches stdout and stderr. A terminal never gets control characters; a pipe gets the exact text.

mod approval;
mod logs;
mod notices;
#[cfg(feature = "workflow")]
mod phases;
mod progress;
mod table;
mod tree;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::MultiProgress;
use parking_lot::Mutex;
use serde::Serialize;
use subagent_delegation::printable;

pub(crate) use self::approval::{
    answer_keys, answer_letters, ask_on_terminal, call_lines, read_answer,
};
pub(crate) use self::logs::{mask_in_logs, show_logs};
pub(crate) use self::notices::{Notices, tell_outages};
#[cfg(feature = "workflow")]
pub(crate) use self::phases::{phase_table, with_live_phases};
pub(crate) use self::progress::{batch_bar, download_bar};
pub(crate) use self::table::{cell, fields, table};
pub(crate) use self::tree::{Tree, step_line, with_live_tree};
use crate::exit::Failure;

/// What is redrawn at the foot of stderr. It is hidden unless that is a terminal.
static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static STDOUT_IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
static NOTE_TAKER: Mutex<Option<NoteTaker>> = Mutex::new(None);

type NoteTaker = Box<dyn Fn(String) + Send>;

/// Whether a person watches stderr.
pub(crate) fn is_live() -> bool {
    !LIVE.is_hidden()
}

/// Writes `text` to stdout as it is, but for a terminal.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let write = |text: &str| {
        let mut stdout = io::stdout().lock();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    };
    let written =
        if *STDOUT_IS_TERMINAL { LIVE.suspend(|| write(&printable(text))) } else { write(text) };
    written.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::closed_pipe(),
        _ => Failure::failed(error).at("cannot write to stdout"),
    })
}

pub(crate) fn print_line(text: impl Display) -> Result<(), Failure> {
    print(&format!("{text}\n"))
}

/// Writes `value` to stdout as one line of JSON.
pub(crate) fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print(&json_line(value)?)
}

pub(crate) fn json_line(value: &impl Serialize) -> Result<String, Failure> {
    Ok(end_json_line(serde_json::to_string(value)?))
}

/// JSON lets some control characters through. Escaped, they reach a terminal harmless and unchanged in value.
pub(crate) fn end_json_line(json: String) -> String {
    (if *STDOUT_IS_TERMINAL { escape_unprintable(&json) } else { json }) + "\n"
}

/// Spells out, as JSON escapes, whatever [`printable`] would remove.
pub(crate) fn escape_unprintable(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if printable(character.encode_utf8(&mut [0; 4])).starts_with(character) {
            escaped.push(character);
        } else {
            let mut units = [0; 2];
            let units = character.encode_utf16(&mut units).iter();
            escaped.extend(units.map(|unit| format!("\\u{unit:04x}")));
        }
    }
    escaped
}

/// Prints `value` with `--json`, and otherwise the line that `text` makes.
pub(crate) fn print_either<T: Display>(
    json: bool,
    value: &impl Serialize,
    text: impl FnOnce() -> T,
) -> Result<(), Failure> {
    if json { print_json(value) } else { print_line(text()) }
}

/// Writes a line to stderr, above whatever is live there.
pub(crate) fn note(text: impl Display) {
    if let Some(show) = &*NOTE_TAKER.lock() {
        return show(text.to_string());
    }
    let line = format!("{}\n", printable(&text.to_string()));
    // With stderr gone, there is nowhere to say so.
    let _ = LIVE.suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// Gives notes to `show`, for a command that draws the screen itself, until the result is dropped.
pub(crate) fn divert_notes(show: impl Fn(String) + Send + 'static) -> impl Drop {
    struct Diversion;
    impl Drop for Diversion {
        fn drop(&mut self) {
            *NOTE_TAKER.lock() = None;
        }
    }
    *NOTE_TAKER.lock() = Some(Box::new(show));
    Diversion
}

pub(crate) fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// Unix milliseconds in the local time zone.
pub(crate) fn local_time(milliseconds: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The start of an id, which commands accept for the whole.
pub(crate) fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_for_a_terminal_keeps_its_value() {
        let text = "a\u{9b}2J\u{7f}\u{1b}[0m 中";
        let escaped = escape_unprintable(&serde_json::to_string(text).unwrap());
        assert!(!escaped.contains(char::is_control));
        assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
    }
}
