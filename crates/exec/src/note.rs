//! The notes in brackets around output, and the room that they leave for it.

use std::fmt::Display;

use subagent_protocol::ToolContext;

/// Room for the notes around a page.
const NOTE_BYTES: usize = 200;

/// How many bytes of output fit in one result. Always enough for a page to make progress.
pub(crate) fn budget(context: &ToolContext) -> usize {
    context.output_limit.min(ToolContext::MAX_OUTPUT).saturating_sub(NOTE_BYTES).max(8)
}

/// Adds a line in brackets.
pub(crate) fn with_note(text: String, note: impl Display) -> String {
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{gap}[{note}]")
}
