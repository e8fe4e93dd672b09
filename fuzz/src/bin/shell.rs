//! The input is a command line. It is only read, and never run.

#![no_main]

use subagent_fuzz::{position, stretched};
use subagent_shell::{Analysis, Command, UNKNOWN, analyse};

libfuzzer_sys::fuzz_target!(|line: &str| {
    if let Some(long) = stretched(line) {
        let _ = analyse(&long);
    }
    let Ok(found) = analyse(line) else { return };
    hides_nothing_after_it(line, &found);
    is_the_same_in_a_subshell(line, &found);
    is_the_same_with_a_continued_line(line, &found);
    for command in &found.commands {
        is_the_same_in_quotes(command);
    }
});

fn hides_nothing_after_it(line: &str, found: &Analysis) {
    let Ok(longer) = analyse(&format!("{line}\n\nlast")) else { return };
    let (last, earlier) = longer.commands.split_last().expect("the added command");
    assert_eq!(last.words, ["last"]);
    assert_eq!(earlier, found.commands);
}

fn is_the_same_in_a_subshell(line: &str, found: &Analysis) {
    if let Ok(nested) = analyse(&format!("( {line}\n\n)")) {
        assert_eq!(nested, *found);
    }
}

/// Bash drops a backslash and a line end anywhere but in single quotes, comments and quoted here-documents.
fn is_the_same_with_a_continued_line(line: &str, found: &Analysis) {
    if line.contains(['\'', '#', '\\']) || (line.contains("<<") && line.contains('"')) {
        return;
    }
    for choice in 0..8 {
        let (before, after) = line.split_at(position(line, choice));
        let continued = format!("{before}\\\n{after}");
        if let Ok(again) = analyse(&continued) {
            assert_eq!(again, *found, "{continued:?}");
        }
    }
}

fn is_the_same_in_quotes(command: &Command) {
    // Quotes turn an assignment into a program's name.
    if command.words[0].contains('=') || command.words.iter().any(|word| word.contains(UNKNOWN)) {
        return;
    }
    let quote = |word: &String| format!("'{}'", word.replace('\'', r"'\''"));
    let quoted = command.words.iter().map(quote).collect::<Vec<_>>().join(" ");
    if let Ok(again) = analyse(&quoted) {
        assert_eq!(again.commands, std::slice::from_ref(command), "{quoted:?}");
    }
}
