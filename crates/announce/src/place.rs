//! Where a tag stands in its text, which tells scaffolding from a mention of it.

const QUOTES: &str = "\"'`“‘「『（(*_\\";
const SENTENCE_ENDS: &str = ".!?。！？…";

/// What stands directly before a tag, a token or a marker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// Nothing but other scaffolding, or the start of a line that is not indented.
    Start,
    /// The end of a sentence.
    AfterSentence,
    /// A word, with no space between.
    AfterWord,
    /// A space within a sentence.
    InSentence,
    /// A quotation mark or indentation, so it is shown as an example.
    Quoted,
}

impl Place {
    /// `before` is the text since the last piece of scaffolding.
    pub(crate) fn after(before: &str) -> Self {
        if before.ends_with('\n') || before.trim_end().is_empty() {
            return Self::Start;
        }
        let words = before.trim_end_matches([' ', '\t']);
        let is_glued = words.len() == before.len();
        if words.ends_with('\n') || (is_glued && words.ends_with(|c| QUOTES.contains(c))) {
            return Self::Quoted;
        }
        if ends_sentence(words) {
            return Self::AfterSentence;
        }
        if is_glued { Self::AfterWord } else { Self::InSentence }
    }
}

/// The full stop of `e.g.` or of a list's number ends no sentence.
fn ends_sentence(words: &str) -> bool {
    let before_number =
        words.strip_suffix('.').map(|start| start.trim_end_matches(char::is_numeric));
    let is_list_item = before_number.is_some_and(|start| start.is_empty() || start.ends_with('\n'));
    let is_short_form = words.ends_with("e.g.") || words.ends_with("i.e.");
    words.ends_with(|c| SENTENCE_ENDS.contains(c)) && !is_list_item && !is_short_form
}

/// Whether `after` goes on with a sentence that a tag is a word of, as in `<think> tags hide it`.
pub(crate) fn continues_sentence(after: &str) -> bool {
    match after.strip_prefix(' ') {
        Some(words) => words.starts_with(|c: char| c.is_lowercase() || "(-–—".contains(c)),
        None => {
            after.starts_with([',', ':', ';', ')', '，', '、', '：']) || after.starts_with("标签")
        }
    }
}
