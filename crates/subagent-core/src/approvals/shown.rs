//! A request for approval, as a person reads it.

use std::fmt;

use subagent_protocol::{PreviewKind, SessionKey};

use super::ApprovalRequest;

impl ApprovalRequest {
    /// The call as Markdown: its diff, its command, or else its arguments.
    pub fn code_block(&self) -> String {
        let Some(preview) = &self.preview else {
            // A backtick can only be inside a JSON string, where its escape means the same and cannot end the fence.
            return format!("```json\n{}\n```", self.arguments.replace('`', "\\u0060"));
        };
        let language = if preview.kind == PreviewKind::Diff { "diff" } else { "sh" };
        // Some chat services know no longer fence.
        format!("```{language}\n{}\n```", preview.text.replace("``", "`\\u{60}"))
    }

    /// The slash commands that answer it, as Markdown.
    pub fn how_to_answer(&self) -> String {
        let id = &self.id;
        let mut text = format!("`/approvals allow {id}` allows it once.\n");
        if !self.scopes.is_empty() {
            let scopes = self.scopes.join("`, `");
            text += &format!(
                "`/approvals always {id}` allows `{scopes}` for the rest of this conversation.\n"
            );
        }
        text + &format!(
            "`/approvals deny {id}` refuses it. The model reads any words after the id."
        )
    }
}

impl fmt::Display for ApprovalRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, tool, .. } = self;
        let path: Vec<_> =
            self.lineage.iter().chain([&self.session_key]).map(SessionKey::as_str).collect();
        // A model chooses the title, which must not open a fence.
        let title = format!("{title:?}").replace('`', "\\u{60}");
        writeln!(formatter, "{title} ({}) asks to run {tool}:", path.join(" > "))?;
        write!(formatter, "{}\n{}", self.code_block(), self.how_to_answer())
    }
}

/// Spells out the characters that are invisible or move others, so that a person approves what really runs.
pub(crate) fn spelled_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_visible(character) {
            shown.push(character);
        } else {
            shown.extend(character.escape_default());
        }
    }
    shown
}

fn is_visible(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_control() || matches!(character, '\n' | '\t');
    }
    // After another letter, the standard library leaves combining marks alone, and escapes what does not print.
    format!("a{character}").escape_debug().count() == 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_cannot_be_seen_is_spelled_out() {
        assert_eq!(spelled_out("a\r\u{1b}[2K\u{202e}\u{200b}"), r"a\r\u{1b}[2K\u{202e}\u{200b}");
        let plain = "数 'e\u{301}' \"\\\n\tहिंदी";
        assert_eq!(spelled_out(plain), plain);
    }
}
