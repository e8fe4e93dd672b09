//! What the targets in `src/bin` share.

use std::hash::{DefaultHasher, Hash, Hasher};

const LONG_BYTES: usize = 200_000;
const LONGEST_UNIT: usize = 32;
/// A long text takes as much time as hundreds of short ones.
const ONE_IN: usize = 512;

/// A number that depends only on `input`, so that a saved input makes the same choices again.
pub fn pick(input: impl Hash, below: usize) -> usize {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    hasher.finish() as usize % below
}

/// The start of a character in `text`, or its end. Each `choice` gives another.
pub fn position(text: &str, choice: u8) -> usize {
    text.floor_char_boundary(pick((text, choice), text.len() + 1))
}

/// For a few inputs, `text` with one piece repeated so often that a quadratic parser meets libFuzzer's timeout.
pub fn stretched(text: &str) -> Option<String> {
    if pick(text, ONE_IN) != 0 {
        return None;
    }
    let (before, rest) = text.split_at(position(text, 0));
    let (unit, after) = rest.split_at(rest.ceil_char_boundary(1 + pick(rest, LONGEST_UNIT)));
    Some([before, &unit.repeat(LONG_BYTES.checked_div(unit.len())?), after].concat())
}
