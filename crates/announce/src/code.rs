//! Markdown code, which the sanitiser leaves alone.

use crate::tag::run_length;

/// A search for a span's end fails once per line for each length, so a cap keeps it linear.
const LONGEST_INLINE_DELIMITER: usize = 4;

/// The length of the fence or inline code that `text` starts with, else of its bare delimiter.
pub(crate) fn code_length(text: &str, mark: char, starts_line: bool) -> usize {
    let delimiter = run_length(text, |c| c == mark);
    let after = &text[delimiter..];
    let has_backtick_in_line = || after.matches(['`', '\n']).next() == Some("`");
    if starts_line && delimiter >= 3 && (mark == '~' || !has_backtick_in_line()) {
        return fence_length(text, mark, delimiter);
    }
    if mark == '`' && delimiter <= LONGEST_INLINE_DELIMITER {
        return inline_length(text, delimiter).unwrap_or(delimiter);
    }
    delimiter
}

fn fence_length(text: &str, mark: char, delimiter: usize) -> usize {
    let mut lines = text.split_inclusive('\n');
    let mut length = lines.next().map_or(0, str::len);
    for line in lines {
        length += line.len();
        let line = line.trim();
        if line.len() >= delimiter && line.chars().all(|c| c == mark) {
            break;
        }
    }
    length
}

fn inline_length(text: &str, delimiter: usize) -> Option<usize> {
    let mut at = delimiter;
    loop {
        at += text[at..].find(['`', '\n'])?;
        let run = run_length(&text[at..], |c| c == '`');
        at += run;
        match run {
            0 => return None,
            _ if run == delimiter => return Some(at),
            _ => {}
        }
    }
}
