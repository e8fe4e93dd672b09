//! Control tokens and bracketed markers. Each function measures the one that its text starts with.

use crate::tag::{after_prefix, outside_strings, run_length};

pub(crate) fn control_token_length(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('<')?.strip_prefix(['|', '｜'])?;
    // No spaces, which spares operators as in `f <| x |> g`.
    let name = run_length(inside, |c| !c.is_whitespace() && !"|｜<>".contains(c));
    if name == 0 {
        return None;
    }
    let rest = inside[name..].strip_prefix(['|', '｜'])?.strip_prefix('>')?;
    Some(text.len() - rest.len())
}

/// Measures a marker together with the arguments or output that belong to it.
pub(crate) fn marker_length(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('[')?;
    let (label, rest) = inside.split_at(inside.find(['[', ']', '\n'])?);
    let rest = rest.strip_prefix(']')?;
    // A Markdown link.
    if rest.starts_with('(') {
        return None;
    }
    let is = |prefix| after_prefix(label, prefix).is_some();
    let rest = if is("Tool Call:") {
        after_arguments(rest)
    } else if is("Tool Result for ") || is("Tool Result:") {
        let output = rest.split_inclusive('\n').enumerate();
        let output = output.take_while(|(row, line)| *row == 0 || !line.trim().is_empty());
        &rest[output.map(|(_, line)| line.len()).sum()..]
    } else if is("Historical context:") {
        after_line_end(rest)
    } else if matches!(label, "TOOL_CALL" | "TOOL_CALLS" | "TOOL_RESULT" | "TOOL_RESULTS")
        && rest.trim_start().starts_with(['{', '['])
    {
        let rest = after_json(rest);
        rest.trim_start().strip_prefix(&format!("[/{label}]")).unwrap_or(rest)
    } else {
        return None;
    };
    Some(text.len() - rest.len())
}

fn after_arguments(text: &str) -> &str {
    match after_prefix(text.trim_start(), "Arguments:") {
        Some(json) if json.trim_start().starts_with(['{', '[']) => after_line_end(after_json(json)),
        Some(other) => other.split_once('\n').map_or("", |(_, rest)| rest),
        None => after_line_end(text),
    }
}

fn after_json(text: &str) -> &str {
    let mut depth = 0_usize;
    for (at, c) in outside_strings(text) {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' if depth <= 1 => return &text[at + 1..],
            '}' | ']' => depth -= 1,
            _ => {}
        }
    }
    ""
}

fn after_line_end(text: &str) -> &str {
    text.trim_start_matches([' ', '\r']).strip_prefix('\n').unwrap_or(text)
}
