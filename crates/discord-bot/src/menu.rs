//! The slash commands, as Discord's menu lists them.

use subagent_delegation::COMMANDS;

/// Each command's name once, with what it does or, if it has several forms, their first words.
pub(crate) fn entries() -> Vec<(&'static str, String)> {
    let mut entries = Vec::new();
    for forms in COMMANDS.chunk_by(|(one, _), (other, _)| word(one, 0) == word(other, 0)) {
        let Some((usage, about)) = forms.first() else { continue };
        let Some(name) = word(usage, 0).strip_prefix('/') else { continue };
        if forms.len() == 1 {
            entries.push((name, (*about).to_owned()));
        } else {
            let first_words: Vec<_> = forms.iter().map(|(usage, _)| word(usage, 1)).collect();
            entries.push((name, first_words.join(" | ")));
        }
    }
    entries
}

pub(crate) fn is_command(text: &str) -> bool {
    let name = text.strip_prefix('/').and_then(|line| line.split_whitespace().next());
    name.is_some_and(|name| entries().iter().any(|(known, _)| known.eq_ignore_ascii_case(name)))
}

fn word(usage: &str, index: usize) -> &str {
    usage.split(' ').nth(index).unwrap_or_default()
}
