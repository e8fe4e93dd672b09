//! Cutting a reply into messages that Discord takes.

/// Counted in UTF-16 units, which is never less than the number of characters.
const MESSAGE_LIMIT: usize = 2000;
const FENCE: &str = "```";
const CLOSING: &str = "\n```";
const LONGEST_LANGUAGE: usize = 20;

/// The parts of `text`, none of them blank. A code block that is cut is closed, and opened again in the next.
pub(crate) fn split(text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    let (mut rest, mut language) = (text.trim_end(), None);
    while !rest.is_empty() {
        let mut part = language.map_or_else(String::new, |name| format!("{FENCE}{name}\n"));
        let room = MESSAGE_LIMIT - part.len();
        let mut piece = prefix(rest, room);
        if piece.len() < rest.len() {
            piece = up_to_a_break(rest, room - CLOSING.len(), language);
        }
        rest = &rest[piece.len()..];
        language = open_block(piece, language).map(|block| block.language);
        part.push_str(piece.trim_end());
        if language.is_some() && !rest.is_empty() {
            part.push_str(CLOSING);
            // The block ends here anyway, so the next part need not start with an empty one.
            let after = rest.strip_prefix(FENCE).filter(|after| !after.starts_with('`'));
            if let Some(after) = after {
                (rest, language) = (after, None);
            }
        }
        if !piece.trim().is_empty() {
            parts.push(part);
        }
    }
    parts
}

/// The longest start of `text` that has at most `units` UTF-16 units.
pub(crate) fn prefix(text: &str, units: usize) -> &str {
    let mut used = 0;
    let end = text.find(|c: char| {
        used += c.len_utf16();
        used > units
    });
    &text[..end.unwrap_or(text.len())]
}

/// A start of `text` that ends with a line if it can, else with a word, and never inside a fence.
fn up_to_a_break<'a>(text: &'a str, room: usize, language: Option<&'a str>) -> &'a str {
    let window = prefix(text, room);
    let after_last = |marks: &[char]| {
        let (at, mark) = window.rmatch_indices(marks).next()?;
        Some(at + mark.len()).filter(|end| *end > window.len() / 2)
    };
    let end = after_last(&['\n']).or_else(|| after_last(&[' ', '\t', '。', '！', '？', '，']));
    let piece = end.map_or_else(|| window.trim_end_matches('`'), |end| &window[..end]);
    let piece = match open_block(piece, language).and_then(|block| block.start) {
        // A block that has only just opened goes whole to the next part.
        Some(start) if start > 0 && !piece[start..].trim_end().contains('\n') => &piece[..start],
        _ => piece,
    };
    if piece.is_empty() { window } else { piece }
}

struct Block<'a> {
    language: &'a str,
    /// Where its fence is, unless that was in an earlier piece.
    start: Option<usize>,
}

/// The block that is open at the end of `piece`. In Discord any three backticks open or close one.
fn open_block<'a>(piece: &'a str, language: Option<&'a str>) -> Option<Block<'a>> {
    let before = language.map(|language| Block { language, start: None });
    piece.match_indices(FENCE).fold(before, |open, (at, _)| {
        open.is_none()
            .then(|| Block { language: language_of(&piece[at + FENCE.len()..]), start: Some(at) })
    })
}

fn language_of(after_fence: &str) -> &str {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "+-#._".contains(c);
    let (name, rest) = after_fence.split_at(after_fence.find(|c| !is_in_name(c)).unwrap_or(0));
    if name.len() <= LONGEST_LANGUAGE && rest.starts_with(['\n', '\r']) { name } else { "" }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_text_that_fits_is_one_part_and_a_blank_one_is_none() {
        let full = "字".repeat(MESSAGE_LIMIT);
        assert_eq!(split(&full), [full.as_str()]);
        assert_eq!(split(&format!("{full}!")).len(), 2);
        assert!(split(" \n\t").is_empty());
    }

    #[test]
    fn a_cut_code_block_keeps_its_language_and_its_lines() {
        let lines: Vec<_> = (0..300).map(|n| format!("    let x{n} = {n};")).collect();
        for ending in ["\n", "\r\n"] {
            let parts = split(&format!("```rust{ending}{}{ending}```", lines.join(ending)));
            let inside = parts.iter().flat_map(|part| {
                part.strip_prefix("```rust").unwrap().strip_suffix("```").unwrap().lines().skip(1)
            });
            assert_eq!(inside.collect::<Vec<_>>(), lines);
        }
    }

    #[test]
    fn no_cut_leaves_an_empty_block() {
        for length in 1960..2010 {
            let text = "a".repeat(length);
            let parts = split(&format!("{text}\n```sh\nls -l /tmp\n```\n{text}"));
            assert!(parts.iter().any(|part| part.contains("```sh\nls -l /tmp\n```")), "{length}");
            let parts = split(&format!("```\n{text}\n```\nDone, and that was all."));
            assert!(parts.iter().all(|part| !part.contains("```\n```")), "{length}");
        }
    }

    proptest! {
        #![proptest_config(subagent_testkit::proptest_config(256))]

        #[test]
        fn parts_fit_lose_nothing_and_close_their_blocks(
            runs in prop::collection::vec(
                (prop::sample::select(vec!["a", "word ", "\n", "字", "😀", "x```\n", "\r\n", " "]), 1..900_usize),
                0..12,
            ),
        ) {
            let mut text: String = runs.iter().map(|(run, count)| run.repeat(*count)).collect();
            if text.matches(FENCE).count() % 2 == 1 {
                text.push_str(CLOSING);
            }
            let parts = split(&text);
            for part in &parts {
                prop_assert!(part.encode_utf16().count() <= MESSAGE_LIMIT);
                prop_assert!(!part.trim().is_empty());
                prop_assert_eq!(part.matches(FENCE).count() % 2, 0);
            }
            let visible = |text: &str| text.replace(['`', ' ', '\n', '\r'], "");
            prop_assert_eq!(visible(&parts.concat()), visible(&text));
        }
    }
}
